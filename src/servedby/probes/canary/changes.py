"""The exact test of a suite's scores, with what moved and how small a drop it could have seen."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean

from servedby.core.words import Kind
from servedby.probes.kinds.base import Assessment, Tallies, commonest
from servedby.stats.splits import Answers, Counts, compare_latest, tally

MIN_CHANGE = 0.03
# A question or two that fail for good take weeks to tell from chance.
WINDOWS = (1, 2, 4, 8, 16, 32)
_SHARES_TOUCHED = (1.0, 0.3)
ROUNDS_TO_SEE = 3
WRONG = "0.00"
_MIN_MOVE = 0.45
_MOVED_NAMED = 5


def mean_score(counts: Counts) -> float:
    return fmean(list(map(float, counts)), weights=list(counts.values()))


def assess(baseline: Tallies, rounds: Sequence[Answers], windows: Sequence[int]) -> Assessment:
    comparison = compare_latest(baseline, rounds, windows, _SHARES_TOUCHED)
    # Question by question, so that one lost to an API error moves neither side.
    scores = {
        cell: (mean_score(baseline[cell]), mean_score(counts))
        for cell, counts in sorted(tally(rounds[-comparison.rounds :]).items())
        if cell in baseline
    }
    if not scores:
        return Assessment(0, log_e=0)
    before, after = map(fmean, zip(*scores.values(), strict=True))
    moves = {cell: new - old for cell, (old, new) in scores.items()}
    # Gains do not cancel losses: another model is right and wrong on other questions.
    size = min(comparison.effect, fmean(map(abs, moves.values())))
    least = _MIN_MOVE * max(map(abs, moves.values()))
    worse = [cell for cell, move in moves.items() if move < -least]
    better = [cell for cell, move in moves.items() if move > least]
    change = round(after - before, 2)
    direction = "worse" if change < 0 else "better" if change else "level"
    summary = (
        f"Its canary score went from {before:.0%} to {after:.0%}"
        f"{_named('worse', worse)}{_named('better', better)}"
    )
    return Assessment(
        size,
        summary,
        Kind.CANARY_REGRESSION if change < 0 else Kind.FINGERPRINT_CHANGED,
        comparison.log_e,
        {"direction": direction, "worse": worse, "better": better},
    )


def _named(direction: str, cells: list[str]) -> str:
    more = f" and {len(cells) - _MOVED_NAMED} more" * (len(cells) > _MOVED_NAMED)
    return f"; {direction} on {', '.join(cells[:_MOVED_NAMED])}{more}" if cells else ""


def smallest_visible_drop(baseline: Tallies, log_threshold: float) -> float | None:
    """Within three rounds, if the surest questions fail and the rest stay. None if no drop is."""
    usual = {cell: commonest(counts) for cell, counts in baseline.items()}
    surest = sorted(usual, key=lambda cell: -mean_score(baseline[cell]))

    def is_seen(count: int) -> bool:
        dropped = usual | dict.fromkeys(surest[:count], WRONG)
        rounds = [usual] * WINDOWS[-1] + [dropped] * ROUNDS_TO_SEE
        assessment = assess(baseline, rounds, WINDOWS)
        return (assessment.log_e or 0) >= log_threshold and assessment.size >= MIN_CHANGE

    count = bisect_left(range(len(surest) + 1), True, key=is_seen)
    if count > len(surest):
        return None
    return sum(mean_score(baseline[cell]) for cell in surest[:count]) / len(surest)
