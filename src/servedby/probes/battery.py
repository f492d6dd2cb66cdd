"""What every probe provides."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from servedby.core.errors import SetupError
from servedby.core.words import Kind
from servedby.dialects.base import Question
from servedby.stats.splits import Answers, Comparison, Counts


@dataclass(frozen=True, slots=True)
class Change:
    """How a window of rounds differs from the baseline, in the battery's own terms."""

    size: float
    description: str


@dataclass(frozen=True)
class Battery(ABC):
    name: ClassVar[str]
    kind: ClassVar[Kind]
    min_change: ClassVar[float]
    """Real endpoints wobble: a smaller change raises nothing, however certain it is."""
    min_critical_change: ClassVar[float]

    cells: Mapping[str, Question]
    every_s: float
    baseline_rounds: int

    @abstractmethod
    def categorise(self, cell: str, answer: str) -> str: ...

    @abstractmethod
    def measure(
        self, baseline: Mapping[str, Counts], window: Sequence[Answers], comparison: Comparison
    ) -> Change: ...

    def score(self, answers: Answers) -> float | None:
        """How good a round was, from 0 to 1, where answers can be good or bad."""
        return None

    def content(self) -> list[object]:
        """All that decides which answers to expect. Stored baselines are keyed by it."""
        return [
            [cell, q.system, q.prompt, q.max_tokens, q.temperature]
            for cell, q in sorted(self.cells.items())
        ]

    def version(self, sent_via: str) -> str:
        return hashlib.sha256(ascii([self.content(), sent_via]).encode()).hexdigest()[:12]


def check_ids(path: Path, key: str, ids: Iterable[str]) -> None:
    counts = Counter(ids)
    if not counts:
        raise SetupError(f"{path}: there are no prompts in it; add some")
    [(commonest, count)] = counts.most_common(1)
    if count > 1:
        raise SetupError(f"{path}: {key}: {commonest!r} is used {count} times; make each unique")
