"""Responses over WebSocket: cuts a socket's messages into one capture for each turn.

Requests with the same `stream_id` share a lane, and are answered in order. A turn's events are
written as server-sent events, so that it reads like any other stream.
"""

import re
from collections import deque
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

import orjson

from servedby.core.capture import Capture
from servedby.core.limits import MAX_BODY_BYTES, MAX_CHUNKS, is_too_large
from servedby.core.words import Outcome
from servedby.dialects.fields import Json, as_count, as_label, as_object, dig, parse_json
from servedby.dialects.realtime_socket import RealtimeSplitter, is_realtime

_LAST_EVENTS = (
    "response.completed",
    "response.done",
    "response.failed",
    "response.incomplete",
    "response.cancelled",
    "error",
)
_HEAD_FIELD = re.compile(rb'"(type|stream_id|model)"\s*:\s*"([\w.:/-]{1,100})"')
_MAX_LANES = 256
_MAX_WAITING_TURNS = 16
_MODEL_HEADERS = ("openai-model", "x-openai-model")


def carries_turns(url: str) -> bool:
    return urlsplit(url).path.rstrip("/").endswith("/responses")


@dataclass(slots=True)
class _Lane:
    turns: deque[Capture] = field(default_factory=deque)
    received_bytes: int = 0
    settings: Json = field(default_factory=dict)


class TurnSplitter:
    """Holds only the turns that are under way, so memory stays flat however long a socket lives."""

    def __init__(self, handshake: Capture) -> None:
        self._handshake = handshake
        self._lanes: dict[str | None, _Lane] = {}
        self._turns_started = 0
        self._first_model: str | None = None

    @property
    def open_turns(self) -> int:
        return sum(len(lane.turns) for lane in self._lanes.values())

    @property
    def captures(self) -> list[Capture]:
        """Those of the open turns."""
        return [turn for lane in self._lanes.values() for turn in lane.turns]

    def feed(self, data: bytes, time: float, *, from_client: bool) -> list[Capture]:
        """Return the turns that this message ends."""
        is_huge = is_too_large(data)
        message = _head_of(data) if is_huge else as_object(parse_json(data))
        lane_id, kind = as_label(message.get("stream_id")), message.get("type")
        if from_client:
            if kind != "response.create":
                return []
            given_up = self._request(
                lane_id, message, orjson.dumps(message) if is_huge else data, time
            )
            if is_huge:
                self._lanes[lane_id].turns[-1].give_up()
            return given_up
        if (lane := self._lanes.get(lane_id)) is None:
            return []
        if not lane.turns and kind == "response.created":
            # After `response.steer`, the server starts a successor with the same settings.
            lane.turns.append(self._new_turn(lane.settings, orjson.dumps(lane.settings), time))
        if not lane.turns:
            return []

        turn = lane.turns[0]
        lane.received_bytes += len(data)
        if is_huge or lane.received_bytes > MAX_BODY_BYTES or len(turn.chunks) >= MAX_CHUNKS:
            turn.give_up()
        else:
            one_line = data.replace(b"\n", b" ").replace(b"\r", b" ")
            turn.chunks.append((max(time - turn.time, 0.0), b"data: %s\n\n" % one_line))
        if kind not in _LAST_EVENTS:
            return []
        if kind == "error":
            turn.status = as_count(message.get("status")) or turn.status
        lane.settings["previous_response_id"] = (
            as_label(dig(message, "response", "id")) or "unknown"
        )
        lane.received_bytes, turn.latency_s = 0, max(time - turn.time, 0.0)
        return [lane.turns.popleft()]

    def newest_turn(self) -> Capture | None:
        lane = next(reversed(self._lanes.values()), None)
        return lane.turns[-1] if lane and lane.turns else None

    def withdraw_newest(self) -> None:
        """It never reached the server, which will not answer it."""
        next(reversed(self._lanes.values())).turns.pop()

    def close(self, time: float, outcome: Outcome, failure: str) -> list[Capture]:
        turns = self.captures
        self._lanes.clear()
        return [_cut(turn, time, outcome, failure) for turn in turns]

    def _request(
        self, lane_id: str | None, message: Json, data: bytes, time: float
    ) -> list[Capture]:
        lane = self._lanes[lane_id] = self._lanes.pop(lane_id, _Lane())
        if "model" not in message and isinstance(nested := message.get("response"), dict):
            message, data = nested, orjson.dumps(nested)
        lane.settings = {
            "model": as_label(message.get("model")),
            "reasoning": {"effort": as_label(dig(message, "reasoning", "effort"))},
            "service_tier": as_label(message.get("service_tier")),
        }
        lane.turns.append(self._new_turn(lane.settings, data, time))

        given_up = [lane.turns.popleft()] if len(lane.turns) > _MAX_WAITING_TURNS else []
        if len(self._lanes) > _MAX_LANES:
            given_up += self._lanes.pop(next(iter(self._lanes))).turns
        return [_cut(turn, time, Outcome.UNREADABLE, "too_many_turns") for turn in given_up]

    def _new_turn(self, settings: Json, body: bytes, time: float) -> Capture:
        self._turns_started += 1
        self._first_model = self._first_model or settings["model"]
        # The handshake's word on the model goes stale once the client asks for another.
        headers = {
            name: value
            for name, value in self._handshake.response_headers.items()
            if name in _MODEL_HEADERS and settings["model"] == self._first_model
        }
        return replace(
            self._handshake,
            uid=f"{self._handshake.uid}-{self._turns_started}",
            time=time,
            method="POST",
            request_body=body,
            status=200,
            response_headers=headers,
            chunks=[],
        )


type Splitter = TurnSplitter | RealtimeSplitter


def splitter_for(handshake: Capture) -> Splitter | None:
    """None for a socket that we do not read."""
    if is_realtime(handshake.url):
        return RealtimeSplitter(handshake)
    return TurnSplitter(handshake) if carries_turns(handshake.url) else None


def _head_of(data: bytes) -> Json:
    """Of a message that is too large to parse: enough to keep the turns after it in step."""
    found = reversed(_HEAD_FIELD.findall(data[:4096]))
    return {name.decode(): value.decode() for name, value in found}


def _cut(turn: Capture, time: float, outcome: Outcome, failure: str) -> Capture:
    return replace(turn, latency_s=max(time - turn.time, 0.0), cut_short=outcome, failure=failure)
