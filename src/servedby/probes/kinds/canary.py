"""A suite, as a probe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from servedby.config.probes import CanaryProbe, Probes, Rules
from servedby.core.comparisons import Comparison, Different
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.core.phrases import phrase
from servedby.core.rounds import Round
from servedby.core.words import Evidence, Kind
from servedby.dialects.reading import Reading
from servedby.probes.canary import changes, figures
from servedby.probes.canary.grading import grade
from servedby.probes.canary.rules import apply_rules, broken_rules
from servedby.probes.canary.scorers import Checks
from servedby.probes.canary.suite import Item, load_suite
from servedby.probes.kinds.base import (
    Past,
    StatisticalKind,
    Tallies,
    too_few_answers,
    whole_answer,
)
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.upstream.caller import Caller
from servedby.upstream.configured import endpoint_route
from servedby.upstream.embeddings import Embedder, embedder_of
from servedby.upstream.routes import Route


@dataclass(frozen=True)
class Canary(StatisticalKind):
    """Any kind whose categories are scores."""

    name = "canary"
    min_change = changes.MIN_CHANGE
    min_large_change = 0.12
    # Two good models get the same questions right.
    proves = Evidence.PROBES
    needs_past = True
    rounds_recalled = changes.WINDOWS[-1]
    patience = 12

    suite_name: str
    dimensions: Mapping[str, str]
    rules: Rules
    embedder: Embedder

    @property
    def detector(self) -> str:
        """Suites may take turns on one target, and neither clears what the other found."""
        return f"{self.name}:{self.suite_name}"

    def score(self, answers: Answers) -> float:
        return fmean(map(float, answers.values()))

    def test(
        self,
        baseline: Tallies,
        rounds: Sequence[Answers],
        log_threshold: float,
        windows: Sequence[int],
    ) -> Comparison:
        if not (change := changes.measure(baseline, rounds, windows)):
            return too_few_answers()
        moves = {"direction": change.direction, "worse": change.worse, "better": change.better}
        same = phrase("canary.scores", before=change.before, after=change.after, **moves)
        different = Different(
            same.given(cell=change.most_moved, log10_e_value=change.test.log10_e),
            Kind.CANARY_REGRESSION if change.direction == "worse" else Kind.FINGERPRINT_CHANGED,
            rounds=change.test.rounds,
            figures=moves,
        )
        certainty = change.test.log_e / log_threshold
        return self.weigh(change.size, baseline, rounds, same, different, certainty)

    async def measure(
        self, round_: Round, readings: Sequence[Reading], past: Past, caller: Caller
    ) -> dict[str, Any]:
        counts = {"suite": self.suite_name, "errors": len(self.cells) - len(readings)}
        if round_.score is None:
            return counts
        likeness = await figures.compare_texts(round_, past.baseline, self.embedder, caller)
        return counts | figures.describe(round_, readings, self.dimensions) | likeness

    def illustrated(self, result: Comparison, round_: Round, past: Past) -> Comparison:
        if not isinstance(result, Different):
            return result
        example = figures.changed_answer(result.what.params["cell"], round_, past.baseline)
        return replace(result, what=result.what.given(example=example))

    def by_own_limits(
        self, round_: Round, past: Past, baseline: Tallies, log_threshold: float
    ) -> Comparison:
        results = apply_rules(self.rules, round_, past)
        visible = changes.smallest_visible_drop(baseline, log_threshold)
        measured = {"rules": results, "smallest_visible_drop": visible}
        return replace(broken_rules(self.rules, results), figures=measured)


@dataclass(frozen=True)
class Questions(Canary):
    items: Mapping[str, Item]
    judge: Route | None

    def categorise(self, cell: str, reading: Reading) -> str:
        # A refusal is an answer here, and a wrong one.
        return f"{self.items[cell].score(whole_answer(reading)):.2f}"

    async def examine(self, cell: str, reading: Reading, caller: Caller) -> str:
        item, category = self.items[cell], self.categorise(cell, reading)
        if not (item.grader_prompt and self.judge) or category == changes.WRONG:
            return category
        judge = caller.helper(self.judge)
        passed = await grade(judge, item.grader_prompt, item.prompt, whole_answer(reading))
        return category if passed else changes.WRONG

    def content(self) -> list[object]:
        scoring = {*Checks.model_fields, "grader_prompt"}
        checks = [
            item.model_dump(include=scoring, exclude_defaults=True)
            for _, item in sorted(self.items.items())
        ]
        return [*super().content(), checks, self.judge and self.judge.target.model]


def build(settings: Probes, wording: Wording) -> Questions:
    return load_canary(settings.canary, wording.hasher)


def load_canary(settings: CanaryProbe, hasher: Hasher) -> Questions:
    suite = load_suite(settings.suite, hasher)
    graded = [item.id for item in suite.items.values() if item.grader_prompt]
    if graded and not settings.judge:
        raise SetupError(
            f"{settings.suite}: {graded[0]} has a grader_prompt, which needs a judge. "
            "Give --judge-model, or set probes.canary.judge."
        )
    return Questions(
        {name: item.question for name, item in suite.items.items()},
        settings.baseline_rounds,
        suite.name,
        {name: item.dimension or "general" for name, item in suite.items.items()},
        settings.rules,
        embedder_of(settings.embeddings, hasher),
        suite.items,
        endpoint_route(settings.judge, hasher) if graded and settings.judge else None,
    )
