import asyncio
import gc
import weakref

import pytest

from servedby.addons import sweeping
from tests.support import wire
from tests.support.upstream import Lockstep
from tests.support.waiting import eventually

WITHOUT_A_COLLECTOR = """
import gc
from mitmproxy.proxy.layers.http import HttpStream
gc.disable()
HttpStream.__del__ = lambda _: print("an exchange is freed", flush=True)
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

    async def come_and_go():
        for hook, times in ((addon.client_connected, opened), (addon.client_disconnected, closed)):
            for _ in range(times):
                hook(None)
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
