"""Copies each request to a model host that may matter, and its answer. Both pass untouched."""

import re
import time

from mitmproxy import http

from servedby.addons.flows import HALTED, REROUTED_FROM, address_of, begin_capture, fails_open
from servedby.addons.sink import Sink
from servedby.config.hosts import ModelHosts
from servedby.core.capture import Capture, plain_headers
from servedby.core.limits import MAX_BODY_BYTES, MAX_CHUNKS
from servedby.core.words import GapReason, Outcome
from servedby.dialects.catalogue import is_catalogue_request

_SURELY_INFERENCE = re.compile(
    r"/(chat/completions|v1/(responses|messages)|api/generate)(\?|$)|[gG]enerateContent"
)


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
        else:  # The answer is still read, for its model and tokens.
            self.capture.cut_short, self.capture.failure = Outcome.UNREADABLE, "too_large"

    def __call__(self, data: bytes) -> bytes:
        # Nothing here may raise: mitmproxy does not guard stream callbacks.
        self._room_bytes -= len(data)
        if self._room_bytes < 0 or len(self.capture.chunks) >= MAX_CHUNKS:
            self._room_bytes = -1
            self.capture.give_up()
        elif data:
            self.capture.chunks.append((self.elapsed_s, data))
        return data


class Observer:
    def __init__(self, hosts: ModelHosts, sink: Sink) -> None:
        self._hosts = hosts
        self.sink = sink
        self._taps: dict[str, _Tap] = {}
        self._in_flight: set[str] = set()

    @property
    def requests_in_flight(self) -> int:
        return len(self._in_flight)

    @fails_open
    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response:  # It was refused at the door.
            return
        self._in_flight.add(flow.id)
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        is_post = request.method == "POST" and not is_upload
        may_matter = is_post or is_catalogue_request(request.method, request.path)
        if may_matter and address_of(flow) in self._hosts:
            self._taps[flow.id] = _Tap(begin_capture(flow))
            return
        if is_post and _SURELY_INFERENCE.search(request.path):
            self.sink.note_gap(GapReason.NOT_WATCHED, address_of(flow).label)
        if "upgrade" not in request.headers:  # Steering may yet have to answer that.
            request.stream = True

    @fails_open
    def request(self, flow: http.HTTPFlow) -> None:
        if tap := self._taps.get(flow.id):
            if REROUTED_FROM in flow.metadata:
                tap.capture = begin_capture(flow)
            tap.start(flow.request.raw_content)
            if HALTED in flow.metadata:
                self._finish(flow.id, Outcome.HALTED, "servedby_halted")

    @fails_open
    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response is not None
        tap, other_addons = self._taps.get(flow.id), flow.response.stream
        flow.response.stream = tap or other_addons or True
        if tap:
            if callable(other_addons):
                flow.response.stream = lambda data: other_addons(tap(data))
            tap.capture.status = flow.response.status_code
            tap.capture.response_headers = plain_headers(flow.response.headers.fields)

    @fails_open
    def response(self, flow: http.HTTPFlow) -> None:
        self._finish(flow.id)

    @fails_open
    def error(self, flow: http.HTTPFlow) -> None:
        if not flow.client_conn.connected:
            self._finish(flow.id, Outcome.ABORTED, "client_disconnected")
        else:
            self._finish(flow.id, Outcome.FAILED, _upstream_failure(flow))

    def abort_all(self) -> None:
        for flow_id in list(self._taps):
            self._finish(flow_id, Outcome.ABORTED, "proxy_stopped")

    def _finish(
        self, flow_id: str, cut_short: Outcome | None = None, failure: str | None = None
    ) -> None:
        self._in_flight.discard(flow_id)
        if tap := self._taps.pop(flow_id, None):
            tap.capture.latency_s = tap.elapsed_s
            if cut_short:
                tap.capture.cut_short, tap.capture.failure = cut_short, failure
            self.sink.submit(tap.capture)


def _upstream_failure(flow: http.HTTPFlow) -> str:
    """A code in place of mitmproxy's message, which can quote what was on the wire."""
    if flow.error and flow.error.msg.startswith("Certificate verify failed"):
        return "upstream_certificate"
    return "connection_lost" if flow.server_conn.timestamp_tcp_setup else "connect_failed"
