"""Answers that have changed for like prompts (`output_drift`), and prompts that have changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.baseline import Scale
from servedby.checks.drift.cohorts import BASELINE_ANSWERS, Cohorts, Keys
from servedby.checks.drift.enrolment import baseline_of, cohort_of, enrol, state_name
from servedby.checks.drift.gauge import Gauge
from servedby.checks.drift.observation import is_agent_step, last_prompt, observe
from servedby.checks.drift.repeats import Repeats
from servedby.checks.drift.watch import Paces, Watch
from servedby.checks.memory import Memory
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.recent import remember
from servedby.core.times import DAY_S
from servedby.core.words import Cause, Fault, Kind, Severity
from servedby.store.drift import SUMMARY, TRACE, Level, Standing, Summary, Trace

# The baseline's size limits what can be seen, so more answers than these would only cost time.
_ANSWERS_A_DAY = 2000
_ANSWERS_TO_GO_ON = 200
_MAX_FOLLOWED = 32
_IDLE_LIMIT_S = DAY_S


@dataclass(slots=True)
class _Sampler:
    """A leaky bucket. A conversation that it has begun to follow may overdraw it."""

    taken: float = 0.0
    last_at: float = 0.0
    followed: dict[str, bool] = field(default_factory=dict)

    def _level(self, time: float) -> float:
        return max(self.taken - max(time - self.last_at, 0) * _ANSWERS_A_DAY / DAY_S, 0)

    def has_room(self, conversation: str, time: float) -> bool:
        overdraft = _ANSWERS_TO_GO_ON if conversation in self.followed else 0
        return self._level(time) < _ANSWERS_A_DAY + overdraft

    def take(self, conversation: str, time: float) -> None:
        self.taken, self.last_at = self._level(time) + 1, time
        remember(self.followed, conversation, True, _MAX_FOLLOWED)


def check_drift(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    target, request, hasher = seen.target, seen.reading.request, seen.setting.hasher
    conversation, time = seen.lineage.conversation, seen.exchange.time
    if not seen.is_own_answer or seen.exchange.text_chars is None:
        return
    sampler = memory.own(target, "drift_sampler", _Sampler)
    if not sampler.has_room(conversation, time):
        return
    keys = Keys(seen.reading, hasher)
    key, cohort = cohort_of(memory, target, keys, conversation)
    if not cohort.has_room_for(conversation):
        return
    fitted = None
    if cohort.baseline_id:
        load = partial(baseline_of, memory, target, key)
        if (fitted := seen.setting.fits.get(cohort.baseline_id, load, time)) is None:
            return
    if not is_agent_step(request) and not _is_new(seen, memory, key):
        return
    sampler.take(conversation, time)

    is_garbled = seen.faults.get(Fault.STRAY_SCRIPT, False)
    observation = observe(seen.reading, conversation, hasher, is_garbled=is_garbled)
    standing, findings = Standing(needed=BASELINE_ANSWERS, last_at=time), {}
    if fitted is None:
        enrol(memory, target, key, keys, cohort, observation)
    else:
        watch = memory.own(target, state_name(key, "watch"), Watch)
        watch.see(observation, fitted, memory.own(target, "drift_paces", Paces), time)
        standing.is_comparable = watch.is_comparable
        standing.output, standing.input = _level(watch.output), _level(watch.inputs)
        findings = {
            Kind.OUTPUT_DRIFT: _output_finding(seen, standing.output, fitted.answers),
            Kind.INPUT_DRIFT: _input_finding(standing.input, fitted.prompts),
        }
    standing.answers = cohort.answers
    yield from _signals(seen, memory, key, standing, findings)


def _is_new(seen: ParsedExchange, memory: Memory, key: str) -> bool:
    repeats = memory.shared(seen.target, state_name(key, "repeats"), Repeats)
    if memory.shared(seen.target, "cohorts", Cohorts).by_key[key].baseline_id:
        # Another account may get another model, so its answer to the same prompt counts.
        repeats = memory.own(seen.target, state_name(key, "repeats"), Repeats)
    return repeats.is_new(last_prompt(seen.reading.request), seen.setting.hasher)


def _level(gauge: Gauge) -> Level:
    return Level(gauge.score, gauge.moved, gauge.is_alarmed)


def _signals(
    seen: ParsedExchange,
    memory: Memory,
    key: str,
    standing: Standing,
    findings: dict[Kind, Finding],
) -> Iterator[Signal]:
    """An alarm stands while any cohort in use has it."""
    summary = memory.own(seen.target, SUMMARY, Summary)
    known = memory.shared(seen.target, "cohorts", Cohorts).by_key
    before = summary.overall() or Standing()
    summary.cohorts = {
        name: each
        for name, each in summary.cohorts.items()
        if name in known and standing.last_at - each.last_at < _IDLE_LIMIT_S
    } | {key: standing}
    after = summary.overall() or standing
    if findings:
        memory.own(seen.target, TRACE, Trace).add(standing.last_at, after)
    for kind, old, new in (
        (Kind.OUTPUT_DRIFT, before.output, after.output),
        (Kind.INPUT_DRIFT, before.input, after.input),
    ):
        if new.is_alarmed != old.is_alarmed:
            yield findings[kind] if new.is_alarmed else Recovery(kind)


def _listed(level: Level, scale: Scale) -> str:
    return ", ".join(
        f"{name} ({'up' if shift > 0 else 'down'})" if scale.has_direction(name) else name
        for name, shift in level.moved.items()
    )


def _output_finding(seen: ParsedExchange, level: Level, scale: Scale) -> Finding:
    # The protocol check may see the same letters, and that is one episode.
    fault = {"fault": Fault.STRAY_SCRIPT} if "stray letters" in level.moved else {}
    return Finding(
        detector=Kind.OUTPUT_DRIFT,
        kind=Kind.OUTPUT_DRIFT,
        severity=Severity.WARNING,
        summary=f"Its answers to like prompts have changed, most in: {_listed(level, scale)}.",
        evidence={"moved": level.moved, "request_id": seen.exchange.request_id, **fault},
    )


def _input_finding(level: Level, scale: Scale) -> Finding:
    return Finding(
        detector=Kind.INPUT_DRIFT,
        kind=Kind.INPUT_DRIFT,
        cause=Cause.INPUT,
        severity=Severity.INFO,
        summary=f"The prompts have changed, most in: {_listed(level, scale)}.",
        evidence={"moved": level.moved},
    )
