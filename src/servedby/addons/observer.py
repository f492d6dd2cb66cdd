"""Copies each request to a model host that may matter, and its answer. Both pass untouched."""

import re
import time
from collections.abc import Callable

from mitmproxy import connection, http

from servedby.addons.flows import (
    HALTED,
    OUTLINE,
    REROUTED_FROM,
    address_of,
    begin_capture,
    fails_open,
)
from servedby.addons.room import Claim, Room
from servedby.addons.sink import Sink
from servedby.config.hosts import ModelHosts
from servedby.core.blocks import Blocks
from servedby.core.capture import CHUNK_OVERHEAD_BYTES, Arrivals, Capture, plain_headers
from servedby.core.limits import MAX_BODY_BYTES, MAX_CHUNKS
from servedby.core.shortages import SHORTAGE
from servedby.core.urls import Address
from servedby.core.words import GapReason, Outcome
from servedby.dialects.catalogue import is_catalogue_request
from servedby.dialects.outline import outline_of

_SURELY_INFERENCE = re.compile(
    r"/(chat/completions|v1/(responses|messages)|api/generate)(\?|$)|[gG]enerateContent"
)
# Of a request that is not kept whole, this much is searched for its model.
_HEAD_BYTES = 2**12
# So few are pickled sooner as a list than packed.
_FEW_CHUNKS = 16


class _Tap:
    """The copy of one exchange, and the stream callback of its response.

    Nothing in its callbacks may raise: mitmproxy does not guard them.
    """

    def __init__(self, flow: http.HTTPFlow, room: Room, blocks: Blocks) -> None:
        self.capture, self.client_id = begin_capture(flow), flow.client_conn.id
        self.is_streamed = self.has_request = self.has_no_room = False
        self._started = time.monotonic()
        self._claim, self._blocks = Claim(room), blocks
        self._request_bytes, self._answer_bytes, self._arrivals = 0, 0, Arrivals()
        self._head = b""

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def expect(self, size_bytes: int) -> None:
        """All at once, or many uploads would each get a part of the room, and none enough."""
        if size_bytes > MAX_BODY_BYTES:
            self._give_up_request()
        else:
            self._make_room(size_bytes - self._claim.size_bytes)

    def copy_request(self, data: bytes) -> bytes:
        if len(self._head) < _HEAD_BYTES and not self.has_no_room:
            self._head += data[: _HEAD_BYTES - len(self._head)]
        self._request_bytes += len(data)
        if self._request_bytes > self._claim.size_bytes and not self.capture.cut_short:
            self.expect(self._request_bytes)
        if data and not (self.capture.cut_short or self.has_no_room):
            self._blocks.extend(self.capture.request_blocks, data)
        return data

    def end_request(self, whole_body: bytes | None) -> None:
        self.has_request = True
        self._blocks.keep(self.capture.request_blocks)
        if self.capture.status is None:  # Otherwise the upstream did not wait for it.
            self._started = time.monotonic()
        if whole_body is not None:
            self.expect(len(whole_body))
            if self.capture.cut_short:
                self._head = whole_body[:_HEAD_BYTES]
            elif not self.has_no_room:
                self.capture.request_body = whole_body

    def _give_up_request(self) -> None:
        """The answer is still read, for its model and tokens."""
        self.capture.request_blocks.clear()
        self.capture.cut_short, self.capture.failure = Outcome.UNREADABLE, "too_large"
        self._claim.release()

    def __call__(self, data: bytes) -> bytes:
        self._answer_bytes += len(data)
        if self._answer_bytes > MAX_BODY_BYTES or len(self._arrivals) >= MAX_CHUNKS:
            self._answer_bytes = MAX_BODY_BYTES + 1
            self._arrivals = Arrivals()
            self.capture.give_up()
        elif data and self._make_room(len(data) + CHUNK_OVERHEAD_BYTES):
            self._arrivals.add(time.monotonic() - self._started, data)
        return data

    def _make_room(self, more_bytes: int) -> bool:
        if not self.has_no_room and (more_bytes <= 0 or self._claim.grow(more_bytes)):
            return True
        self.has_no_room, self.capture.request_body, self._head = True, b"", b""
        self.capture.request_blocks.clear()
        self._arrivals = Arrivals()
        self._claim.release()
        return False

    def close(self) -> Capture:
        """The flow may outlive this by far, in a stock mitmproxy or as garbage."""
        self._claim.release()
        capture, self.has_no_room = self.capture, True
        if len(self._arrivals) > _FEW_CHUNKS:
            capture.arrivals = self._arrivals
        else:
            capture.chunks = self._arrivals.chunks()
        self._arrivals = Arrivals()
        self.capture = Capture(capture.uid, capture.time, "", {}, b"")
        if self._head and not (self.has_request and capture.request_blocks):
            encoding = capture.request_headers.get("content-encoding", "")
            head = outline_of(self._head, encoding, max_bytes=_HEAD_BYTES)
            capture.stand_in(head.as_request if head.names_a_model else b"")
        self._head = b""
        return capture


