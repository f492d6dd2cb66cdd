"""Answers that have changed for like prompts (`output_drift`), and prompts that have changed."""

from collections.abc import Iterator
from dataclasses import replace

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.answers import watch_answers
from servedby.checks.drift.enrolment import cohorts_of, state_name
from servedby.checks.drift.habits.watch import HABITS, watch_habits
from servedby.checks.drift.recurrence import RECURRENCE, watch_recurrence
from servedby.checks.drift.report import Report
from servedby.checks.drift.sampler import Sampler
from servedby.checks.drift.watch import Watch
from servedby.checks.memory import Memory
from servedby.core.apps import of_app, tag_of
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.times import DAY_S
from servedby.core.words import Kind
from servedby.store.drift import SUMMARY, TRACE, Level, Obstacle, Summary, Trace

_KINDS = (Kind.OUTPUT_DRIFT, Kind.INPUT_DRIFT)
_IDLE_LIMIT_S = DAY_S
_RETIRED_S = 8 * DAY_S  # A weekly job is still in use.
_MOST_OF_A_PAUSE_S = DAY_S / 4


def check_agent_drift(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    """An agent keeps its own machine busy, and a sample of its turns would show a swap too late."""
    return _check(seen, memory) if seen.reading.request.has_tools else iter(())


def check_chat_drift(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    return iter(()) if seen.reading.request.has_tools else _check(seen, memory)


def rearm(memory: Memory, target: Target, finding: Finding) -> None:
    is_input = finding.kind is Kind.INPUT_DRIFT
    for name, standing in memory.own(target, SUMMARY, Summary).of_app(finding.app).cohorts.items():
        if is_input:
            standing.input = Level()
        else:
            standing.output = Level()
        if not name.endswith((HABITS, RECURRENCE)):  # Their gauges follow the summary.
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
    sampler = memory.own(seen.target, of_app("drift_sampler", seen.exchange.app), Sampler)
    if sampler.has_room(conversation, time):
        reports = [watch_habits(seen, memory), watch_answers(seen, memory)]
        if any(isinstance(each, Report) for each in reports):
            sampler.take(conversation, time)
        yield from reports


def _signals(seen: ParsedExchange, memory: Memory, report: Report) -> Iterator[Signal]:
    """An app's alarm stands while any of its cohorts in use has it."""
    summary, app = memory.own(seen.target, SUMMARY, Summary), seen.exchange.app
    standing = report.standing
    standing.app = app
    known = {*cohorts_of(seen, memory).by_key, tag_of(app) + HABITS, tag_of(app) + RECURRENCE}
    own = summary.of_app(app)
    before = own.worst_levels()
    _shorten_pause(summary, standing.last_at)
    _shorten_pause(own, standing.last_at)
    own.cohorts = {
        name: each
        for name, each in own.cohorts.items()
        if name in known and standing.last_at - each.last_at < _IDLE_LIMIT_S
    } | {report.name: standing}
    summary.drop(app)
    yield from _drop_retired_apps(summary, standing.last_at)
    summary.cohorts |= own.cohorts
    if standing.is_learnt:
        memory.own(seen.target, TRACE, Trace).add(standing.last_at, summary.overall() or standing)
    for kind, old, new in zip(_KINDS, before, own.worst_levels(), strict=True):
        if old.is_alarmed and not new.is_alarmed:
            yield Recovery(of_app(kind, app))
        elif new.gravity > old.gravity:
            yield replace(report.findings[kind], detector=of_app(kind, app), app=app)


def _drop_retired_apps(summary: Summary, time: float) -> Iterator[Signal]:
    """No answer of its own will end the alarm of an app that has gone, while the others go on."""
    in_use = {each.app for each in summary.cohorts.values() if time - each.last_at < _RETIRED_S}
    for app in {each.app for each in summary.cohorts.values()} - in_use:
        summary.drop(app)
        yield from (Recovery(of_app(kind, app)) for kind in _KINDS)


def _shorten_pause(summary: Summary, time: float) -> None:
    """Over a weekend all cohorts lie idle, and that shows none of them to be out of use."""
    pause_s = time - max([each.last_at for each in summary.cohorts.values()], default=time)
    if pause_s > _MOST_OF_A_PAUSE_S:
        for each in summary.cohorts.values():
            each.last_at += pause_s - _MOST_OF_A_PAUSE_S
