"""Answers that have changed for like prompts (`output_drift`), and prompts that have changed."""

from collections.abc import Iterator

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.answers import watch_answers
from servedby.checks.drift.cohorts import Cohorts
from servedby.checks.drift.enrolment import state_name
from servedby.checks.drift.habits.watch import HABITS, watch_habits
from servedby.checks.drift.recurrence import RECURRENCE, watch_recurrence
from servedby.checks.drift.report import Report
from servedby.checks.drift.sampler import Sampler
from servedby.checks.drift.watch import Watch
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.times import DAY_S
from servedby.core.words import Kind
from servedby.store.drift import SUMMARY, TRACE, Level, Obstacle, Standing, Summary, Trace

_IDLE_LIMIT_S = DAY_S
_MOST_OF_A_PAUSE_S = DAY_S / 4


def check_agent_drift(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    """An agent keeps its own machine busy, and a sample of its turns would show a swap too late."""
    return _check(seen, memory) if seen.reading.request.has_tools else iter(())


def check_chat_drift(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    return iter(()) if seen.reading.request.has_tools else _check(seen, memory)


def rearm(memory: Memory, target: Target, finding: Finding) -> None:
    is_input = finding.kind is Kind.INPUT_DRIFT
    for name, standing in memory.own(target, SUMMARY, Summary).cohorts.items():
        if is_input:
            standing.input = Level()
        else:
            standing.output = Level()
        if name not in (HABITS, RECURRENCE):  # Their gauges follow the summary.
            memory.own(target, state_name(name, "watch"), Watch).rearm(is_input=is_input)


def _check(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if not seen.is_own_answer or seen.exchange.text_chars is None:
        return
    for report in _reports(seen, memory):
        if isinstance(report, Obstacle):
            memory.own(seen.target, SUMMARY, Summary).note(report)
        elif report:
            yield from _signals(seen, memory, report)


def _reports(seen: ParsedExchange, memory: Memory) -> Iterator[Report | Obstacle | None]:
    if not seen.reading.request.is_comparable:
        yield Obstacle.OPEN_ENDED
        return
    yield watch_recurrence(seen, memory)
    conversation, time = seen.lineage.conversation, seen.exchange.time
    sampler = memory.own(seen.target, "drift_sampler", Sampler)
    if sampler.has_room(conversation, time):
        reports = [watch_habits(seen, memory), watch_answers(seen, memory)]
        if any(isinstance(each, Report) for each in reports):
            sampler.take(conversation, time)
        yield from reports


def _signals(seen: ParsedExchange, memory: Memory, report: Report) -> Iterator[Signal]:
    """An alarm stands while any cohort in use has it."""
    summary, standing = memory.own(seen.target, SUMMARY, Summary), report.standing
    known = {*memory.shared(seen.target, "cohorts", Cohorts).by_key, HABITS, RECURRENCE}
    before = summary.overall() or Standing()
    _shorten_pause(summary, standing.last_at)
    summary.cohorts = {
        name: each
        for name, each in summary.cohorts.items()
        if name in known and standing.last_at - each.last_at < _IDLE_LIMIT_S
    } | {report.name: standing}
    after = summary.overall() or standing
    if standing.is_learnt:
        memory.own(seen.target, TRACE, Trace).add(standing.last_at, after)
    for kind, old, new in (
        (Kind.OUTPUT_DRIFT, before.output, after.output),
        (Kind.INPUT_DRIFT, before.input, after.input),
    ):
        if old.is_alarmed and not new.is_alarmed:
            yield Recovery(kind)
        elif new.gravity > old.gravity:
            yield report.findings[kind]


def _shorten_pause(summary: Summary, time: float) -> None:
    """Over a weekend all cohorts lie idle, and that shows none of them to be out of use."""
    pause_s = time - max((each.last_at for each in summary.cohorts.values()), default=time)
    for each in summary.cohorts.values():
        each.last_at += max(pause_s - _MOST_OF_A_PAUSE_S, 0)
