"""Cross-validates a bank: each model's held-out answers are named by the rest of the bank."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from servedby.core.comparisons import Comparison, Different
from servedby.probes.bank.naming import Namer
from servedby.probes.kinds.bank import WORD_CELLS, WORD_PASSES
from servedby.probes.kinds.numbers import REQUESTS
from servedby.stats.splits import Answers
from servedby.store.banks import Bank, ModelCounts

_MIN_LISTS_LEFT = 2


@dataclass(frozen=True, slots=True)
class Trial:
    model: str
    named: str
    result: Comparison
    """What a user who had asked for this very model would be told."""

    @property
    def is_accused(self) -> bool:
        return isinstance(self.result, Different) and self.result.named_model is not None


def cross_validate(bank: Bank, repeats: int, rng: random.Random) -> Iterator[Trial]:
    for _ in range(repeats):
        namer, held_out = split(bank, rng)
        for model, answers in held_out.items():
            result = namer.name(model, answers)
            yield Trial(model, next(iter(result.figures["probabilities"])), result)


def split(bank: Bank, rng: random.Random) -> tuple[Namer, dict[str, list[Answers]]]:
    """Take from each model as many answers as a probe gets, if it has enough."""
    take = _take_words if bank.kind == "words" else _take_lists
    parts = {model: take(counts, rng) for model, counts in bank.models.items()}
    namer = Namer(Bank(bank.name, bank.kind, bank.prompts, {m: p[0] for m, p in parts.items()}))
    cells = set(namer.telling_cells(WORD_CELLS) if bank.kind == "words" else bank.prompts)
    held_out: dict[str, list[Answers]] = {
        model: [{cell: answer for cell, answer in each.items() if cell in cells} for each in taken]
        for model, (_, taken) in parts.items()
        if any(taken)
    }
    return namer, held_out


def _take_words(
    counts: ModelCounts, rng: random.Random
) -> tuple[ModelCounts, list[dict[str, str]]]:
    rest: ModelCounts = {}
    taken: list[dict[str, str]] = [{} for _ in range(WORD_PASSES)]
    for cell, words in counts.items():
        deck = list(Counter(words).elements())
        rng.shuffle(deck)
        if len(deck) > WORD_PASSES:
            for answers in taken:
                answers[cell] = deck.pop()
        rest[cell] = dict(Counter(deck))
    return rest, taken


def _take_lists(
    counts: ModelCounts, rng: random.Random
) -> tuple[ModelCounts, list[dict[str, str]]]:
    deck = [(cell, numbers) for cell, lists in counts.items() for numbers in lists]
    rng.shuffle(deck)
    count = max(min(REQUESTS, len(deck) - _MIN_LISTS_LEFT), 0)
    rest: ModelCounts = {}
    for cell, numbers in deck[count:]:
        rest.setdefault(cell, {})[numbers] = 1
    return rest, [{cell: numbers} for cell, numbers in deck[:count]]
