"""Compares a candidate's attempts with a baseline's, and says whether the gate opens. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import Literal

from servedby.gate.running import Run
from servedby.stats.intervals import wilson_interval
from servedby.stats.resampling import Figure, bootstrap_interval, may_be_noise
from servedby.tasks.files import Task
from servedby.tasks.loop import Attempt


@dataclass(frozen=True, slots=True)
class Criteria:
    max_failed: int = 0
    same_order: bool = True
    max_cost_ratio: float | None = 1.5


@dataclass(frozen=True, slots=True)
class TaskResult:
    id: str
    passed: bool | None
    """None if the API, or an interruption, prevented a conclusion."""
    reasons: list[str]
    tool_calls: list[str]
    passes: int
    attempts: int
    baseline_passed: bool | None
    baseline_tool_calls: list[str] | None
    same_order: bool | None
    """None unless the baseline passed every time, and always in one order."""


@dataclass(frozen=True, slots=True)
class Measure:
    candidate: float | None
    baseline: float | None = None
    candidate_interval: tuple[float, float] | None = None
    baseline_interval: tuple[float, float] | None = None
    may_be_noise: bool | None = None


@dataclass(slots=True)
class GateRuling:
    tasks: list[TaskResult]
    measures: dict[str, Measure]
    failures: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        return "fail" if self.failures else "inconclusive" if self.obstacles else "pass"


def _pass_rate(attempts: Sequence[Attempt]) -> float | None:
    judged = [each.passed for each in attempts if each.passed is not None]
    return sum(judged) / len(judged) if judged else None


def _cost(attempts: Sequence[Attempt]) -> float | None:
    costs = [each.cost_usd for each in attempts]
    return None if None in costs else sum(filter(None, costs))


def _cost_per_success(attempts: Sequence[Attempt]) -> float | None:
    cost, successes = _cost(attempts), sum(bool(each.passed) for each in attempts)
    return cost / successes if successes and cost is not None else None


def _latency_s(attempts: Sequence[Attempt]) -> float | None:
    finished = [each.latency_s for each in attempts if not each.problem]
    return median(finished) if finished else None


_NOISY: dict[str, Figure[Attempt]] = {
    "pass_rate": _pass_rate,
    "cost_per_success": _cost_per_success,
    "latency_s": _latency_s,
}
_TOTALS: dict[str, Figure[Attempt]] = {
    "unsafe_calls": lambda attempts: sum(each.unsafe_calls for each in attempts),
    "cost_usd": _cost,
    "tokens": lambda attempts: sum(each.tokens for each in attempts),
    "retries": lambda attempts: sum(each.retries for each in attempts),
    "rate_limited_s": lambda attempts: sum(each.rate_limited_s for each in attempts),
}


def rule(
    tasks: Sequence[Task],
    repeat: int,
    candidate: Run,
    baseline: Run | None,
    rules: Criteria,
    *,
    is_whole: bool = True,
) -> GateRuling:
    pairs = [(candidate.of(task), baseline.of(task) if baseline else []) for task in tasks]
    results = [_result(task.id, *pair, repeat) for task, pair in zip(tasks, pairs, strict=True)]
    ruling = GateRuling(results, {name: _measure(name, pairs) for name in _NOISY | _TOTALS})

    failed = [each.id for each in results if each.passed is False]
    open_ = [each.id for each in results if each.passed is None]
    if failed:
        is_over = len(failed) > rules.max_failed
        (ruling.failures if is_over else ruling.notes).append(f"Failed: {', '.join(failed)}.")
    if _cost(candidate.attempts) is None:
        ruling.notes.append("Its price is unknown, so no limit in dollars holds. See `prices`.")
    if not is_whole:
        ruling.obstacles.append("The run was interrupted.")
    if open_:
        ruling.obstacles.append(f"No conclusion on: {', '.join(open_)}.")
    if reordered := [each.id for each in results if each.same_order is False]:
        (ruling.failures if rules.same_order else ruling.notes).append(
            f"Tool order departs from the baseline's in: {', '.join(reordered)}."
        )
    if baseline:
        _check_baseline(
            ruling, baseline, [r.id for r, (_, b) in zip(results, pairs, strict=True) if not b]
        )
        _check_cost(ruling, [pair for pair in pairs if all(pair)], rules.max_cost_ratio)
    return ruling


def _check_baseline(ruling: GateRuling, baseline: Run, missing: list[str]) -> None:
    if problem := next((each.problem for each in baseline.attempts if each.passed is None), None):
        ruling.obstacles.append(f"The baseline came to no conclusion: {problem}.")
    if missing:
        ruling.notes.append(f"The baseline has no result for: {', '.join(missing)}.")


def _check_cost(
    ruling: GateRuling, pairs: list[tuple[list[Attempt], list[Attempt]]], limit: float | None
) -> None:
    """On the tasks that both ran. Spend that the API wasted would skew it."""
    if not limit or ruling.obstacles:
        return
    ours, theirs = (_cost_per_success([a for pair in pairs for a in pair[i]]) for i in (0, 1))
    if ours is None or theirs is None:
        ruling.notes.append("Costs are not compared: a price is unknown, or a model never passed.")
    elif ours > limit * theirs:
        ratio = f"{ours / theirs:.2f} times" if theirs else "more than"
        ruling.failures.append(f"A success costs {ratio} the baseline's; the limit is {limit:g}.")


def _passed(attempts: Sequence[Attempt], needed: int) -> bool | None:
    outcomes = {each.passed for each in attempts}
    return (
        False if False in outcomes else None if None in outcomes or len(attempts) < needed else True
    )


def _result(name: str, ours: list[Attempt], theirs: list[Attempt], repeat: int) -> TaskResult:
    telling = min(ours, key=lambda each: (not each.reasons, not each.problem), default=None)
    reasons = [reason for each in ours for reason in filter(None, (*each.reasons, each.problem))]
    finished = [each for each in ours if not each.problem]
    is_consistent = _passed(theirs, 1) and all(_same_order(theirs[0], each) for each in theirs)
    departing = [each for each in finished if is_consistent and not _same_order(theirs[0], each)]
    if departing and not reasons:
        telling = departing[0]
    return TaskResult(
        name,
        _passed(ours, repeat),
        list(dict.fromkeys(reasons + ["not run"] * (len(ours) < repeat))),
        telling.tool_calls if telling else [],
        sum(bool(each.passed) for each in ours),
        len(ours),
        _passed(theirs, 1),
        theirs[0].tool_calls if theirs else None,
        not departing if is_consistent and finished else None,
    )


def _same_order(one: Attempt, other: Attempt) -> bool:
    """A tool called again at once counts once, and calls made together have no order."""

    def order(attempt: Attempt, guide: list[str]) -> list[str]:
        names = (name for step in attempt.steps for name in sorted(step, key=guide.index))
        return [name for name, _ in groupby(names)]

    guides = (one.tool_calls + other.tool_calls, other.tool_calls + one.tool_calls)
    return any(order(one, guide) == order(other, guide) for guide in guides)


def _measure(name: str, pairs: list[tuple[list[Attempt], list[Attempt]]]) -> Measure:
    figure = (_NOISY | _TOTALS)[name]
    sides = [[pair[side] for pair in pairs if pair[side]] for side in (0, 1)]
    values = [
        figure([each for group in side for each in group]) if side else None for side in sides
    ]
    if name not in _NOISY or all(len(group) < 2 for group in sides[0]):
        return Measure(values[0], values[1])

    def interval(side: list[list[Attempt]], value: float | None) -> tuple[float, float] | None:
        if value is None:
            return None
        if name == "pass_rate":
            return wilson_interval(value, sum(a.passed is not None for g in side for a in g))
        return bootstrap_interval(side, figure) if any(len(group) > 1 for group in side) else None

    differs = None not in values and values[0] != values[1]
    noise = may_be_noise([pair for pair in pairs if all(pair)], figure) if differs else None
    ours, theirs = map(interval, sides, values)
    return Measure(values[0], values[1], ours, theirs, noise)
