"""The exact test of a suite's scores, with what moved and how small a drop it could have seen."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from servedby.probes.kinds.base import Tallies, commonest
from servedby.stats.splits import Answers, Counts, SplitTest, compare_latest, tally

MIN_CHANGE = 0.03
# A question or two that fail for good take weeks to tell from chance.
WINDOWS = (1, 2, 4, 8, 16, 32)
_SHARES_TOUCHED = (1.0, 0.3)
ROUNDS_TO_SEE = 3
WRONG = "0.00"
_MIN_MOVE = 0.45


@dataclass(frozen=True, slots=True)
class ScoreChange:
    test: SplitTest
    size: float
    before: float
    after: float
    worse: list[str]
    better: list[str]
    most_moved: str

    @property
    def direction(self) -> str:
        change = round(self.after - self.before, 2)
        return "worse" if change < 0 else "better" if change else "level"


def mean_score(counts: Counts) -> float:
    return fmean(list(map(float, counts)), weights=list(counts.values()))


def measure(
    baseline: Tallies, rounds: Sequence[Answers], windows: Sequence[int]
) -> ScoreChange | None:
    test = compare_latest(baseline, rounds, windows, _SHARES_TOUCHED)
    # Question by question, so that one lost to an API error moves neither side.
    scores = {
        cell: (mean_score(baseline[cell]), mean_score(counts))
        for cell, counts in sorted(tally(rounds[-test.rounds :]).items())
        if cell in baseline
    }
    if not scores:
        return None
    before, after = map(fmean, zip(*scores.values(), strict=True))
    moves = {cell: new - old for cell, (old, new) in scores.items()}
    # Gains do not cancel losses: another model is right and wrong on other questions.
    size = min(test.effect, fmean(map(abs, moves.values())))
    least = _MIN_MOVE * max(map(abs, moves.values()))
    worse = [cell for cell, move in moves.items() if move < -least]
    better = [cell for cell, move in moves.items() if move > least]
    # In the direction of the whole, and best one that the latest round shows.
    sign = 1 if after > before else -1
    most_moved = max(moves, key=lambda cell: (sign * moves[cell], cell in rounds[-1]))
    return ScoreChange(test, size, round(before, 4), round(after, 4), worse, better, most_moved)


def smallest_visible_drop(baseline: Tallies, log_threshold: float) -> float | None:
    """Within three rounds, if the surest questions fail and the rest stay. None if no drop is."""
    usual = {cell: commonest(counts) for cell, counts in baseline.items()}
    surest = sorted(usual, key=lambda cell: -mean_score(baseline[cell]))

    def is_seen(count: int) -> bool:
        dropped = usual | dict.fromkeys(surest[:count], WRONG)
        rounds = [usual] * WINDOWS[-1] + [dropped] * ROUNDS_TO_SEE
        change = measure(baseline, rounds, WINDOWS)
        return bool(change and change.test.log_e >= log_threshold and change.size >= MIN_CHANGE)

    count = bisect_left(range(len(surest) + 1), True, key=is_seen)
    if count > len(surest):
        return None
    return sum(mean_score(baseline[cell]) for cell in surest[:count]) / len(surest)
