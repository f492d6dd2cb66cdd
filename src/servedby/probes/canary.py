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
from servedby.dialects.base import Question
from servedby.probes.battery import Battery, Change, check_ids
from servedby.stats.splits import Answers, Comparison, Counts, tally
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
    kind = Kind.CANARY_REGRESSION
    min_change = 0.04
    min_critical_change = 0.12

    keywords: Mapping[str, Sequence[str]]

    def categorise(self, cell: str, answer: str) -> str:
        found = fmean(contains(answer, keyword) for keyword in self.keywords[cell])
        return f"{found:.2f}"

    def score(self, answers: Answers) -> float:
        return fmean(map(float, answers.values()))

    def measure(
        self, baseline: Mapping[str, Counts], window: Sequence[Answers], comparison: Comparison
    ) -> Change:
        # Question by question, so that one lost to an API error moves neither side.
        recent = {cell: counts for cell, counts in tally(window).items() if cell in baseline}
        if not recent:
            return Change(0.0, "No question is in both the baseline and the latest rounds")
        before = fmean(_mean_score(baseline[cell]) for cell in recent)
        after = fmean(map(_mean_score, recent.values()))
        return Change(before - after, f"Its canary score fell from {before:.0%} to {after:.0%}")

    def content(self) -> list[object]:
        return [*super().content(), sorted(self.keywords.items())]


def _mean_score(counts: Counts) -> float:
    return fmean(list(map(float, counts)), weights=list(counts.values()))


def load_canary(settings: CanaryProbe) -> Canary:
    path = settings.suite or bundled("probes/canary.yaml")
    items = read_document(path, list[_Item], if_empty=[])
    check_ids(path, "id", (item.id for item in items))
    return Canary(
        cells={item.id: Question(item.prompt, None, item.max_tokens, 0.0) for item in items},
        every_s=settings.every_s,
        baseline_rounds=settings.baseline_rounds,
        keywords={item.id: item.keywords for item in items},
    )