class Observer:
    def __init__(self, hosts: ModelHosts, sink: Sink, room: Room, blocks: Blocks) -> None:
        self._hosts, self._room, self._blocks = hosts, room, blocks
        self.sink = sink
        self._taps: dict[str, _Tap] = {}
        self._in_flight: dict[str, http.HTTPFlow] = {}
        self._answered_early: dict[str, str] = {}
        """For a client, the flow whose answer has ended before its request."""

    @property
    def requests_in_flight(self) -> int:
        return len(self._in_flight)

    def flows_in_flight(self) -> list[http.HTTPFlow]:
        return list(self._in_flight.values())

    def reserve(self, flow: http.HTTPFlow, size_bytes: int | None) -> bool:
        """Return whether the request's body will be kept."""
        if tap := self._taps.get(flow.id):
            tap.expect(size_bytes or 0)
        return bool(tap and not tap.has_no_room and not tap.capture.cut_short)

    def copier(self, flow: http.HTTPFlow) -> Callable[[bytes], bytes] | None:
        """For a request that is sent on as it arrives."""
        if not (tap := self._taps.get(flow.id)):
            return None
        tap.is_streamed = True
        return tap.copy_request

    @fails_open
    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response:  # It was refused at the door.
            return
        self._in_flight[flow.id] = flow
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        is_post = request.method == "POST" and not is_upload
        may_matter = is_post or is_catalogue_request(request.method, request.path)
        if may_matter and address_of(flow) in self._hosts:
            self._taps[flow.id] = _Tap(flow, self._room, self._blocks)
        elif is_post and _SURELY_INFERENCE.search(request.path):
            self.sink.note_gap(GapReason.NOT_WATCHED, address_of(flow).label)

    @fails_open
    def request(self, flow: http.HTTPFlow) -> None:
        if not (tap := self._taps.get(flow.id)):
            return
        if HALTED in flow.metadata:
            self._finish_halted(flow)
            return
        if REROUTED_FROM in flow.metadata:
            cut = tap.capture.cut_short, tap.capture.failure
            tap.capture = begin_capture(flow)
            tap.capture.cut_short, tap.capture.failure = cut
        if not tap.is_streamed and flow.request.raw_content is None:  # Another addon streamed it.
            tap.expect(MAX_BODY_BYTES + 1)
        tap.end_request(None if tap.is_streamed else flow.request.raw_content)
        if self._answered_early.get(tap.client_id) == flow.id:
            self._finish(self._answered_early.pop(tap.client_id))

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
        tap = self._taps.get(flow.id)
        # A client that asked whether to go on has been told not to.
        if tap and not tap.has_request and "expect" not in flow.request.headers:
            tap.capture.latency_s = tap.elapsed_s
            self._answered_early[tap.client_id] = flow.id
        else:
            self._finish(flow.id)

    def client_disconnected(self, client: connection.Client) -> None:
        """mitmproxy says no more of a flow once its answer has ended."""
        if flow_id := self._answered_early.pop(client.id, None):
            self._finish(flow_id)

    @fails_open
    def error(self, flow: http.HTTPFlow) -> None:
        if HALTED in flow.metadata:
            self._finish_halted(flow)
        elif shortage := flow.metadata.get(SHORTAGE):
            self._finish(flow.id, Outcome.ABORTED, f"servedby_out_of_{shortage}")
        elif not flow.client_conn.connected:
            self._finish(flow.id, Outcome.ABORTED, "client_disconnected")
        else:
            self._finish(flow.id, Outcome.FAILED, _upstream_failure(flow))

    def abort_all(self) -> None:
        while self._answered_early:
            self._finish(self._answered_early.popitem()[1])
        for flow_id in list(self._taps):
            self._finish(flow_id, Outcome.ABORTED, "proxy_stopped")

    def _finish_halted(self, flow: http.HTTPFlow) -> None:
        """It is logged however little room there is: of a large one, only the outline is kept."""
        self._in_flight.pop(flow.id, None)
        if tap := self._taps.pop(flow.id, None):
            tap.close()
            capture = begin_capture(flow)
            capture.request_body, capture.latency_s = flow.request.raw_content or b"", 0.0
            if OUTLINE in flow.metadata:
                capture.stand_in(flow.metadata.pop(OUTLINE))
            capture.cut_short, capture.failure = Outcome.HALTED, "servedby_halted"
            self.sink.submit(capture)

    def _finish(
        self, flow_id: str, cut_short: Outcome | None = None, failure: str | None = None
    ) -> None:
        self._in_flight.pop(flow_id, None)
        if not (tap := self._taps.pop(flow_id, None)):
            return
        has_no_room, capture = tap.has_no_room, tap.close()
        if has_no_room:
            self.sink.note_gap(GapReason.NO_ROOM, Address.of_url(capture.url).label)
            return
        if capture.latency_s is None:
            capture.latency_s = tap.elapsed_s
        if cut_short:
            capture.cut_short, capture.failure = cut_short, failure
        elif not (tap.has_request or capture.cut_short) and (capture.status or 0) < 400:
            capture.cut_short, capture.failure = Outcome.UNREADABLE, "unreadable_request"
        self.sink.submit(capture)


def _upstream_failure(flow: http.HTTPFlow) -> str:
    """A code in place of mitmproxy's message, which can quote what was on the wire."""
    if flow.error and flow.error.msg.startswith("Certificate verify failed"):
        return "upstream_certificate"
    return "connection_lost" if flow.server_conn.timestamp_tcp_setup else "connect_failed"
