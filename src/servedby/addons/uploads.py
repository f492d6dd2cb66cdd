"""Chooses how each request's body travels, and keeps that within bounds.

A small one goes whole, which is cheapest. A large one goes on as it arrives, unless a halt or
reroute may apply to it. Then it is held until it is whole, in turns with others like it.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mitmproxy import ctx, http
from mitmproxy.utils import human

from servedby.addons.flows import body_size, fails_open
from servedby.addons.observer import Observer
from servedby.addons.room import Room, Turns
from servedby.addons.steering import Steering
from servedby.addons.valves import Valve, Valves
from servedby.core.limits import MAX_HELD_BYTES
from servedby.core.uploads import HOLD, Hold, Onward

# This much arrives in one read, and then goes on without waiting for anything.
WHOLE_BYTES = 2**16
# How much any client may send before it is made to wait.
_AHEAD_BYTES = 2**18
# Of a request that cannot be held whole, this much is searched for its model.
_HEAD_BYTES = 2**20
_POLL_S = 0.02
_STALLED_AFTER_S = 60.0


class _Streamed:
    """The stream callback of one request. It holds the client back until the upstream is there."""

    def __init__(self, valve: Valve | None, onward: Callable[[bytes], Any] | None) -> None:
        self._valve, self._onward = valve, onward
        self._is_flowing = asyncio.Event()
        if valve:
            self._until_bytes, valve.may_read = valve.read_bytes + _AHEAD_BYTES, self._may_read

    def __call__(self, data: bytes) -> Any:
        self.end()
        return self._onward(data) if self._onward else data

    async def _may_read(self) -> bool:
        if self._valve and self._valve.read_bytes > self._until_bytes:
            await self._is_flowing.wait()
        return True

    def end(self) -> None:
        if self._valve:
            self._valve.may_read, self._valve = None, None
            self._is_flowing.set()


class _Held:
    """A request that mitmproxy buffers. It waits for its turn, and keeps that until it is sent."""

    def __init__(self, flow: http.HTTPFlow, valve: Valve, turns: Turns, size_bytes: int | None):
        self._flow, self._valve, self._turns, self._size_bytes = flow, valve, turns, size_bytes
        self._began_at_bytes, self._has_turn = valve.read_bytes, False
        self._watching: asyncio.Task[None] | None = None
        valve.may_read = self._may_read

    async def _may_read(self) -> bool:
        read_bytes = self._valve.read_bytes - self._began_at_bytes
        if read_bytes > _AHEAD_BYTES and not self._has_turn:
            self._has_turn = True
            await self._turns.ask(self, self._size_bytes).wait()
            self._watching = asyncio.create_task(self._hang_up_if_stalled())
        # Only without the patch that takes over from here. The margin is for TLS and chunk sizes.
        return read_bytes < 1.1 * MAX_HELD_BYTES

    async def _hang_up_if_stalled(self) -> None:
        """A client that falls silent in its turn would keep all the others waiting."""
        while self._valve.may_read == self._may_read:
            read_bytes = self._valve.read_bytes
            await asyncio.sleep(_STALLED_AFTER_S)
            if self._turns.has_queue and self._valve.read_bytes == read_bytes:
                self._valve.writer.close()

    def end_once_sent(self, *, frees_body: bool) -> None:
        """Not at its answer, which may take minutes."""

        async def wait(unconnected: object) -> None:
            flow, deadline = self._flow, time.monotonic() + _STALLED_AFTER_S
            while flow.server_conn is unconnected or not self._valve.has_sent_all(flow.server_conn):
                # Nor may an upstream that reads nothing keep requests to others waiting for ever.
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(_POLL_S)
            else:
                if frees_body:
                    flow.request.raw_content = None
            self._turns.release(self)

        self._stop_watching()
        if self._has_turn:
            self._watching = asyncio.create_task(wait(self._flow.server_conn))

    def end(self) -> None:
        self._stop_watching()
        self._turns.release(self)

    def _stop_watching(self) -> None:
        if self._valve.may_read == self._may_read:
            self._valve.may_read = None
        if self._watching:
            self._watching.cancel()


class Uploads:
    """It comes after the observer, and after whatever may refuse a request by its headers."""

    def __init__(self, room: Room, valves: Valves, steering: Steering, observer: Observer) -> None:
        self.sink, self._turns, self._valves = observer.sink, Turns(room), valves
        self._steering, self._observer = steering, observer
        self._under_way: dict[str, _Streamed | _Held] = {}
        self.is_alone = True
        """False in a stock mitmproxy, whose other addons expect to find whole requests."""
        self.is_patched: Callable[[], bool] = lambda: False
        """Whether `patches/uploads.py` is in force."""

    @fails_open
    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request, size_bytes = flow.request, body_size(flow.request)
        is_small = size_bytes is not None and size_bytes <= WHOLE_BYTES
        if flow.error or (is_small and not request.stream and "expect" not in request.headers):
            return
        # mitmproxy takes an offer of HTTP/2 out of the headers only once the body is whole.
        if flow.response or "upgrade" in request.headers or self._steering.may_steer(flow):
            self._hold(flow, size_bytes)
        elif not self._observer.reserve(flow, size_bytes) or self._goes_at_once(flow, size_bytes):
            self._stream(flow)
        elif size_bytes is None:
            self._hold(flow, size_bytes)

    def _goes_at_once(self, flow: http.HTTPFlow, size_bytes: int | None) -> bool:
        if flow.request.stream or _is_streamed_anyway(size_bytes):
            return True
        if self.is_patched():
            return self.is_alone
        # Streamed, one whose upstream is down would not be read for its model. But nothing could
        # end the holding of one whose size is unknown.
        return size_bytes is None

    def _stream(self, flow: http.HTTPFlow) -> None:
        onward: Callable[[bytes], Any] | None = self._observer.copier(flow)
        if callable(other_addons := flow.request.stream):
            copy = onward
            onward = (lambda data: other_addons(copy(data))) if copy else other_addons
        valve = self._valve_of(flow)
        flow.request.stream = self._under_way[flow.id] = _Streamed(valve, onward)

    def _hold(self, flow: http.HTTPFlow, size_bytes: int | None) -> None:
        flow.request.stream = False
        is_too_large = size_bytes is not None and size_bytes > MAX_HELD_BYTES
        if self.is_patched():
            max_bytes = 0 if flow.response else _HEAD_BYTES if is_too_large else MAX_HELD_BYTES
            flow.metadata[HOLD] = Hold(max_bytes, lambda head: self._overflow(flow, head))
            size_bytes = _HEAD_BYTES if is_too_large else size_bytes
        elif is_too_large or _is_streamed_anyway(size_bytes):
            if self._overflow(flow, b"") is Onward.DISCARD:
                flow.kill()  # mitmproxy would hold all of the body before it sent our answer.
            return
        if valve := self._valve_of(flow):
            self._under_way[flow.id] = _Held(flow, valve, self._turns, size_bytes)

    def _overflow(self, flow: http.HTTPFlow, head: bytes) -> Onward:
        self._end(flow)
        if not flow.response:
            self._steering.decide_by_head(flow, head)
        if flow.response:
            return Onward.DISCARD
        self._stream(flow)
        return Onward.STREAM

    def _valve_of(self, flow: http.HTTPFlow) -> Valve | None:
        """HTTP/2 has many requests on a connection, which cannot be stopped one by one."""
        is_own_connection = not (flow.request.is_http2 or flow.request.is_http3)
        return self._valves.of(flow.client_conn) if is_own_connection else None

    def request(self, flow: http.HTTPFlow) -> None:
        if isinstance(held := self._under_way.get(flow.id), _Held):
            flow.metadata.pop(HOLD, None)
            held.end_once_sent(frees_body=self.is_alone)

    def _end(self, flow: http.HTTPFlow) -> None:
        flow.metadata.pop(HOLD, None)
        with suppress(KeyError):
            self._under_way.pop(flow.id).end()

    responseheaders = error = _end


def _is_streamed_anyway(size_bytes: int | None) -> bool:
    """By a user's own `stream_large_bodies`, which would take it past a halt."""
    limit = human.parse_size(ctx.options.stream_large_bodies)
    return limit is not None and (size_bytes is None or size_bytes > limit)
