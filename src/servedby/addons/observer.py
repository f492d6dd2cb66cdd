"""Copies each POST to a model host, and its answer, while both pass untouched."""

import logging
import time
from collections.abc import Callable
from functools import wraps

from mitmproxy import http

from servedby.addons.sink import Sink
from servedby.config.hosts import ModelHosts
from servedby.core.capture import MAX_BODY_BYTES, Capture, Headers
from servedby.core.errors import locate
from servedby.core.urls import Address
from servedby.core.words import GapReason, Outcome

log = logging.getLogger(__name__)

type _Hook = Callable[["Observer", http.HTTPFlow], None]


def _fails_open(hook: _Hook) -> _Hook:
    @wraps(hook)
    def guarded(self: "Observer", flow: http.HTTPFlow) -> None:
        try:
            hook(self, flow)
        except Exception as error:  # noqa: BLE001 - traffic comes first
            log.error("Could not observe a request: %s", locate(error))
            self.give_up(flow)

    return guarded


class _Tap:
    """The stream callback of one response."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self._started = time.monotonic()
        self._room_bytes = MAX_BODY_BYTES

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def start(self, request_body: bytes | None) -> None:
        self._started = time.monotonic()
        if request_body is not None and len(request_body) <= MAX_BODY_BYTES:
            self.capture.request_body = request_body

    def __call__(self, data: bytes) -> bytes:
        # Nothing here may raise: mitmproxy does not guard stream callbacks.
        self._room_bytes -= len(data)
        if self._room_bytes < 0:
            self.capture.chunks.clear()
            self.capture.cut_short, self.capture.failure = Outcome.UNREADABLE, "too_large"
        elif data:
            self.capture.chunks.append((self.elapsed_s, data))
        return data


class Observer:
    def __init__(self, hosts: ModelHosts, sink: Sink) -> None:
        self._hosts = hosts
        self._sink = sink
        self._taps: dict[str, _Tap] = {}
        self._in_flight: set[str] = set()

    @property
    def requests_in_flight(self) -> int:
        return len(self._in_flight)

    @_fails_open
    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        self._in_flight.add(flow.id)
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        if request.method != "POST" or is_upload or (request.host, request.port) not in self._hosts:
            request.stream = True
            return
        url = f"{request.scheme}://{Address(request.host, request.port)}{request.path}"
        capture = Capture(flow.id, request.timestamp_start, url, plain_headers(request), b"")
        self._taps[flow.id] = _Tap(capture)

    @_fails_open
    def request(self, flow: http.HTTPFlow) -> None:
        if tap := self._taps.get(flow.id):
            tap.start(flow.request.raw_content)

    @_fails_open
    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response is not None
        tap = self._taps.get(flow.id)
        flow.response.stream = tap or True
        if tap:
            tap.capture.status = flow.response.status_code
            tap.capture.response_headers = plain_headers(flow.response)

    @_fails_open
    def response(self, flow: http.HTTPFlow) -> None:
        self._finish(flow.id)

    @_fails_open
    def error(self, flow: http.HTTPFlow) -> None:
        if not flow.client_conn.connected:
            self._finish(flow.id, Outcome.ABORTED, "client_disconnected")
        else:
            self._finish(flow.id, Outcome.FAILED, _upstream_failure(flow))

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        # mitmproxy would keep every message for as long as the socket lives.
        assert flow.websocket is not None
        del flow.websocket.messages[:-1]

    def abort_all(self) -> None:
        for flow_id in list(self._taps):
            self._finish(flow_id, Outcome.ABORTED, "proxy_stopped")

    def give_up(self, flow: http.HTTPFlow) -> None:
        self._taps.pop(flow.id, None)
        self._sink.note_gap(
            GapReason.ANALYSIS_FAILED, Address(flow.request.host, flow.request.port).label
        )

    def _finish(
        self, flow_id: str, cut_short: Outcome | None = None, failure: str | None = None
    ) -> None:
        self._in_flight.discard(flow_id)
        if tap := self._taps.pop(flow_id, None):
            tap.capture.latency_s = tap.elapsed_s
            if cut_short:
                tap.capture.cut_short, tap.capture.failure = cut_short, failure
            self._sink.submit(tap.capture)


def plain_headers(message: http.Message) -> Headers:
    return {
        name.decode("latin-1").lower(): value.decode("latin-1")
        for name, value in message.headers.fields
    }


def _upstream_failure(flow: http.HTTPFlow) -> str:
    """A code in place of mitmproxy's message, which can quote what was on the wire."""
    if flow.error and flow.error.msg.startswith("Certificate verify failed"):
        return "upstream_certificate"
    return "connection_lost" if flow.server_conn.timestamp_tcp_setup else "connect_failed"
