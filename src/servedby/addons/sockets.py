"""Copies each turn of a Responses or Realtime WebSocket, while its messages pass untouched."""

import time
from dataclasses import replace

from mitmproxy import http

from servedby.addons.flows import HALTED, REROUTED_FROM, address_of, begin_capture, fails_open
from servedby.addons.room import Claim, Room
from servedby.addons.sink import Sink
from servedby.config.hosts import ModelHosts
from servedby.core.capture import CHUNK_OVERHEAD_BYTES, Capture, plain_headers
from servedby.core.urls import Address
from servedby.core.words import GapReason, Outcome
from servedby.dialects.realtime_socket import is_realtime, opening_request
from servedby.dialects.websocket import Splitter, TurnSplitter, splitter_for


class _Copies:
    """Keeps one socket's open turns within the room. Those that do not fit are counted as gaps."""

    def __init__(self, splitter: Splitter, room: Room, sink: Sink) -> None:
        self.splitter, self._claim, self._sink = splitter, Claim(room), sink
        self._dropped: set[str] = set()

    def note(self, message_bytes: int, ended: list[Capture]) -> None:
        for turn in ended:
            self.submit(turn)
        # Most messages are kept, so this is an upper bound. Only a count costs time.
        is_simple = self.splitter.open_turns and not (ended or self._dropped)
        if is_simple and self._claim.grow(message_bytes + 2 * CHUNK_OVERHEAD_BYTES):
            return
        self._claim.release()
        for turn in self.splitter.captures:
            if turn.uid in self._dropped or not self._claim.grow(turn.size_bytes):
                self._dropped.add(turn.uid)
                turn.request_body, turn.chunks = b"", []

    def submit(self, turn: Capture) -> None:
        if turn.uid in self._dropped:
            self._dropped.remove(turn.uid)
            self._sink.note_gap(GapReason.NO_ROOM, Address.of_url(turn.url).label)
        else:
            self._sink.submit(turn)


class Sockets:
    def __init__(self, hosts: ModelHosts, sink: Sink, room: Room) -> None:
        self.sink = sink
        self._hosts, self._room = hosts, room
        self._copies: dict[str, _Copies] = {}

    @property
    def requests_in_flight(self) -> int:
        return sum(each.splitter.open_turns for each in self._copies.values())

    @fails_open
    def request(self, flow: http.HTTPFlow) -> None:
        if HALTED in flow.metadata and is_realtime(flow.request.path):
            refused = replace(begin_capture(flow), method="POST", cut_short=Outcome.HALTED)
            body = opening_request(refused.url)
            self.sink.submit(replace(refused, request_body=body, failure="servedby_halted"))

    @fails_open
    def websocket_start(self, flow: http.HTTPFlow) -> None:
        assert flow.response is not None
        if address_of(flow) in self._hosts:
            handshake = begin_capture(flow)
            handshake.response_headers = plain_headers(flow.response.headers.fields)
            if splitter := splitter_for(handshake):
                self._copies[flow.id] = _Copies(splitter, self._room, self.sink)

    @fails_open
    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket is not None
        last = flow.websocket.messages[-1]
        if last.injected or not (copies := self._copies.get(flow.id)):
            return
        splitter = copies.splitter
        ended = splitter.feed(last.content, last.timestamp, from_client=last.from_client)
        was_steered = last.dropped or REROUTED_FROM in flow.metadata
        if (
            was_steered
            and isinstance(splitter, TurnSplitter)
            and (newest := splitter.newest_turn())
        ):
            newest.rerouted_from = flow.metadata.get(REROUTED_FROM)
            if last.dropped:
                splitter.withdraw_newest()
                halted = replace(newest, status=None, cut_short=Outcome.HALTED)
                ended.append(replace(halted, failure="servedby_halted"))
        copies.note(len(last.content), ended)

    @fails_open
    def websocket_end(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket is not None
        if flow.websocket.closed_by_client:
            self._close(flow.id, Outcome.ABORTED, "client_disconnected")
        else:
            self._close(flow.id, Outcome.FAILED, "connection_lost")

    def abort_all(self) -> None:
        for flow_id in list(self._copies):
            self._close(flow_id, Outcome.ABORTED, "proxy_stopped")

    def _close(self, flow_id: str, outcome: Outcome, failure: str) -> None:
        if copies := self._copies.pop(flow_id, None):
            copies.note(0, copies.splitter.close(time.time(), outcome, failure))
