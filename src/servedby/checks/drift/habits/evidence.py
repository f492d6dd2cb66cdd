"""Holds an agent's latest turns against the habits that it has shown under the same settings."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from servedby.checks.drift.habits.choices import HABITS, YES, Moved
from servedby.stats.choices import KEPT_WEIGHTS, Sample, Tally, log_evidence, log_factors

# The most that each may add, as shares of the evidence for an alarm.
_MOST_OF_ONE_HABIT = 0.6
_MOST_OF_THE_TASK = 0.35
_MOST_OF_AN_ODD_CONVERSATION = 0.25
_USUAL_TOOL_EVIDENCE = 2.0
_MIN_DEVIATIONS_TO_TELL = 2.5
_MAX_TOLD = 3

type Mark = tuple[str, str, bool | None]
"""A habit in its situation, the choice, and whether the conversation's last one was another."""


@dataclass(slots=True)
class Turn:
    conversation: str
    time: float
    baseline: str
    """The key of the one that it is held against."""
    marks: list[Mark]
    learnt_by: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Habits:
    """The baseline of one cohort."""

    turns: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    is_pinned: bool = False
    is_doubtful: bool = False
    """It has learnt from an account during its alarm, so it may hold the changed habits."""

    @property
    def steps(self) -> int:
        """Its turns, unless few have calls: plain chat shows hardly any of these habits."""
        calls = self.tallies.get("several calls a turn|")
        return min(self.turns, 2 * calls.total if calls else 0)

    def learn(self, turn: Turn, times: int = 1) -> None:
        self.turns += times
        for slot, value, is_switch in turn.marks:
            self.tallies.setdefault(slot, Tally()).add(value, is_switch, times)


def samples_of(window: Sequence[Turn], baselines: Mapping[str, Habits]) -> dict[str, list[Sample]]:
    """By habit and situation. What a baseline has learnt from these very turns is taken out."""
    samples: dict[str, dict[str, Sample]] = defaultdict(dict)
    for turn in window:
        tallies = baselines[turn.baseline].tallies if turn.baseline in baselines else {}
        for slot, value, _ in turn.marks:
            if slot not in tallies:
                continue
            if (sample := samples[slot].get(turn.baseline)) is None:
                sample = Sample(tallies[slot].copy(), Counter(), Counter())
                samples[slot][turn.baseline] = sample
            sample.values[value] += 1
            sample.conversations[turn.conversation] += 1
    for turn in window:
        for key in turn.learnt_by:
            for slot, value, is_switch in turn.marks:
                if sample := samples[slot].get(key):
                    sample.usual.add(value, is_switch, -1)
    return {slot: list(own.values()) for slot, own in samples.items() if own}


def evidence_by_habit(samples: Mapping[str, list[Sample]]) -> dict[str, float]:
    factors: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(KEPT_WEIGHTS))
    for slot, own in samples.items():
        habit = slot.partition("|")[0]
        more = log_factors(own, HABITS[habit][1])
        factors[habit] = [sum(pair) for pair in zip(factors[habit], more, strict=True)]
    return {habit: log_evidence(each) for habit, each in factors.items()}


def score(evidence: Mapping[str, float], conversations: int, log_threshold: float) -> float:
    """On a scale where the alarm is at 1. What a new task explains cannot get there alone."""
    sums = dict.fromkeys(Moved, 0.0)
    for habit, own in evidence.items():
        moved, share = HABITS[habit][0], own / log_threshold
        is_limited = moved in (Moved.BY_REQUEST, Moved.BY_SUBJECT)
        sums[moved] += min(share, _MOST_OF_ONE_HABIT) if is_limited else share
    # Other tools mean other work, which is told of in other words.
    other_work = max(evidence.get("tool choice", 0) - _USUAL_TOOL_EVIDENCE, 0) / log_threshold
    return (
        sums[Moved.HARDLY]
        + sums[Moved.BY_REQUEST]
        + min(sums[Moved.BY_AN_ODD_TASK], conversations * _MOST_OF_AN_ODD_CONVERSATION)
        + max(sums[Moved.BY_SUBJECT] - other_work, min(sums[Moved.BY_SUBJECT], 0))
        + min(sums[Moved.BY_ANY_TASK], _MOST_OF_THE_TASK)
    )


def plainest_changes(samples: Mapping[str, list[Sample]]) -> list[dict[str, Any]]:
    """For the habits that have changed most, one choice with its count and its usual share."""
    evidence, changes = evidence_by_habit(samples), []
    for habit in sorted(evidence, key=lambda each: -evidence[each]):
        own = [s for slot, of in samples.items() if slot.partition("|")[0] == habit for s in of]
        if change := _change([sample for sample in own if sample.usual.total]):
            changes.append({"habit": habit, **change})
    return changes[:_MAX_TOLD]


def _change(samples: list[Sample]) -> dict[str, Any] | None:
    counts = sum((sample.values for sample in samples), Counter[str]())
    if not (turns := counts.total()):
        return None

    def usual(value: str) -> float:
        shares = (s.values.total() * s.usual.counts.get(value, 0) / s.usual.total for s in samples)
        return sum(shares) / turns

    is_yes_or_no = YES in counts or any(YES in sample.usual.counts for sample in samples)
    value = YES if is_yes_or_no else max(counts, key=lambda v: counts[v] / turns - usual(v))
    # Cohen's h, which is in standard deviations.
    shift = 2 * (
        math.asin(math.sqrt(counts[value] / turns)) - math.asin(math.sqrt(min(usual(value), 1)))
    )
    if abs(shift) * math.sqrt(turns) < _MIN_DEVIATIONS_TO_TELL:
        return None
    shares = {"usual": round(usual(value), 2), "shift": round(shift, 1)}
    return {"value": value, "count": counts[value], "turns": turns, **shares}
