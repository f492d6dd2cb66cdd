"""Realtime over WebSocket: cuts a session into one capture for each response, without its audio.

The server may start a response unasked, so each gets a request made of the session's settings.
"""

import json
import re
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urlsplit

from servedby.core.capture import Capture
from servedby.core.limits import is_too_large
from servedby.core.words import Outcome
from servedby.dialects.fields import Json, as_label, as_object, dig, parse_json
from servedby.dialects.openai_realtime import TEXT_DELTAS

# An event's type stands near one end of it, so audio is passed over without being parsed.
_AUDIO = re.compile(
    rb'"type"\s*:\s*"(input_audio_buffer|conversation\.item|response\.(output_)?audio)\.'
)
_END_BYTES = 256
_SETTINGS = ("instructions", "tools", "reasoning")
_KEPT_EVENTS = ("response.created", "response.output_item.added", "response.done", *TEXT_DELTAS)
_MAX_OPEN_TURNS = 32
_MAX_TURN_BYTES = 8 * 2**20


def is_realtime(url: str) -> bool:
    return urlsplit(url).path.rstrip("/").endswith("/realtime")


def opening_request(url: str) -> bytes:
    """Stands for the request of a session that has not begun."""
    return json.dumps({"model": _model_in(url)}).encode()


@dataclass(slots=True)
class _Turn:
    capture: Capture
    received_bytes: int = 0

    def add(self, data: bytes, time: float) -> None:
        self.received_bytes += len(data)
        if self.received_bytes > _MAX_TURN_BYTES:
            self.capture.give_up()
        else:
            one_line = data.replace(b"\n", b" ").replace(b"\r", b" ")
            self.capture.chunks.append((self._age_s(time), b"data: %s\n\n" % one_line))

    def ended(self, time: float) -> Capture:
        return replace(self.capture, latency_s=self._age_s(time))

    def cut(self, time: float, outcome: Outcome, failure: str) -> Capture:
        return replace(self.ended(time), cut_short=outcome, failure=failure)

    def _age_s(self, time: float) -> float:
        return max(time - self.capture.time, 0.0)


class RealtimeSplitter:
    """Holds only the settings and the responses under way, however long the session lasts."""

    def __init__(self, handshake: Capture) -> None:
        self._handshake = handshake
        self._turns: dict[str | None, _Turn] = {}
        self._turns_started = 0
        self._session_id: str | None = None
        self._requested = _model_in(handshake.url)
        self._proposed: str | None = None
        """The model in the latest `session.update` that named one."""
        self._served: str | None = None
        self._settings: Json = {}
        self._next_settings: Json = {}
        self._create_id: str | None = None

    @property
    def open_turns(self) -> int:
        return len(self._turns)

    @property
    def captures(self) -> list[Capture]:
        """Those of the open turns."""
        return [turn.capture for turn in self._turns.values()]

    def feed(self, data: bytes, time: float, *, from_client: bool) -> list[Capture]:
        """Return the turns that this message ends."""
        if _AUDIO.search(data[:_END_BYTES] + data[-_END_BYTES:]) or is_too_large(data):
            return []
        event = as_object(parse_json(data))
        if from_client:
            self._note_request(event)
        elif (kind := event.get("type")) in ("session.created", "session.updated"):
            self._note_session(as_object(event.get("session")))
        elif kind in _KEPT_EVENTS:
            return self._add_to_turn(event, data, time)
        elif kind == "error" and self._costs_an_answer(as_object(event.get("error"))):
            turn = self._new_turn(time)
            turn.add(data, time)
            return [turn.ended(time)]
        return []

    def close(self, time: float, outcome: Outcome, failure: str) -> list[Capture]:
        turns, self._turns = self._turns, {}
        return [turn.cut(time, outcome, failure) for turn in turns.values()]

    def _note_request(self, event: Json) -> None:
        if event.get("type") == "session.update":
            self._settings |= _settings_in(event.get("session"))
            self._proposed = as_label(dig(event, "session", "model"), self._proposed)
            self._requested = self._requested or self._proposed
        elif event.get("type") == "response.create":
            self._next_settings = _settings_in(event.get("response"))
            self._create_id = as_label(event.get("event_id"))

    def _note_session(self, session: Json) -> None:
        served = as_label(session.get("model"), self._served)
        # OpenAI ignores the model in `session.update`, and some who copy it obey.
        if self._served not in (None, served):
            self._requested = self._proposed or self._requested
        self._served = served
        self._session_id = self._session_id or as_label(session.get("id"), self._handshake.uid)

    def _costs_an_answer(self, error: Json) -> bool:
        """Most are a client's harmless slips, such as cancelling a response that has just ended."""
        if not self._session_id or (self._create_id and error.get("event_id") == self._create_id):
            return True
        # A response that is under way reports its own failure.
        return error.get("type") != "invalid_request_error" and not self._turns

    def _add_to_turn(self, event: Json, data: bytes, time: float) -> list[Capture]:
        # Responses outside the conversation run side by side with those in it.
        key = as_label(event.get("response_id"), dig(event, "response", "id"))
        if event["type"] == "response.created" and key not in self._turns:
            self._turns[key] = self._new_turn(time)
        if turn := self._turns.get(key):
            turn.add(data, time)
            if event["type"] == "response.done":
                return [self._turns.pop(key).ended(time)]
        if len(self._turns) > _MAX_OPEN_TURNS:
            oldest = self._turns.pop(next(iter(self._turns)))
            return [oldest.cut(time, Outcome.UNREADABLE, "too_many_turns")]
        return []

    def _new_turn(self, time: float) -> _Turn:
        self._turns_started += 1
        request = {"model": self._requested, "conversation": self._session_id}
        request |= self._settings | self._next_settings
        self._next_settings = {}
        capture = replace(
            self._handshake,
            uid=f"{self._handshake.uid}-{self._turns_started}",
            time=time,
            method="POST",
            request_body=json.dumps(request).encode(),
            status=200,
            response_headers={},
            chunks=[],
        )
        turn = _Turn(capture)
        # A response does not name its model.
        session = {"type": "session.created", "session": {"model": self._served}}
        turn.add(json.dumps(session).encode(), time)
        return turn


def _model_in(url: str) -> str | None:
    query = parse_qs(urlsplit(url).query)
    return as_label(*query.get("deployment", ()), *query.get("model", ()))


def _settings_in(given: object) -> Json:
    return {key: value for key, value in as_object(given).items() if key in _SETTINGS}
