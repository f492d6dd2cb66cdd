"""What every probe provides."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from servedby.core.words import Kind, Outcome
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.stats.splits import WINDOWS, Answers, Counts
from servedby.text.refusals import is_refusal
from servedby.upstream.answers import failure_of, text_of
from servedby.upstream.caller import Caller
from servedby.upstream.quirks import is_lost_to_reasoning
from servedby.upstream.routes import Route

type Tallies = Mapping[str, Counts]
"""A baseline: for each cell, how often each category came."""


class UnusableError(Exception):
    """An answer says nothing about the model. The message says why."""


@dataclass(frozen=True, slots=True)
class Assessment:
    size: float
    """In the battery's own unit, to be held against its `min_change`."""
    summary: str = ""
    kind: Kind = Kind.FINGERPRINT_CHANGED
    log_e: float | None = None
    """None where a test rests on a margin beyond all noise, and not on chance."""
    evidence: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Answered:
    reading: Reading | None
    category: str | None = None
    """None if the answer is unusable; `problem` then says why."""
    problem: str | None = None
    remark: str = ""
    """Stored in place of the answer."""


@dataclass(frozen=True)
class Battery(ABC):
    name: ClassVar[str]
    min_change: ClassVar[float] = 1.0
    """Real endpoints wobble: a smaller change raises nothing, however certain it is."""
    min_critical_change: ClassVar[float] = 1.0
    usable_after_rounds: ClassVar[int | None] = None
    """From when a baseline that is not yet full can be tested against."""
    identifies: ClassVar[bool] = False
    """Passing it says that the model is the same, and not just that something works."""
    rounds_to_recover: ClassVar[int] = 3
    windows: ClassVar[tuple[int, ...]] = WINDOWS
    """How many of the latest rounds a test may look at."""
    patience: ClassVar[int] = 3
    """How many failed calls running end a round."""

    cells: Mapping[str, Question]
    baseline_rounds: int

    @property
    def detector(self) -> str:
        return self.name

    def cells_for(self, route: Route) -> Mapping[str, Question]:
        return self.cells

    async def ask(self, cell: str, caller: Caller) -> Answered:
        reading = await caller.ask(self.cells[cell])
        if reading.exchange.outcome is not Outcome.OK:
            return Answered(reading, problem=failure_of(reading))
        try:
            return Answered(reading, await self.examine(cell, reading, caller))
        except UnusableError as reason:
            return Answered(reading, problem=str(reason))

    def categorise(self, cell: str, reading: Reading) -> str:
        """Reduce a successful exchange to what is compared. Raises UnusableError."""
        return plain_answer(reading)

    async def examine(self, cell: str, reading: Reading, caller: Caller) -> str:
        """The same, for a battery that needs calls of its own to do so."""
        return self.categorise(cell, reading)

    @abstractmethod
    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        """How the latest of these rounds differ from the baseline."""

    def assess_together(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        """The same, with all of these rounds counting."""
        return max((self.assess(baseline, [each]) for each in rounds), key=lambda a: a.size)

    def assess_alone(self, answers: Answers) -> Assessment:
        """What is wrong with a round, when there is nothing to compare it with."""
        return self.assess({}, [answers])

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


def whole_answer(reading: Reading) -> str:
    assert reading.exchange.outcome is Outcome.OK
    if is_lost_to_reasoning(reading):
        raise UnusableError("reasoning used up the token limit")
    if reading.exchange.streamed and not reading.reply.ended:
        raise UnusableError("the stream ended early")
    return text_of(reading)


def plain_answer(reading: Reading) -> str:
    answer = whole_answer(reading)
    if reading.exchange.tool_calls:
        raise UnusableError("the model called a tool")
    if reading.exchange.refusal or is_refusal(answer):
        raise UnusableError("the model refused")
    if not answer:
        raise UnusableError("the answer was empty")
    return answer


def commonest(counts: Counts) -> str:
    return max(counts, key=counts.__getitem__)
