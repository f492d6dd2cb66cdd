"""Frees a finished exchange, which mitmproxy leaves as a cycle of objects.

Python's collector would let thousands pile up, with their bodies, and then stall every stream.
"""

import asyncio
import weakref
from http import HTTPStatus
from typing import Any

from mitmproxy.proxy.layers.http import HttpStream

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal


def apply(patch: Applied) -> None:
    flow_done = HttpStream.flow_done

    def and_let_go(stream: HttpStream) -> Any:
        yield from flow_done(stream)
        with patch:
            answer = stream.flow.response
            if answer and answer.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
                asyncio.get_running_loop().call_soon(empty, stream)

    def empty(stream: HttpStream) -> None:
        """Its layer has dropped it, so no event can reach it unless it still waits for a hook."""
        with patch:
            if not stream._paused:
                vars(stream).clear()

    patch.replace(HttpStream, "flow_done", and_let_go)


async def check() -> None:
    flows: list[weakref.ref[Any]] = []
    async with rehearsal(response=lambda flow: flows.append(weakref.ref(flow))) as played:
        for _ in range(2):
            require(await played.exchange() == ANSWER, "an answer did not pass")
        require(flows[0]() is None, "a finished exchange was kept")
