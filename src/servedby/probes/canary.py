"""Canaries: questions with known answers, asked at temperature 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from servedby.config.documents import Section, read_document
from servedby.config.schema import CanaryProbe
from servedby.core.bundled import bundled
from servedby.core.words import Kind
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.battery import Assessment, Battery, Tallies, check_ids, plain_answer
from servedby.stats.splits import WINDOWS, Answers, Counts, compare_latest, tally
from servedby.text.answers import contains


class _Item(Section):
    id: str
    prompt: str = Field(min_length=1)
    keywords: tuple[Annotated[str, Field(min_length=1)], ...]
    max_tokens: PositiveInt = 256

    @model_validator(mode="after")
    def _is_scorable(self) -> Self:
        if not self.keywords:
            raise ValueError(f"{self.id} has no keywords; list what a right answer contains")
        return self


@dataclass(frozen=True)
class Canary(Battery):
    name = "canary"
    min_change = 0.04
    min_critical_change = 0.12
    identifies = True
    rounds_to_recover = 4

    keywords: Mapping[str, Sequence[str]]

    def categorise(self, cell: str, reading: Reading) -> str:
        answer = plain_answer(reading)
        return f"{fmean(contains(answer, keyword) for keyword in self.keywords[cell]):.2f}"

    def score(self, answers: Answers) -> float:
        return fmean(map(float, answers.values()))

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return _assess(baseline, rounds, WINDOWS)

    def assess_together(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return _assess(baseline, rounds, [len(rounds)])

    def content(self) -> list[object]:
        return [*super().content(), sorted(self.keywords.items())]


def _assess(baseline: Tallies, rounds: Sequence[Answers], windows: Sequence[int]) -> Assessment:
    comparison = compare_latest(baseline, rounds, windows)
    # Question by question, so that one lost to an API error moves neither side.
    recent = {c: n for c, n in tally(rounds[-comparison.rounds :]).items() if c in baseline}
    if not recent:
        return Assessment(0, log_e=0)
    before = fmean(_mean_score(baseline[cell]) for cell in recent)
    after = fmean(map(_mean_score, recent.values()))
    summary = f"Its canary score went from {before:.0%} to {after:.0%}"
    return Assessment(before - after, summary, Kind.CANARY_REGRESSION, comparison.log_e)


def _mean_score(counts: Counts) -> float:
    return fmean(list(map(float, counts)), weights=list(counts.values()))


def load_canary(settings: CanaryProbe) -> Canary:
    path = settings.suite or bundled("probes/canary.yaml")
    items = read_document(path, list[_Item], if_empty=[])
    check_ids(path, "id", (item.id for item in items))
    return Canary(
        cells={item.id: Question(item.prompt, None, item.max_tokens, 0.0) for item in items},
        baseline_rounds=settings.baseline_rounds,
        keywords={item.id: item.keywords for item in items},
    )
