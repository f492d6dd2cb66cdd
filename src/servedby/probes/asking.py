"""Asks one round. An API error is never a wrong answer: that cell is simply missing."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from servedby.core.phrases import Phrase
from servedby.core.rounds import ProbeTurn, Round
from servedby.core.words import Outcome, ProbeOutcome
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Answered, ProbeKind
from servedby.upstream.answers import text_of
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller

LANES = 4
"""How many calls a command has under way at once."""
_MAX_TIMEOUTS_RUNNING = 3
_HOPELESS_STATUSES = (401, 402, 403, 404, 429)
_MAX_STORED_CHARS = 2000


@dataclass(slots=True)
class Asked:
    cells: int
    turns: list[ProbeTurn] = field(default_factory=list)
    answered: list[Reading] = field(default_factory=list)
    usable: list[Reading] = field(default_factory=list)
    problem: Phrase | None = None
    out_of_budget: bool = False
    is_unreachable: bool = False

    @property
    def answers(self) -> dict[str, str]:
        return {turn.cell: turn.category for turn in self.turns}

    @property
    def is_valid(self) -> bool:
        return bool(self.turns) and len(self.turns) * 2 >= self.cells

    def as_round(self, kind: ProbeKind, target_id: int, sent_via: str, time: float) -> Round:
        """Not yet judged."""
        return Round(
            target_id=target_id,
            probe=kind.name,
            version=kind.version(sent_via),
            time=time,
            outcome=ProbeOutcome.LEARNING if self.is_valid else ProbeOutcome.INVALID,
            transcript=tuple(self.turns),
            problem=self.problem,
            score=kind.score(self.answers) if self.is_valid else None,
        )


async def ask_round(
    kind: ProbeKind, caller: Caller, *, lanes: int = 1, on_call: Callable[[], None] = lambda: None
) -> Asked:
    """`lanes` is how many calls may be under way at once."""
    questions = kind.cells_for(caller.route)
    waiting = random.sample(list(questions), len(questions))
    asked, failures_running = Asked(len(questions)), 0

    async def ask_next() -> None:
        nonlocal failures_running
        cell = waiting.pop()
        try:
            answered = await kind.ask(cell, caller)
        except BudgetSpentError as limit:
            asked.problem, asked.out_of_budget = limit.what, True
            waiting.clear()
            return
        on_call()
        _note(asked, cell, questions[cell].prompt, answered)
        exchange = answered.reading.exchange if answered.reading else None
        status, error = (exchange.status, exchange.error) if exchange else (None, "timeout")
        weight = kind.patience // _MAX_TIMEOUTS_RUNNING if error == "timeout" else 1
        failures_running = failures_running + weight if answered.category is None else 0
        if status in _HOPELESS_STATUSES or failures_running >= kind.patience:
            asked.is_unreachable = not asked.answered and status != 400
            waiting.clear()

    async def lane() -> None:
        while waiting:
            await ask_next()

    if waiting:
        await ask_next()  # Alone, so that the others start with the model's quirks known.
    await asyncio.gather(*(lane() for _ in range(lanes)))
    return asked


def _note(asked: Asked, cell: str, prompt: str, answered: Answered) -> None:
    reading, asked.problem = answered.reading, answered.problem or asked.problem
    if reading and reading.exchange.outcome is Outcome.OK:
        asked.answered.append(reading)
    if reading and answered.category is not None:
        text = (answered.remark or text_of(reading))[:_MAX_STORED_CHARS]
        asked.usable.append(reading)
        asked.turns.append(ProbeTurn(cell, prompt[:_MAX_STORED_CHARS], text, answered.category))
