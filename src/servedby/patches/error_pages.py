"""Cuts quotations from mitmproxy's error pages. They show what was on the wire, and apps log it."""

import re

from mitmproxy.proxy.layers.http import _http1

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal

_QUOTATION = re.compile(r""":? (bytearray\()?b?['"].*""", re.DOTALL)


def apply(patch: Applied) -> None:
    make_error_response = _http1.make_error_response

    def without_quotes(status_code: int, message: str = "") -> bytes:
        return make_error_response(status_code, _QUOTATION.sub("", message))

    patch.replace(_http1, "make_error_response", without_quotes)


async def check() -> None:
    async with rehearsal() as played:
        page = await played.exchange(answer=b"HTTP/1.1 200 OK\r\nsk-secret\r\n\r\n")
        is_clean = page.startswith(b"HTTP/1.1 502") and b"secret" not in page
        require(is_clean, "an error page quoted the wire")
