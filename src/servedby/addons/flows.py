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
from servedby.core.shortages import shortage_behind
from servedby.core.urls import Address
from servedby.core.words import GapReason

log = logging.getLogger(__name__)

# Keys of a flow's metadata, by which steering tells the observers what it did.
HALTED = "servedby halted"
REROUTED_FROM = "servedby rerouted from"
# What stands in the log for a large request that was halted.
OUTLINE = "servedby outline"
# The part of the login that may name an app.
PROXY_USER = "servedby proxy user"


class _HasSink(Protocol):
    sink: Sink


def fails_open[A: _HasSink, R](
    hook: Callable[[A, http.HTTPFlow], R],
) -> Callable[[A, http.HTTPFlow], R | None]:
    """Count a fault in a hook as a gap. mitmproxy would log its message, secrets and all."""

    @wraps(hook)
    def guarded(addon: A, flow: http.HTTPFlow) -> R | None:
        try:
            return hook(addon, flow)
        except Exception as error:  # noqa: BLE001 - traffic comes first
            note_fault(addon.sink, flow, error)
            return None

    return guarded


def note_fault(sink: Sink, flow: http.HTTPFlow, error: Exception) -> None:
    shortage = shortage_behind(error)
    why = shortage.explanation if shortage else locate(error)
    log.error("Could not observe a request: %s", why)
    reason = GapReason.OUT_OF_RESOURCES if shortage else GapReason.ANALYSIS_FAILED
    sink.note_gap(reason, address_of(flow).label)


def body_size(request: http.Request) -> int | None:
    """As its headers announce it. None if only its end will tell."""
    length = request.headers.get("content-length", "")
    if "transfer-encoding" in request.headers:
        return None
    if length.isdecimal() and len(length) < 20:
        return int(length)
    return None if request.is_http2 and request.method == "POST" else 0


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
