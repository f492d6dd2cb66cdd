"""What the observing addons do with any flow."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Protocol

from mitmproxy import http

from servedby.addons.sink import Sink
from servedby.core.apps import FLOW_KEY
from servedby.core.capture import Capture, plain_headers
from servedby.core.errors import locate
from servedby.core.urls import Address
from servedby.core.words import GapReason

log = logging.getLogger(__name__)

# Keys of a flow's metadata, by which steering tells the observers what it did.
HALTED = "servedby halted"
REROUTED_FROM = "servedby rerouted from"
# The part of the login that may name an app.
PROXY_USER = "servedby proxy user"


class _HasSink(Protocol):
    sink: Sink


def fails_open[A: _HasSink](
    hook: Callable[[A, http.HTTPFlow], None],
) -> Callable[[A, http.HTTPFlow], None]:
    """Count a fault in a hook as a gap. mitmproxy would log its message, secrets and all."""

    @wraps(hook)
    def guarded(addon: A, flow: http.HTTPFlow) -> None:
        try:
            hook(addon, flow)
        except Exception as error:  # noqa: BLE001 - traffic comes first
            log.error("Could not observe a request: %s", locate(error))
            addon.sink.note_gap(GapReason.ANALYSIS_FAILED, address_of(flow).label)

    return guarded


def address_of(flow: http.HTTPFlow) -> Address:
    """Where the connection goes, whatever the Host header says."""
    return Address(flow.request.host, flow.request.port)


def begin_capture(flow: http.HTTPFlow) -> Capture:
    request = flow.request
    return Capture(
        # In order of time, so that a batch touches one page of the store's index and not hundreds.
        uid=f"{int(request.timestamp_start):x}-{flow.id}",
        time=request.timestamp_start,
        url=f"{request.scheme}://{address_of(flow)}{request.path}",
        method=request.method,
        request_headers=plain_headers(request.headers.fields),
        request_body=b"",
        rerouted_from=flow.metadata.get(REROUTED_FROM),
        app_names=tuple(flow.metadata.get(FLOW_KEY, ())),
    )
