"""Learns an agent's habits and tests them, both from its first turns on.

A turn joins its cohort's baseline at once, and is taken out again to be tested against the rest.
An alarm takes the changed turns out for good, and pins what is left.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.cohorts import Grouping, Keys, tools_hash
from servedby.checks.drift.enrolment import state_name
from servedby.checks.drift.gauge import Gauge
from servedby.checks.drift.habits import evidence
from servedby.checks.drift.habits.choices import Choice, choices_of
from servedby.checks.drift.habits.evidence import Habits, Mark, Turn
from servedby.checks.drift.report import Report, output_finding
from servedby.checks.memory import Memory
from servedby.core.apps import tag_of
from servedby.core.findings import Finding
from servedby.core.phrases import phrase
from servedby.core.words import Kind
from servedby.dialects.request import Request
from servedby.stats.alarms import Pace
from servedby.store.drift import SUMMARY, Standing, Summary

HABITS = "habits"
_TURNS_NEEDED = 60
_TURNS_TO_PIN = 600
_MAX_BASELINES = 16
_WINDOWS = (6, 8, 10, 16, 26, 40, 64, 100)
_LEANING_SCORE = 0.15
# Successive tests share nearly all their turns.
_TEST_WEIGHT = 1 / 12
_MIN_PREAMBLE_CHARS = 200


@dataclass(slots=True)
class _Baselines(Grouping):
    by_key: dict[str, Habits] = field(default_factory=dict)
    """The most recently used last."""

    def use(self, key: str) -> Habits:
        habits = self.by_key[key] = self.by_key.pop(key, Habits())
        if len(self.by_key) > _MAX_BASELINES:
            older = list(self.by_key)[:-2]
            del self.by_key[min(older, key=lambda k: self.by_key[k].turns >= _TURNS_NEEDED)]
        return habits

    def forget_doubtful(self, *, but: str) -> None:
        self.by_key = {k: own for k, own in self.by_key.items() if k == but or not own.is_doubtful}


@dataclass(slots=True)
class _Watch:
    """Of one account, over all cohorts: a swap moves an agent and its subagents alike."""

    turns: list[Turn] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    """The latest of each window."""
    seen: int = 0
    gauge: Gauge = field(default_factory=Gauge)
    pace: Pace = field(default_factory=Pace)

    def marks(self, conversation: str, key: str, choices: list[Choice]) -> list[Mark]:
        own = (t for t in self.turns if (t.conversation, t.baseline) == (conversation, key))
        last = {slot: value for turn in own for slot, value, _ in turn.marks}
        slots = {f"{habit}|{situation}": value for habit, situation, value in choices}
        return [(s, value, last[s] != value if s in last else None) for s, value in slots.items()]

    def add(self, turn: Turn, baselines: dict[str, Habits], log_threshold: float) -> float:
        """Return the highest score of any window. Long ones are tested less often."""
        self.turns, self.seen = [*self.turns[1 - _WINDOWS[-1] :], turn], self.seen + 1
        is_leaning = max(self.scores.values(), default=0) > _LEANING_SCORE
        for size in _WINDOWS:
            if not self.seen % (size // (6 if is_leaning else 2)):
                self.scores[str(size)] = _score(self.turns[-size:], baselines, log_threshold)
        return max([0.0, *self.scores.values()])

    def changed_turns(self, baselines: dict[str, Habits], log_threshold: float) -> list[Turn]:
        windows = (self.turns[start:] for start in range(len(self.turns)))
        return max(windows, key=lambda window: _score(window, baselines, log_threshold))


def watch_habits(seen: ParsedExchange, memory: Memory) -> Report | None:
    if (before := seen.lineage.step_before) is None:
        return None
    reading, target, time = seen.reading, seen.target, seen.exchange.time
    hasher, conversation = seen.setting.hasher, seen.lineage.conversation
    own_name = tag_of(seen.exchange.app) + HABITS
    baselines = memory.shared(target, state_name(own_name, "baselines"), _Baselines)
    watch = memory.own(target, state_name(own_name, "watch"), _Watch)
    pace = memory.own(target, state_name(HABITS, "watch"), _Watch).pace
    was_alarmed = memory.own(target, SUMMARY, Summary).is_alarmed(own_name)
    watch.gauge.follow(is_alarmed=was_alarmed)

    tools = tools_hash(reading.request.tools_text, hasher)
    keys = Keys(reading, hasher, kind=[tools], preamble=_preamble(reading.request))
    key = baselines.key_for(keys, conversation)
    choices = choices_of(reading, before, before.next(reading), hasher)
    turn = Turn(conversation, time, key, watch.marks(conversation, key, choices))
    # Its exact settings may yet prove steady, and then they need not start from nothing.
    for name in dict.fromkeys([keys.exact, key]):
        habits = baselines.use(name)
        if _may_learn(habits, is_alarmed=was_alarmed) and not memory.is_left_out(target):
            habits.learn(turn)
            habits.is_doubtful |= was_alarmed
            turn.learnt_by.append(name)
    if was_alarmed and not habits.is_pinned and not memory.is_left_out(target):
        return None  # Habits that are learnt during an alarm cannot say that it is over.

    log_threshold = pace.log_threshold(HABITS, time, _TEST_WEIGHT)
    findings = {}
    if watch.gauge.read(watch.add(turn, baselines.by_key, log_threshold), watch.gauge.moved):
        if not was_alarmed:
            changed = watch.changed_turns(baselines.by_key, log_threshold)
            finding = findings[Kind.OUTPUT_DRIFT] = _finding(seen, changed, baselines.by_key)
            watch.gauge.moved = finding.what.params["moved"]
            _pin_without(changed, baselines.by_key)
        watch.turns, watch.scores = [], {}
    elif was_alarmed and not watch.gauge.is_alarmed:
        baselines.forget_doubtful(but=key)
    in_use = baselines.by_key.keys() & {key, *(each.baseline for each in watch.turns)}
    progress = min(max(baselines.by_key[each].steps for each in in_use), _TURNS_NEEDED)
    return Report(
        own_name,
        Standing(progress, _TURNS_NEEDED, last_at=time, output=watch.gauge.level),
        findings,
    )


def _may_learn(habits: Habits, *, is_alarmed: bool) -> bool:
    """One that an early alarm has pinned is completed afterwards."""
    is_held = habits.is_pinned and (is_alarmed or habits.steps >= _TURNS_NEEDED)
    return not is_held and habits.turns < _TURNS_TO_PIN


def _preamble(request: Request) -> str:
    """Coding agents put a project's instructions before the user's first words."""
    if request.previous_response_id:
        return ""
    opening = takewhile(lambda turn: turn.text and not turn.is_assistant, request.turns)
    preamble = "\n".join(turn.text for turn in opening).rstrip().rpartition("\n")[0]
    return f"\n{preamble}" if len(preamble) >= _MIN_PREAMBLE_CHARS else ""


def _score(window: list[Turn], baselines: dict[str, Habits], log_threshold: float) -> float:
    by_habit = evidence.evidence_by_habit(evidence.samples_of(window, baselines))
    return evidence.score(by_habit, len({turn.conversation for turn in window}), log_threshold)


def _pin_without(changed: list[Turn], baselines: dict[str, Habits]) -> None:
    for turn in changed:
        for key in baselines.keys() & turn.learnt_by:
            baselines[key].learn(turn, -1)
    [(changed_most, _)] = Counter(turn.baseline for turn in changed).most_common(1)
    for key, habits in baselines.items():
        habits.is_doubtful &= key != changed_most
        habits.is_pinned = habits.turns > 0 and not habits.is_doubtful


def _finding(seen: ParsedExchange, changed: list[Turn], baselines: dict[str, Habits]) -> Finding:
    changes = evidence.plainest_changes(evidence.samples_of(changed, baselines))
    moved = {each["habit"]: each["shift"] for each in changes}
    what = phrase("drift.habits", changes=changes, moved=moved, request_id=seen.exchange.request_id)
    return output_finding(what, changed[0].time, len(changed))
