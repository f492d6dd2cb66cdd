"""Ends a request whose client has gone, if mitmproxy has not told us of its end.

That happens without our patches. It would keep its room for ever, and hold up every shutdown.
"""

import asyncio
import time
from collections.abc import Callable, Iterable

from mitmproxy import http

# mitmproxy's own `error` hook may follow the client's leaving, and knows more than we do.
_GRACE_S = 1.0


async def end_leftovers(
    in_flight: Callable[[], Iterable[http.HTTPFlow]], *error_hooks: Callable[[http.HTTPFlow], None]
) -> None:
    while True:
        await asyncio.sleep(_GRACE_S)
        gone_by = time.time() - _GRACE_S
        for flow in in_flight():
            left_at = flow.client_conn.timestamp_end
            # The client of a replay left long ago.
            if left_at and left_at < gone_by and not flow.is_replay:
                for hook in error_hooks:
                    hook(flow)
