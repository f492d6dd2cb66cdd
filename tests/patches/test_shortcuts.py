"""Each shortcut gives what the part of mitmproxy that it stands in for gives."""

import asyncio
import random
import subprocess
import sys
from collections.abc import Mapping
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mitmproxy import exceptions, http
from mitmproxy.coretypes.multidict import MultiDict
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy.events import DataReceived
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode, HttpRequestHook
from mitmproxy.proxy.layers.tls import TLSLayer
from mitmproxy.proxy.layers.websocket import WebsocketConnection, WebsocketLayer
from mitmproxy.test import tflow
from wsproto import Connection, ConnectionType
from wsproto.events import BytesMessage

from servedby.patches import inline_hooks
from servedby.patches.fitting import FITTING
from servedby.patches.registry import PATCHES
from servedby.patches.rehearsal import ANSWER, REQUEST, manager_of, rehearsal, settle

pytestmark = pytest.mark.usefixtures("patched")

NAMES = st.sampled_from([b"a", b"A", b"Bb", b"bB", b"\xff", b""])
VALUES = st.sampled_from([b"", b"x", b"\xe6\x95\xb0", b"\xff"])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["add", "set", "pop"]), NAMES, VALUES)))
def test_indexed_headers_follow_every_change(changes):
    headers = http.Headers()

    for change, name, value in changes:
        {"add": headers.add, "set": headers.__setitem__, "pop": headers.pop}[change](name, value)
        for key in (b"a", b"BB", b"\xff", b"absent"):
            text = key.decode(errors="surrogateescape")
            expected = [
                each.decode(errors="surrogateescape") for each in MultiDict.get_all(headers, key)
            ]
            assert headers.get_all(text) == headers.get_all(key) == expected
            assert headers.get(text, 0) == Mapping.get(headers, text, 0)
            assert (text in headers) == bool(expected)


@pytest.mark.parametrize("is_patched", [False, True])
def test_hooks_run_in_order_past_a_fault_and_up_to_a_halt(is_patched):
    if not is_patched:
        FITTING.undo_all()
    calls = []

    def addon(name, error=None, children=()):
        async def request(self, flow):
            await asyncio.sleep(0)
            calls.append(name)
            if error:
                raise error

        return type(name, (), {"request": request, "addons": list(children)})()

    async def trigger():
        master = Master(None)
        master.addons.add(addon("parent", children=[addon("child")]), addon("faulty", KeyError))
        master.addons.add(addon("halting", exceptions.AddonHalt), addon("late"))
        for _ in range(2):
            await master.addons.handle_lifecycle(HttpRequestHook(tflow.tflow()))
        await master.done()

    asyncio.run(trigger())

    assert calls == ["parent", "child", "faulty", "halting"] * 2


def test_the_check_that_is_skipped_must_do_nothing_but_check(monkeypatch):
    FITTING.undo_all()
    monkeypatch.setattr(http.MessageData, "__post_init__", lambda data: data.headers)

    FITTING.fit(each for each in PATCHES if each.name == "unchecked_fields")

    assert FITTING.misfits == {"unchecked_fields": "what it skips now does more than check"}


def test_a_large_message_is_encrypted_in_slices():
    layer, message = Mock(tls_interact=lambda: iter(["flushed"])), random.randbytes(150_000)

    assert list(TLSLayer.send_data(layer, message)) == ["flushed"] * 3
    assert b"".join(call.args[0] for call in layer.tls.sendall.call_args_list) == message


def test_websocket_frames_grow_in_place_and_leave_as_they_came():
    flow = tflow.twebsocketflow(messages=False)
    layer = WebsocketLayer(Mock(client=flow.client_conn, layers=[]), flow)
    layer.client_ws = WebsocketConnection(ConnectionType.SERVER, conn=flow.client_conn)
    layer.server_ws = WebsocketConnection(ConnectionType.CLIENT, conn=flow.server_conn)
    upstream = Connection(ConnectionType.SERVER)

    def receive(data):
        return list(layer.relay_messages(DataReceived(flow.server_conn, data)))

    for _ in range(2):
        frames = [upstream.send(BytesMessage(b"abc", message_finished=n == 1)) for n in range(2)]
        for frame in frames:
            buffer = layer.server_ws.frame_buf[-1]
            receive(frame[:-1])
            assert buffer == b"ab"
            commands = receive(frame[-1:])

        assert [each.data for each in commands[1:]] == frames
        assert flow.websocket.messages[-1].content == b"abcabc"


@pytest.mark.parametrize("is_in_a_tunnel", [False, True])
def test_a_request_waits_for_an_inline_hook_that_waits_and_each_hook_runs_once(is_in_a_tunnel):
    calls, may_go_on = [], asyncio.Event()

    def addon(name, result=lambda: None):
        return type(name, (), {"request": lambda *_: calls.append(name) or result()})()

    class Tunnel:
        def next_layer(self, asked):
            asked.layer = HttpLayer(asked.context, HTTPMode.transparent)

    async def play():
        manager = manager_of(addon("first"))
        manager.add(addon("waits", may_go_on.wait), addon("last"), Tunnel())
        async with rehearsal() as played:
            vars(played.client)[inline_hooks._INLINE] = inline_hooks._inline_handlers(manager)
            played.handle_hook = manager.handle_lifecycle
            if is_in_a_tunnel:  # Its hooks then pass through the layer that took the CONNECT.
                played.http.mode = HTTPMode.regular
                await played.app.send(b"CONNECT upstream:80 HTTP/1.1\r\n\r\n")
            await played.app.send(REQUEST)
            assert (calls, played.upstream) == (["first", "waits"], None)
            may_go_on.set()
            await settle()
            assert (calls, played.upstream.take()) == (["first", "waits", "last"], REQUEST)

    asyncio.run(play())


def test_unused_addons_are_loaded_only_for_whoever_asks():
    script = """
import sys
from servedby.patches.lazy_addons import load_addons_on_demand
load_addons_on_demand()
import servedby.proxy.server
assert "flask" not in sys.modules
from mitmproxy.addons import default_addons
assert "flask" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_option_follows_its_updates_and_a_list_is_still_a_copy():
    options = Options(allow_hosts=["one"])

    options.allow_hosts.append("another")
    options.update(http2=False)

    assert (options.allow_hosts, options.http2, options.websocket) == (["one"], False, True)


def test_writes_that_wait_to_be_joined_are_not_lost_to_an_error():
    def tap(data):
        return data or {}[0]  # It is given nothing at the end of the body.

    async def play():
        async with rehearsal(
            responseheaders=lambda f: setattr(f.response, "stream", tap)
        ) as played:
            assert await played.exchange() == ANSWER
            assert played.has_crashed
            played.has_crashed = False

    asyncio.run(play())
