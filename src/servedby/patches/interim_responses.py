"""Passes on a 100, 102 or 103. mitmproxy takes it for the answer, and drops the real one."""

import re
from typing import Any

from mitmproxy.proxy import commands
from mitmproxy.proxy.layers.http._http1 import Http1Client

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal

# 101 is final: it switches protocols.
_INTERIM_HEAD = re.compile(rb"HTTP/1\.\d 1(?!01)\d\d\b.*?\r?\n\r?\n", re.DOTALL)


def apply(patch: Applied) -> None:
    read_headers = Http1Client.read_headers

    def after_interim_responses(parser: Http1Client, event: Any) -> Any:
        with patch:
            while parser.request and (interim := _INTERIM_HEAD.match(bytes(parser.buf))):
                parser.buf.maybe_extract_at_most(interim.end())
                # HTTP/1.0 knows none, and HTTP/2 frames them differently.
                if parser.request.is_http11:
                    yield commands.SendData(parser.context.client, interim[0])
        yield from read_headers(parser, event)

    patch.replace(Http1Client, "read_headers", after_interim_responses)


async def check() -> None:
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    async with rehearsal() as played:
        require(await played.exchange(answer=hints) == hints, "a 103 was not passed on")
        await played.upstream.send(hints + ANSWER)
        require(played.app.take() == hints + ANSWER, "the answer after a 103 was lost")
