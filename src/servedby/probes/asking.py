"""Asks one round. An API error is never a wrong answer: that cell is simply missing."""

import random
from dataclasses import dataclass, field

from servedby.core.words import Outcome
from servedby.dialects.reading import Reading
from servedby.probes.battery import Battery
from servedby.store.rounds import Turn
from servedby.text.answers import without_thinking
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller
from servedby.upstream.quirks import is_lost_to_reasoning

_MAX_FAILURES_RUNNING = 3
_HOPELESS_STATUSES = (401, 402, 403, 404, 429)
_MAX_STORED_ANSWER_CHARS = 2000


@dataclass(slots=True)
class Asked:
    turns: list[Turn] = field(default_factory=list)
    answered: list[Reading] = field(default_factory=list)
    problem: str | None = None
    out_of_budget: bool = False


async def ask_round(battery: Battery, caller: Caller, rng: random.Random) -> Asked:
    asked, failures_running = Asked(), 0
    for cell in rng.sample(list(battery.cells), len(battery.cells)):
        question = battery.cells[cell]
        try:
            reading = await caller.ask(question)
        except BudgetSpentError as limit:
            asked.problem, asked.out_of_budget = f"{limit} is spent for today", True
            break
        if problem := _problem(reading):
            asked.problem, failures_running = problem, failures_running + 1
            hopeless = reading.exchange.status in _HOPELESS_STATUSES
            if hopeless or failures_running >= _MAX_FAILURES_RUNNING:
                break
            continue
        failures_running = 0
        answer = _storable(reading)
        category = battery.categorise(cell, answer)
        asked.turns.append(Turn(cell, question.prompt, answer[:_MAX_STORED_ANSWER_CHARS], category))
        asked.answered.append(reading)
    return asked


def _storable(reading: Reading) -> str:
    answer = reading.credential.removed_from(without_thinking(reading.reply.text))
    return answer.encode(errors="replace").decode()


def _problem(reading: Reading) -> str | None:
    exchange = reading.exchange
    if exchange.outcome is not Outcome.OK:
        status = f"HTTP {exchange.status}" if exchange.status else "no response"
        return f"{status} ({exchange.error})"
    if is_lost_to_reasoning(reading):
        return "reasoning used up the token limit"
    if exchange.streamed and not reading.reply.ended:
        return "the stream ended early"
    if exchange.refusal or not without_thinking(reading.reply.text):
        return "the answer was empty or refused"
    return None
