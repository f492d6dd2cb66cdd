"""Writes a message's head and body together. A write costs far more than its bytes do."""

from collections.abc import Iterator
from typing import Any

from mitmproxy.proxy.commands import Log, SendData
from mitmproxy.proxy.layers.http import HttpLayer

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal


def apply(patch: Applied) -> None:
    handle_event = HttpLayer._handle_event
    patch.replace(HttpLayer, "_handle_event", lambda *given: _joined(handle_event(*given)))


def _joined(commands: Iterator[Any]) -> Iterator[Any]:
    """Those of one event, so nothing waits for more to arrive."""
    run: list[SendData] = []
    try:
        for command in commands:
            is_write = type(command) is SendData
            goes_on = run and is_write and command.connection is run[0].connection
            # A line for the log comes between the head and the body of every streamed message.
            if run and not (goes_on or type(command) is Log):
                yield _as_one(run)
                run = []
            if is_write:
                run.append(command)
            else:
                yield command
    except Exception:
        if run:  # Without us, they would have been written by now.
            yield _as_one(run)
        raise
    if run:
        yield _as_one(run)


def _as_one(run: list[SendData]) -> SendData:
    return SendData(run[0].connection, b"".join([each.data for each in run]))


async def check() -> None:
    async with rehearsal(
        responseheaders=lambda flow: setattr(flow.response, "stream", True)
    ) as played:
        writes: list[bytes] = []
        played.app.write = writes.append
        await played.exchange()
        require(writes == [ANSWER], "a head and its body were not written together")
