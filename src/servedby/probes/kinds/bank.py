"""The probe that asks a bank's prompts, just as the bank has them, and names the model."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.words import Evidence, Kind, ProbeOutcome, Severity
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.bank.naming import Namer, Naming
from servedby.probes.history import Filed
from servedby.probes.kinds.base import Assessment, Battery, Tallies, plain_answer
from servedby.probes.kinds.numbers import REQUESTS, Numbers, as_category, number_question
from servedby.probes.kinds.words import Words, word_question
from servedby.stats.splits import Answers
from servedby.store import Connection, rounds
from servedby.store.banks import Bank, BankPrompt
from servedby.store.rounds import Round
from servedby.text.answers import first_word

WORD_CELLS = 20
WORD_PASSES = 2
_ROUNDS_RECALLED = 5


@dataclass(frozen=True)
class BankProbe(Battery):
    """Its cells are named `PASS/CELL`, where each pass is one answer."""

    name = "bank"
    identifies = True

    namer: Namer

    def content(self) -> list[object]:
        """Not its cells, which are drawn anew for each round: one round must confirm another."""
        return [self.namer.bank.name, self.namer.bank.kind]

    def categorise(self, cell: str, reading: Reading) -> str:
        answer = plain_answer(reading)
        if self.namer.bank.kind == "words":
            return first_word(answer)
        return as_category(answer, self.cells[cell].prompt)

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return Assessment(0)  # It has no baseline: see `naming`.

    def naming(self, requested: str, answers: Answers) -> Naming:
        return self.namer.name(requested, passes_of(answers))


def passes_of(answers: Answers) -> list[Answers]:
    passes: dict[str, dict[str, str]] = {}
    for name, category in answers.items():
        number, _, cell = name.partition("/")
        passes.setdefault(number, {})[cell] = category
    return list(passes.values())


def question_of(bank: Bank, cell: str) -> Question:
    ask = word_question if bank.kind == "words" else number_question
    return ask(bank.prompts[cell].prompt, bank.prompts[cell].system)


def bank_probe(bank: Bank, requested: str) -> BankProbe:
    namer = Namer(bank)
    if bank.kind == "words":
        cells = [(n, cell) for n in range(WORD_PASSES) for cell in namer.telling_cells(WORD_CELLS)]
    else:
        # Prompts that this model was sampled on, since wording shifts a fingerprint.
        own = [cell for model in namer.listed_as(requested) for cell in bank.models[model]]
        choices = list(dict.fromkeys(own)) or list(bank.prompts)
        cells = list(enumerate((random.sample(choices, len(choices)) * REQUESTS)[:REQUESTS]))
    return BankProbe({f"{n}/{cell}": question_of(bank, cell) for n, cell in cells}, 0, namer)


def new_bank(name: str, battery: Battery) -> Bank:
    prompts = {cell: BankPrompt(q.prompt, q.system) for cell, q in battery.cells.items()}
    return Bank(name, "words" if isinstance(battery, Words) else "numbers", prompts)


def enrolment_battery(bank: Bank) -> Battery:
    """Asks a new model what the bank's others were asked."""
    if bank.kind == "words":
        return Words({cell: question_of(bank, cell) for cell in bank.prompts}, 0)
    return Numbers({cell: question_of(bank, cell) for cell in list(bank.prompts)[:REQUESTS]}, 0)


def best_bank(banks: Iterable[Bank], requested: str) -> Bank | None:
    """One that lists the model if there is any, and of those the largest."""
    return max(
        banks,
        key=lambda bank: (bool(Namer(bank).listed_as(requested)), len(bank.models)),
        default=None,
    )


def finding_of_naming(detector: str, naming: Naming, severity: Severity) -> Finding | None:
    """A mere lean elsewhere accuses nobody. It shows in the verdict until the next probe."""
    if not naming.outcome.names_another and not (
        naming.fits_none and naming.outcome is ProbeOutcome.SUSPICIOUS
    ):
        return None
    return Finding(
        detector=detector,
        kind=Kind.FINGERPRINT_CHANGED,
        severity=Severity.WARNING if naming.outcome is ProbeOutcome.UPGRADED else severity,
        summary=f"{naming.summary}.",
        evidence={
            "verdict": naming.outcome,
            "probabilities": naming.probabilities,
            "rests_on": Evidence.REFERENCE,
        },
    )


def file_naming(db: Connection, round_: Round, naming: Naming) -> Filed:
    before = rounds.latest_judged(db, round_, _ROUNDS_RECALLED)
    unchanged = len(list(takewhile(lambda each: each.outcome is naming.outcome, reversed(before))))
    is_repeat = unchanged and naming.outcome.names_another
    severity = Severity.CRITICAL if is_repeat else Severity.WARNING
    signals: list[Signal] = []
    if finding := finding_of_naming(round_.probe, naming, severity):
        signals.append(finding)
    elif naming.outcome in (ProbeOutcome.MATCH, ProbeOutcome.UNLISTED):
        signals.append(Recovery(round_.probe))
    judged = replace(
        round_,
        outcome=naming.outcome,
        detail=naming.summary,
        evidence=Evidence.REFERENCE,
        figures={"probabilities": naming.probabilities},
    )
    return Filed(judged, signals, unchanged)
