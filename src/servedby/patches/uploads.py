"""Lets a request's body go on as it arrives, or be held within bounds, with nothing lost.

When its upstream fails, mitmproxy ends a streamed request at once. Nobody then learns its model,
and the client, which is still sending, may never read the error. So the failure waits for the
body. And a body that mitmproxy has begun to hold can be neither dropped nor sent on by an addon.
"""

import time
from functools import partial
from typing import Any

from mitmproxy import http
from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.layers.http._events import (
    RequestData,
    RequestEndOfMessage,
    ResponseProtocolError,
)
from mitmproxy.proxy.layers.http._hooks import HttpRequestHook

from servedby.core.shortages import SHORTAGE
from servedby.core.uploads import HOLD, Hold, Onward
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, REQUEST, rehearsal

_FAILURE = "servedby_failure"
_DISCARDING = Hold(0, lambda _: Onward.DISCARD)


def apply(patch: Applied) -> None:
    _defer_failures(patch)
    _bound_holding(patch)


def _defer_failures(patch: Applied) -> None:
    handle_error, start_stream = HttpStream.handle_protocol_error, HttpStream.start_request_stream

    def now_or_later(stream: HttpStream, event: Any) -> Any:
        with patch:
            if isinstance(event, ResponseProtocolError):
                return _later(stream, event) if _is_uploading(stream) else now(stream, event)
        return handle_error(stream, event)

    def now(stream: HttpStream, event: Any) -> Any:
        flow = stream.flow
        for command in handle_error(stream, event):  # None of these has a reply.
            yield command
            if shortage := flow.metadata.get(SHORTAGE):  # The `error` hook has set it.
                event.message = shortage.explanation

    def start_or_read_on(stream: HttpStream) -> Any:
        yield from start_stream(stream)
        if _FAILURE in vars(stream):
            stream.client_state = partial(_read_to_the_end, stream)

    patch.replace(HttpStream, "handle_protocol_error", now_or_later)
    patch.replace(HttpStream, "start_request_stream", start_or_read_on)


def _later(stream: HttpStream, event: Any) -> Any:
    if _FAILURE not in vars(stream):
        vars(stream)[_FAILURE] = event
        stream.client_state = partial(_read_to_the_end, stream)
        if "expect" in stream.flow.request.headers:
            yield commands.SendData(stream.context.client, b"HTTP/1.1 100 Continue\r\n\r\n")


def _read_to_the_end(stream: HttpStream, event: Any) -> Any:
    request: Any = stream.flow.request
    if isinstance(event, RequestData):
        request.stream(event.data)
    elif isinstance(event, RequestEndOfMessage):
        request.stream(b"")
        request.timestamp_end, stream.client_state = time.time(), stream.state_done
        yield HttpRequestHook(stream.flow)
        if stream.server_state == stream.state_done:
            yield from stream.flow_done()
        else:
            yield from stream.handle_protocol_error(vars(stream)[_FAILURE])


def _is_uploading(stream: HttpStream) -> bool:
    request = stream.flow.request
    if not callable(request.stream):
        return False
    # A client that has part of an answer may stop sending, and wait for the rest. And it is too
    # late to tell one that waits for leave to go on.
    is_cut_off = stream.server_state != stream.state_done
    if stream.flow.response and (is_cut_off or "expect" in request.headers):
        return False
    return stream.client_state not in (stream.state_done, stream.state_errored)


def _bound_holding(patch: Applied) -> None:
    consume = HttpStream.state_consume_request_body

    def consume_within_bounds(stream: HttpStream, event: Any) -> Any:
        with patch:
            if (hold := stream.flow.metadata.get(HOLD)) and isinstance(event, RequestData):
                return hold_more(stream, event.data, hold)
        return consume(stream, event)

    def hold_more(stream: HttpStream, data: bytes, hold: Hold) -> Any:
        stream.request_body_buf += data
        if len(stream.request_body_buf) <= hold.max_bytes:
            return
        head = bytes(stream.request_body_buf)
        stream.request_body_buf.clear()
        if hold.on_overflow(head) is Onward.DISCARD:
            stream.flow.metadata[HOLD] = _DISCARDING
        else:
            yield from stream.start_request_stream()
            yield from stream.client_state(RequestData(stream.stream_id, head))

    patch.replace(HttpStream, "state_consume_request_body", consume_within_bounds)


async def check() -> None:
    seen: list[bytes] = []

    def stream(flow: http.HTTPFlow) -> Onward:
        flow.metadata.pop(HOLD, None)
        flow.request.stream = lambda data: seen.append(data) or data  # type: ignore[func-returns-value]
        return Onward.STREAM

    def refuse(flow: http.HTTPFlow) -> Onward:
        flow.response = http.Response.make(400)
        return Onward.DISCARD

    def holding(then: Any) -> Any:
        return lambda flow: flow.metadata.update({HOLD: Hold(0, lambda _: then(flow))})

    async with rehearsal(requestheaders=stream) as played:
        await played.app.send(REQUEST[:-1])
        await played.upstream.hang_up()
        require(not played.app.take(), "a failure did not wait for the body")
        await played.app.send(REQUEST[-1:])
        is_told = played.app.take().startswith(b"HTTP/1.1 502")
        require(is_told and b"".join(seen) == b"{}", "a failed request was not read to its end")
    async with rehearsal(requestheaders=holding(stream)) as played:
        await played.app.send(REQUEST[:-1])
        require(played.upstream and played.upstream.take() == REQUEST[:-1], "a body stayed held")
        require(await played.exchange(REQUEST[-1:]) == ANSWER, "a body that was let go was lost")
    async with rehearsal(requestheaders=holding(refuse), request=seen.append) as played:
        await played.app.send(REQUEST)
        flow: Any = seen[-1]
        is_refused = played.app.take().startswith(b"HTTP/1.1 400") and not played.upstream
        require(is_refused and not flow.request.raw_content, "a refused body was kept")
