"""Hangs up when a layer raises. mitmproxy only logs it, and the client waits for ever.

If the error arose in a patch, that patch is taken out, so that the next request passes.
"""

import logging
import sys
from functools import partial
from typing import Any

from mitmproxy.proxy.server import ConnectionHandler

from servedby.core.errors import locate
from servedby.patches.fitting import FITTING
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal

log = logging.getLogger(__name__)


def apply(patch: Applied) -> None:
    write_log = ConnectionHandler.log

    def and_hang_up(handler: ConnectionHandler, *what: Any, **how: Any) -> None:
        if how.get("exc_info") is True and (error := sys.exception()):
            FITTING.blame(error)
            with patch:
                if (client := handler.transports.get(handler.client)) and client.handler:
                    handler.close_connection(handler.client)
                log.error("A connection is closed after an error in mitmproxy: %s", locate(error))
                return
        write_log(handler, *what, **how)

    patch.replace(ConnectionHandler, "log", and_hang_up)


async def check() -> None:
    async with rehearsal() as played:
        vars(played)["log"] = partial(ConnectionHandler.log, played)
        vars(played.http)["handle_event"] = None
        await played.app.send(b"GET")
        require(played.app.is_closed, "a client was left waiting")
