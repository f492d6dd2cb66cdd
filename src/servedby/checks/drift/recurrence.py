"""Where the very same request comes again, its answer is held against the earlier ones."""

import math
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.enrolment import state_name
from servedby.checks.drift.fields import fields_in
from servedby.checks.drift.gauge import Gauge
from servedby.checks.drift.report import Report, output_finding
from servedby.checks.drift.sampler import Sampler
from servedby.checks.drift.words import tokens_of
from servedby.checks.memory import Memory
from servedby.core.apps import tag_of
from servedby.core.hashing import Hasher
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.times import DAY_S
from servedby.core.words import Kind
from servedby.dialects.fields import as_object, parse_json
from servedby.dialects.reply import Reply
from servedby.stats.alarms import Pace
from servedby.stats.departures import Departures, counted
from servedby.store.drift import SUMMARY, Standing, Summary
from servedby.text.answers import without_thinking
from servedby.upstream import caches

RECURRENCE = "recurrence"
TRAITS = ("wording", "labels", "opening words", "closing words", "length")
_MAX_REQUESTS = 1000
_MAX_REQUEST_BYTES = 100_000
_IDLE_LIMIT_S = 7 * DAY_S
_ANSWERS_NEEDED = 50
_END_CHARS = 150
_CLOSING_WORDS = 6
_BOOKKEEPING = frozenset(
    "user metadata safety_identifier prompt_cache_key store stream stream_options".split()
)


@dataclass(slots=True)
class _Request:
    counts: list[dict[str, int]]
    """For each trait, of its answers so far."""
    last_at: float = 0.0


@dataclass(slots=True)
class _Requests:
    seen_once: dict[str, str] = field(default_factory=dict)
    """The traits of each one's answer. Most never come again, and must not push out the others."""
    recurring: dict[str, _Request] = field(default_factory=dict)

    def recall(self, name: str, traits: list[str], time: float) -> _Request | None:
        if (request := self.recurring.get(name)) is None:
            if name not in self.seen_once or not self._has_room(time):
                remember(self.seen_once, name, " ".join(traits), _MAX_REQUESTS)
                return None
            request = _Request([{value: 1} for value in self.seen_once.pop(name).split()])
        request.last_at = time
        return remember(self.recurring, name, request, _MAX_REQUESTS)

    def _has_room(self, time: float) -> bool:
        if len(self.recurring) < _MAX_REQUESTS:
            return True
        return time - next(iter(self.recurring.values())).last_at > _IDLE_LIMIT_S


@dataclass(slots=True)
class _Watch:
    by_trait: dict[str, Departures] = field(default_factory=dict)
    gauge: Gauge = field(default_factory=Gauge)
    pace: Pace = field(default_factory=Pace)
    sampler: Sampler = field(default_factory=Sampler)
    """Its own, so that a health check does not use up the allowance of real work."""
    answers: int = 0
    compared: int = 0
    answer_ids: dict[str, str] = field(default_factory=dict)

    @property
    def progress(self) -> int:
        """A health check beside the real traffic says too little of the target to count."""
        return min(self.compared, _ANSWERS_NEEDED) if 3 * self.compared >= self.answers else 0


def watch_recurrence(seen: ParsedExchange, memory: Memory) -> Report | None:
    reading, target, time = seen.reading, seen.target, seen.exchange.time
    own_name = tag_of(seen.exchange.app) + RECURRENCE
    watch = memory.own(target, state_name(own_name, "watch"), _Watch)
    if not watch.sampler.has_room(seen.lineage.conversation, time):
        return None
    watch.sampler.take(seen.lineage.conversation, time)
    watch.gauge.follow(is_alarmed=memory.own(target, SUMMARY, Summary).is_alarmed(own_name))
    watch.answers += 1
    # A broken answer has an incident of its own, and is nobody's usual one.
    name = None if any(seen.faults.values()) else _name_of(seen)
    if name is None or caches.is_marked_as_cached(reading.capture.response_headers):
        return None
    requests = memory.shared(target, state_name(own_name, "answers"), _Requests)
    is_left_out = memory.is_left_out(target)
    if is_left_out and name not in requests.recurring:
        return None
    traits = _traits(reading.reply, seen.setting.hasher)
    if not (request := requests.recall(name, traits, time)):
        return None
    if caches.is_repeat(reading, name, watch.answer_ids):
        return None

    counts = [counted(own, value) for own, value in zip(request.counts, traits, strict=True)]
    for trait, own, value in zip(TRAITS, counts, traits, strict=True):
        watch.by_trait.setdefault(trait, Departures()).add(own, value, time)
    if not (watch.gauge.is_alarmed or is_left_out):
        request.counts = counts
    watch.compared += 1

    trait, lead = max(watch.by_trait.items(), key=lambda each: each[1].log_evidence)
    pace = memory.own(target, state_name(RECURRENCE, "watch"), _Watch).pace
    score = lead.log_evidence / pace.log_threshold(RECURRENCE, time, len(TRAITS))
    moved = {trait: round(lead.departed / max(lead.answers, 1), 2)}
    if watch.gauge.read(score, moved):
        watch.by_trait = {}
    what = phrase(
        "drift.recurrence",
        trait=trait,
        departed=lead.departed,
        answers=lead.answers,
        moved=moved,
        request_id=seen.exchange.request_id,
    )
    return Report(
        own_name,
        Standing(watch.progress, _ANSWERS_NEEDED, last_at=time, output=watch.gauge.level),
        {Kind.OUTPUT_DRIFT: output_finding(what, lead.began_at, lead.answers)},
    )


def _name_of(seen: ParsedExchange) -> str | None:
    reading = seen.reading
    if reading.request.has_unseen_text or reading.request_bytes > _MAX_REQUEST_BYTES:
        return None
    # What an address holds can change, as a camera's latest picture does.
    if any(not picture.size_bytes for picture in reading.request.pictures):
        return None
    body = as_object(parse_json(reading.request_json))
    fields = [each for each in body.items() if each[0] not in _BOOKKEEPING]
    return seen.setting.hasher(repr([fields, seen.exchange.provider])) if fields else None


def _traits(reply: Reply, hasher: Hasher) -> list[str]:
    calls = (f"{call.name} {''.join(call.arguments)}" for call in reply.tool_calls.values())
    text = " ".join([without_thinking(reply.text), *calls])
    opening, closing = (tokens_of(end) or [end] for end in (text[:_END_CHARS], text[-_END_CHARS:]))
    traits = (
        fields_in(reply).labels,
        opening[0],
        closing[-_CLOSING_WORDS:],
        round(math.log(len(text) + 1, 3)),
    )
    return [hasher(each, digits=4) for each in (text, *map(repr, traits))]
