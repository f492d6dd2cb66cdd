import asyncio
import gc
import re
import time
import weakref
from types import SimpleNamespace

import pytest

from servedby.addons import sweeping
from tests.support import wire
from tests.support.upstream import Lockstep
from tests.support.waiting import eventually

WITHOUT_A_COLLECTOR = """
import gc, threading, weakref
from mitmproxy.proxy.layers.http import HttpStream
gc.disable()
def tell():
    print("an exchange is freed", flush=True)
def make(stream, *arguments, real=HttpStream.__init__):
    if threading.current_thread() is threading.main_thread():  # And not in a check.
        weakref.finalize(stream, tell)
    real(stream, *arguments)
HttpStream.__init__ = make
"""
TELLS_OF_FREED = """
import gc
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler
gc.disable()
ProxyConnectionHandler.__del__ = lambda _: print("a client is freed", flush=True)
"""
TELLS_OF_ITS_CONNECTIONS = """
from mitmproxy.proxy.layers.http import HttpLayer
def register(layer, command, real=HttpLayer.register_connection):
    if type(command.connection.peername) is tuple:  # It is not, in a rehearsal.
        print("connections:", len(layer.connections), flush=True)
    return real(layer, command)
HttpLayer.register_connection = register
"""


class Connection:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize(("opened", "closed", "is_swept"), [(20, 20, True), (250, 20, False)])
def test_closed_connections_are_freed_once_that_is_worth_a_stall(
    monkeypatch, request, opened, closed, is_swept
):
    monkeypatch.setattr(sweeping, "DELAY_S", 0)
    gc.disable()
    request.addfinalizer(gc.enable)
    addon, garbage = sweeping.Sweeping(), weakref.ref(Connection())
    connections = [Connection() for _ in range(opened)]

    async def come_and_go():
        for each in connections:
            addon.client_connected(None)
            addon.tls_established_client(SimpleNamespace(ssl_conn=each))
        for _ in range(closed):
            addon.client_disconnected(connections.pop())
        await asyncio.sleep(0.01)

    asyncio.run(come_and_go())

    assert (garbage() is None) == is_swept


def test_finished_exchanges_need_no_collector(installation, upstream, watching):
    proxy, stream = installation.serve(*watching, after=WITHOUT_A_COLLECTOR), Lockstep([b"a"])
    stream.next()

    proxy.chat(upstream)
    upstream.answer = lambda _: stream
    proxy.chat(upstream, wire.chat_request(stream=True))

    eventually(lambda: proxy.output.count("an exchange is freed") == 2, 10)


def test_closed_connections_need_no_collector(installation, upstream, watching):
    proxy, stream = installation.serve(*watching, after=TELLS_OF_FREED), Lockstep([b"a", b"b"])
    proxy.chat(upstream)
    stream.next()
    upstream.answer = lambda _: stream
    with proxy.client() as client, client.stream("POST", f"{upstream.url}/v1/messages") as answer:
        assert next(answer.iter_raw()) == b"a"  # And then the client gives up.

    eventually(lambda: proxy.output.count("a client is freed") == 2, 10)
    assert installation.logged(2)[-1]["outcome"] == "aborted"


def test_a_client_does_not_keep_the_upstream_connections_that_it_outlives(
    installation, upstream, watching
):
    async def and_hang_up(request):
        request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        request.transport.close()
        await asyncio.Event().wait()

    proxy = installation.serve(*watching, after=TELLS_OF_ITS_CONNECTIONS)
    upstream.answer = lambda _: and_hang_up
    with proxy.client() as client:
        for _ in range(8):
            assert client.post(f"{upstream.url}/v1/chat/completions", json={}).text == "{}"
            time.sleep(0.2)

    # The client's, the new one, and the one before.
    assert re.findall(r"connections: (\d+)", proxy.output) == ["2"] + ["3"] * 7
