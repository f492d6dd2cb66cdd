"""Ends a chunked answer that is complete before its request is.

mitmproxy keeps the last chunk back until the request has ended. But a client that is refused may
stop sending, as curl does, and then each waits for the other.
"""

from typing import Any

from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http import HttpStream

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, CHUNKED_HEAD, REQUEST, rehearsal

_LAST_CHUNK = b"0\r\n\r\n"


def apply(patch: Applied) -> None:
    send_response = HttpStream.send_response

    def to_its_end(stream: HttpStream, *given: Any, **named: Any) -> Any:
        yield from send_response(stream, *given, **named)
        is_ours_to_end = False
        with patch:
            is_early = stream.client_state == stream.state_stream_request_body
            is_ours_to_end = is_early and _takes_over_the_end(stream)
        if is_ours_to_end:
            yield commands.SendData(stream.context.client, _LAST_CHUNK)

    patch.replace(HttpStream, "send_response", to_its_end)


def _takes_over_the_end(stream: Any) -> bool:
    """mitmproxy still ends the exchange, after the request, and then finds nothing to write."""
    request, response = stream.flow.request, stream.flow.response
    is_chunked = "chunked" in response.headers.get("transfer-encoding", "").lower()
    if not (is_chunked and request.is_http11) or request.method == "HEAD":
        return False
    unframed = response.copy()
    del unframed.headers["transfer-encoding"]
    unframed.headers["content-length"] = "0"
    stream.context.layers[-2].connections[stream.context.client].response = unframed
    return True


async def check() -> None:
    refusal = CHUNKED_HEAD + b"1\r\na\r\n" + _LAST_CHUNK
    async with rehearsal(requestheaders=lambda f: setattr(f.request, "stream", True)) as played:
        require(await played.exchange(REQUEST[:-1], refusal) == refusal, "an answer did not end")
        await played.app.send(REQUEST[-1:])
        require(played.upstream.take() == REQUEST[-1:], "the rest of a request was lost")
        require(await played.exchange() == ANSWER, "an answer ended twice")
