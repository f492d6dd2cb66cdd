"""A suite, as a probe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from servedby.config.probes import CanaryProbe, Rules
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.dialects.reading import Reading
from servedby.probes.canary import changes
from servedby.probes.canary.grading import grade
from servedby.probes.canary.scorers import Checks
from servedby.probes.canary.suite import Item, load_suite
from servedby.probes.kinds.base import Assessment, Battery, Tallies, whole_answer
from servedby.stats.splits import Answers
from servedby.upstream.caller import Caller
from servedby.upstream.configured import endpoint_route
from servedby.upstream.embeddings import Embedder, embedder_of
from servedby.upstream.routes import Route


@dataclass(frozen=True)
class Canary(Battery):
    """Any battery whose categories are scores."""

    name = "canary"
    min_change = changes.MIN_CHANGE
    min_critical_change = 0.12
    identifies = True
    rounds_to_recover = 4
    patience = 12
    windows = changes.WINDOWS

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

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return changes.assess(baseline, rounds, self.windows)

    def assess_together(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return changes.assess(baseline, rounds, [len(rounds)])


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
