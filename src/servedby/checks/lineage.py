"""Places an exchange among earlier ones: its conversation, and what its request changed.

This memory is the process's own. After a restart, a conversation that no header names starts anew.
"""

from collections import OrderedDict
from dataclasses import dataclass, field, replace

from servedby.checks.prefixes import Prefixes, prefixes_of
from servedby.checks.threads import Change, Settings, Step, Thread
from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.core.words import Outcome
from servedby.dialects.client import conversation_name
from servedby.dialects.reading import Reading
from servedby.dialects.request import Request

_MAX_MARKS = 20_000
# A request extends the one before by an answer, and a result for each of its tool calls.
_MAX_NEW_TURNS = 40
_PREFIXES_KEPT = 3
_MAX_HASHED_CHARS = 50_000
_MAX_BYTES_A_CHAR = 4


@dataclass(frozen=True, slots=True)
class Lineage:
    conversation: str
    is_side_task: bool
    change: Change | None
    prompt_id: str
    """A short keyed hash of the last message."""
    request_id: str
    """The same for short requests with the same text."""
    known_prefix: bool
    """A good part of its start was sent before, so a cache could have it."""
    prefix_age_s: float
    step_before: Step | None
    """Of a request with tools, if the turn before it was seen or there was none."""


@dataclass(slots=True)
class ConversationLinker:
    hasher: Hasher
    # A large plain dict is slow to find its oldest key among the deleted ones.
    _threads: dict[object, Thread] = field(default_factory=OrderedDict)
    _prefixes: dict[object, tuple[float, float]] = field(default_factory=OrderedDict)
    """When each could first have been cached, and when it was last sent."""

    def trace(self, reading: Reading) -> Lineage:
        exchange, request, client = reading.exchange, reading.request, reading.client
        owner = (exchange.target.host, exchange.target.account, client.conversation_id)
        scope = hash((*owner, client.side_task_id, _instrumentation(reading)))
        parent, has_grown = self._parent(scope, reading)

        conversation = conversation_name(client, exchange.target.host, self.hasher) or (
            parent.conversation if parent else self.hasher(exchange.uid)
        )
        settings = Settings.of(reading)
        thread, change = (parent or Thread(conversation, settings)).next(
            settings, exchange, _began_by(reading), has_grown=has_grown
        )
        step_before = _step_before(request, parent, has_grown=has_grown)
        if request.has_tools:
            thread = replace(thread, step=(step_before or Step()).next(reading))
        marks: list[object] = [_tip(request, len(request.turns)), reading.reply.id]
        if client.conversation_id:
            marks.append(("latest", exchange.prompt_hash, request.has_tools))
        if exchange.outcome is not Outcome.OK:
            marks.append(request.previous_response_id)
        for mark in filter(None, marks):
            remember(self._threads, hash((scope, mark)), thread, _MAX_MARKS)

        prefixes = prefixes_of(request)
        prefix_age_s = self._prefix_age_s(reading, prefixes)
        if request.previous_response_id and parent:
            prefix_age_s = exchange.time - parent.time
        last = request.turns[-1].text if request.turns else ""
        if reading.span and not request.turns:  # Its size is all that tells one from another.
            last = str(exchange.usage.input_tokens)
        return Lineage(
            conversation=conversation,
            is_side_task=client.side_task_id is not None,
            change=change,
            prompt_id=self.hasher(last, digits=6),
            request_id=self._request_id(request, prefixes.size_bytes),
            known_prefix=prefix_age_s is not None,
            prefix_age_s=prefix_age_s or 0.0,
            step_before=step_before,
        )

    def _thread(self, scope: object, mark: object) -> Thread | None:
        return self._threads.get(hash((scope, mark)))

    def _parent(self, scope: object, reading: Reading) -> tuple[Thread | None, bool]:
        """The thread that this request goes on with, and whether it adds to it or retries."""
        request, turns, exchange = reading.request, reading.request.turns, reading.exchange
        retried = self._thread(scope, _tip(request, len(turns)))
        if request.previous_response_id:
            return self._thread(scope, request.previous_response_id), True
        if retried and (
            retried.errors_before(_began_by(reading)) or any(turn.is_assistant for turn in turns)
        ):
            return retried, False
        for length in range(len(turns) - 1, max(len(turns) - _MAX_NEW_TURNS, 0), -1):
            thread = self._thread(scope, _tip(request, length))
            if thread and (turns[length].is_assistant or thread.errors or not turns[length].text):
                return thread, True
        # With only a header to go by, a side task looks the same, unless errors came before.
        latest = self._thread(scope, ("latest", exchange.prompt_hash, request.has_tools))
        return (
            (latest, False)
            if latest and latest.errors_before(_began_by(reading))
            else (None, False)
        )

    def _request_id(self, request: Request, size_bytes: int) -> str:
        if size_bytes > _MAX_BYTES_A_CHAR * _MAX_HASHED_CHARS:
            return ""
        text = "\n".join([request.system, *(turn.text for turn in request.turns)])
        return self.hasher(text) if len(text) <= _MAX_HASHED_CHARS else ""

    def _prefix_age_s(self, reading: Reading, text: Prefixes) -> float | None:
        now = reading.exchange.time
        owner = hash((reading.exchange.target, _instrumentation(reading)))
        prefixes = [(end, hash((owner, digest))) for end, digest in text.found]
        wanted = [key for end, key in prefixes if end <= 0.75 * text.size_bytes][-1:]
        times = self._prefixes.get(wanted[0]) if wanted else None
        if reading.exchange.outcome is Outcome.OK:
            for _, key in prefixes[-_PREFIXES_KEPT:]:
                cached_at, _ = self._prefixes.get(key, (now + (reading.exchange.latency_s or 0), 0))
                remember(self._prefixes, key, (cached_at, now), _MAX_MARKS)
        # Requests that set out together all miss, though they finish one after another.
        return now - times[1] if times and now >= times[0] else None


def _instrumentation(reading: Reading) -> str | None:
    """Two may each send a span of the same call, and the second is no retry of the first."""
    return reading.span.instrumentation if reading.span else None


def _step_before(request: Request, parent: Thread | None, *, has_grown: bool) -> Step | None:
    if not request.has_tools:
        return None
    if not request.is_follow_up:
        return Step()
    return parent.step if parent and has_grown and not parent.errors else None


def _began_by(reading: Reading) -> float:
    """A client may act on an error just before its last byte, and recordings round their times."""
    return reading.exchange.time + (0.05 if reading.has_exact_times else 1.0)


def _tip(request: Request, length: int) -> int | None:
    """Stands for a request's first turns. Agents trim the middle, so only the ends count."""
    if not length:
        return None
    turns = request.turns
    return hash((length, turns[0].text, turns[min(1, length - 1)].text, turns[length - 1].text))
