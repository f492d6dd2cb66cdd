"""The probe that asks a bank's prompts, just as the bank has them, and names the model."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Same, TooLittle
from servedby.core.phrases import phrase
from servedby.core.words import Evidence
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.identity.claims import Claim
from servedby.probes.bank.knowledge import Knowledge
from servedby.probes.bank.naming import Namer
from servedby.probes.kinds.base import ProbeKind, Tallies, plain_answer, too_few_answers
from servedby.probes.kinds.facts import Facts, questions_of
from servedby.probes.kinds.numbers import REQUESTS, Numbers, as_category, number_question
from servedby.probes.kinds.words import Words, word_question
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.store.banks import Bank, BankPrompt
from servedby.store.rounds import REFERENCE_ANSWERS
from servedby.text.answers import first_word

WORD_CELLS = 20
WORD_PASSES = 2


@dataclass(frozen=True)
class BankProbe(ProbeKind):
    """Its cells are named `PASS/CELL`, where each pass is one answer."""

    name = "bank"
    proves = Evidence.REFERENCE
    has_own_reference = True
    rounds_to_recover = rounds_recalled = 1

    namer: Namer
    requested: str = ""

    def for_model(self, claim: Claim, banks: Callable[[], Iterable[Bank]]) -> "BankProbe | None":
        """Of several banks, one that lists the model if there is any, and of those the largest."""
        model = claim.model
        usable = (each for each in banks() if each.kind != "facts")
        ranked = sorted(usable, key=lambda b: (not Namer(b).listed_as(model), -len(b.models)))
        return _probe_of(ranked[0], model) if ranked and not claim.is_mapped else None

    @property
    def is_worth_scheduling(self) -> bool:
        return bool(self.namer.listed_as(self.requested))

    def content(self) -> list[object]:
        """Not its cells, which are drawn anew for each round: one round must confirm another."""
        return [self.namer.bank.name, self.namer.bank.kind]

    def categorise(self, cell: str, reading: Reading) -> str:
        answer = plain_answer(reading)
        if self.namer.bank.kind == "words":
            return first_word(answer)
        return as_category(answer, self.cells[cell].prompt)

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        result = self.namer.name(self.requested, passes_of(rounds[-1]))
        result = replace(result, figures={**result.figures, REFERENCE_ANSWERS: self._usual_words})
        if isinstance(result, Same) and not self.is_whole(rounds[-1]):
            return too_few_answers()
        # Whoever gives one answer to everything could be anyone.
        is_varied = len(set(rounds[-1].values())) > 1
        return (
            result
            if is_varied or not isinstance(result, Same)
            else TooLittle(phrase("audit.cannot_tell"))
        )

    @property
    def _usual_words(self) -> dict[str, dict[str, int]]:
        """The requested model's. Its lists of numbers are too long to keep with every round."""
        bank, listed = self.namer.bank, self.namer.listed_as(self.requested)
        own = bank.models[listed[0]] if listed and bank.kind == "words" else {}
        return {name: own[cell] for name in self.cells if (cell := name.partition("/")[2]) in own}


def build(settings: Probes, wording: Wording) -> BankProbe:
    """It has nothing to ask until it is given a model and a bank."""
    return BankProbe({}, 0, Namer(Bank("", "words", {})))


def passes_of(answers: Answers) -> list[Answers]:
    passes: dict[str, dict[str, str]] = {}
    for name, category in answers.items():
        number, _, cell = name.partition("/")
        passes.setdefault(number, {})[cell] = category
    return list(passes.values())


def question_of(bank: Bank, cell: str) -> Question:
    ask = word_question if bank.kind == "words" else number_question
    return ask(bank.prompts[cell].prompt, bank.prompts[cell].system)


def _probe_of(bank: Bank, requested: str) -> BankProbe:
    namer = Namer(bank)
    if bank.kind == "words":
        cells = [(n, cell) for n in range(WORD_PASSES) for cell in namer.telling_cells(WORD_CELLS)]
    else:
        # Prompts that this model was sampled on, since wording shifts a fingerprint.
        own = [cell for model in namer.listed_as(requested) for cell in bank.models[model]]
        choices = list(dict.fromkeys(own)) or list(bank.prompts)
        cells = list(enumerate((random.sample(choices, len(choices)) * REQUESTS)[:REQUESTS]))
    return BankProbe(
        {f"{n}/{cell}": question_of(bank, cell) for n, cell in cells}, 0, namer, requested
    )


def new_bank(name: str, kind: ProbeKind) -> Bank:
    prompts = {cell: BankPrompt(q.prompt, q.system) for cell, q in kind.cells.items()}
    return Bank(name, "words" if isinstance(kind, Words) else "numbers", prompts)


def enrolment_kind(bank: Bank) -> ProbeKind:
    """Asks a new model what the bank's others were asked."""
    if bank.kind == "facts":
        return Facts(questions_of(bank, bank.prompts), 0, Knowledge(bank), Claim(""))
    if bank.kind == "words":
        return Words({cell: question_of(bank, cell) for cell in bank.prompts}, 0)
    return Numbers({cell: question_of(bank, cell) for cell in list(bank.prompts)[:REQUESTS]}, 0)
