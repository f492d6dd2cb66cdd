"""Leaves `Expect: 100-continue` to the upstream whenever the body is sent on as it arrives.

mitmproxy says "continue" itself, so a client uploads what the upstream would have refused. It
also takes its own 100 for the answer, and then sends no error page if the upstream is down.
"""

from typing import Any

from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http import HttpStream, SendHttp
from mitmproxy.proxy.layers.http._events import ResponseHeaders

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, CHUNKED_HEAD, rehearsal

_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


def apply(patch: Applied) -> None:
    take_head, send_response = HttpStream.state_wait_for_request_headers, HttpStream.send_response

    def choose(stream: HttpStream, event: Any) -> Any:
        with patch:
            if "expect" in event.request.headers and event.request.is_http11:
                return without_its_own_100(stream, event)
        return take_head(stream, event)

    def without_its_own_100(stream: HttpStream, event: Any) -> Any:
        steps, reply = take_head(stream, event), None
        while command := _next(steps, reply):
            instead: list[Any] = [command]
            with patch:
                if _is_continue(command):
                    instead = _in_place_of_continue(stream, event, steps)
                    vars(stream)["send_response"] = lambda **how: ending_early(stream, **how)
            reply = None
            for each in instead:
                reply = yield each

    def ending_early(stream: HttpStream, **how: Any) -> Any:
        """mitmproxy ends an answer only after the request's body, which now may never come."""
        yield from send_response(stream, **how)
        is_refused = False
        with patch:
            is_refused = stream.client_state == stream.state_stream_request_body
        if is_refused:
            stream.client_state = stream.state_errored
            yield commands.CloseConnection(stream.context.server)
            yield from stream.flow_done()

    patch.replace(HttpStream, "state_wait_for_request_headers", choose)


def _next(steps: Any, reply: Any) -> Any:
    try:
        return steps.send(reply)
    except StopIteration:
        return None


def _is_continue(command: Any) -> bool:
    is_head = isinstance(command, SendHttp) and isinstance(command.event, ResponseHeaders)
    return is_head and command.event.response.status_code == 100


def _in_place_of_continue(stream: HttpStream, event: Any, steps: Any) -> list[Any]:
    request = stream.flow.request
    # We need the body first, or the upstream may speak HTTP/2, whose 100 would not get here.
    if not request.stream or event.end_stream or stream.context.options.http2:
        return [commands.SendData(stream.context.client, _CONTINUE)]
    fields = request.headers.fields
    connecting = next(steps)  # On the way there, mitmproxy removes the header.
    request.headers.fields = fields
    return [connecting]


async def check() -> None:
    head = b"PUT / HTTP/1.1\r\nHost: upstream\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    async with rehearsal(requestheaders=lambda f: setattr(f.request, "stream", True)) as played:
        await played.app.send(head)
        is_asked = played.upstream and played.upstream.take() == head and not played.app.take()
        require(is_asked, "the upstream was not asked")
        await played.upstream.send(_CONTINUE)
        require(await played.exchange(b"{}") == _CONTINUE + ANSWER, "a body did not follow a 100")
        refusal = CHUNKED_HEAD + b"0\r\n\r\n"
        require(await played.exchange(head, refusal) == refusal, "an early answer did not end")
