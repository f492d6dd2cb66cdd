"""Asks one round. An API error is never a wrong answer: that cell is simply missing."""

import asyncio
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from servedby.core.phrases import Phrase
from servedby.core.rounds import ProbeTurn, Round
from servedby.core.words import Outcome, ProbeOutcome
from servedby.dialects.quirks import Manner
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Answered, ProbeKind
from servedby.upstream.answers import is_key_rejected, text_of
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
    failed: list[Reading] = field(default_factory=list)
    usable: list[Reading] = field(default_factory=list)
    problem: Phrase | None = None
    out_of_budget: bool = False
    is_unreachable: bool = False
    is_key_rejected: bool = False
    manner: Manner = field(default_factory=Manner)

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
    kind: ProbeKind,
    caller: Caller,
    *,
    lanes: int = 1,
    on_call: Callable[[], None] = lambda: None,
    only: Collection[str] = (),
) -> Asked:
    """`lanes` is how many calls may be under way at once. `only` makes it a part of a round."""
    questions = {c: q for c, q in kind.cells_for(caller.route).items() if not only or c in only}
    asking = _Asking(kind, caller, on_call, asked := Asked(len(questions)))
    await asking.ask(random.sample(list(questions), len(questions)), lanes)
    while not asking.has_given_up and (more := kind.further(asking.answers, questions)):
        questions |= more
        asking.kind = replace(kind, cells=questions)
        await asking.ask(list(more)[::-1], lanes)
    if not asked.out_of_budget:  # What was learnt on the way must hold for the whole round.
        await asking.ask(asking.asked_otherwise(), lanes)
    for cell in asking.asked_otherwise():
        del asking.by_cell[cell]

    asked.manner = kind.manner(caller.habits.quirks)
    for cell, answered in asking.by_cell.items():
        if answered.category is not None:
            readings = [answered.reading] if answered.reading else []  # A model list has none.
            texts = (questions[cell].prompt, answered.remark or "".join(map(text_of, readings)))
            prompt, answer = (each[:_MAX_STORED_CHARS] for each in texts)
            asked.usable += readings
            request_id = readings[0].exchange.request_id if readings else None
            asked.turns.append(ProbeTurn(cell, prompt, answer, answered.category, request_id))
    if asked.turns and all(each.temperature for each in questions.values()):
        draws = {turn.cell: turn.answer for turn in asked.turns}
        caller.habits.end_round(kind.name, None if only else draws)
    return asked


@dataclass(slots=True)
class _Asking:
    kind: ProbeKind
    caller: Caller
    on_call: Callable[[], None]
    asked: Asked
    by_cell: dict[str, Answered] = field(default_factory=dict)
    has_given_up: bool = False
    _failures_running: int = 0

    @property
    def answers(self) -> dict[str, str]:
        return {cell: each.category for cell, each in self.by_cell.items() if each.category}

    async def ask(self, waiting: list[str], lanes: int) -> None:
        async def lane() -> None:
            while waiting:
                await self._ask_next(waiting)

        if waiting:  # Alone, so that the others start with the model's quirks known.
            await self._ask_next(waiting)
        await asyncio.gather(*(lane() for _ in range(lanes)))

    def asked_otherwise(self) -> list[str]:
        """The cells that were answered in another manner than the latest."""
        latest = self.kind.manner(self.caller.habits.quirks)
        return [
            cell
            for cell, each in self.by_cell.items()
            if each.reading and each.reading.exchange.outcome is Outcome.OK
            if self.kind.manner(each.reading.quirks) != latest
        ]

    async def _ask_next(self, waiting: list[str]) -> None:
        asked, patience, cell = self.asked, self.kind.patience, waiting.pop()
        try:
            answered = self.by_cell[cell] = await self.kind.ask(cell, self.caller)
        except BudgetSpentError as limit:
            asked.problem, asked.out_of_budget = limit.what, True
            self.has_given_up = True
            waiting.clear()
            return
        self.on_call()
        asked.problem = answered.problem or asked.problem
        status, error = None, "timeout"
        if reading := answered.reading:
            status, error = reading.exchange.status, reading.exchange.error or ""
            asked.is_key_rejected |= is_key_rejected(reading)
            is_answer = reading.exchange.outcome is Outcome.OK
            (asked.answered if is_answer else asked.failed).append(reading)
        weight = patience // _MAX_TIMEOUTS_RUNNING if error == "timeout" else 1
        self._failures_running = self._failures_running + weight if answered.category is None else 0
        # A router says 404 when none of a model's providers takes pictures.
        is_of_the_way = not (self.kind.cells[cell].picture and answered.category)
        is_hopeless = (is_of_the_way and status in _HOPELESS_STATUSES) or asked.is_key_rejected
        if is_hopeless or self._failures_running >= patience:
            asked.is_unreachable = not asked.answered and (is_hopeless or status != 400)
            self.has_given_up = True
            waiting.clear()
