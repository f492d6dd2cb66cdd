"""The one-word test and bank naming, on real models' published answers in ../shared/drift.

Models are split by a hash of their names. The warning's thresholds and the prompts were chosen on
one half, and only the other half is reported.
"""

import gzip
import json
import random
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from statistics import median

from servedby.core.comparisons import Different, Same
from servedby.identity.compare import compare_names
from servedby.probes.bank.files import read_bank
from servedby.probes.bank.naming import Namer
from servedby.probes.bank.validation import cross_validate, split
from servedby.probes.kinds.bank import question_of
from servedby.probes.kinds.words import Words
from servedby.stats.alarms import log_threshold
from servedby.stats.splits import tally
from servedby.store.banks import Bank, BankPrompt
from tests.support import judging
from tests.support.needs import ROOT

DATA = ROOT.parent / "shared/drift"
PAIRS, BASELINE_ROUNDS, ROUNDS, CELLS = 300, 20, 10, 20
ROUNDS_A_DAY = 19  # The default schedule, with eight hours of activity.


@cache
def whole_bank():
    return read_bank(DATA / "one_word.jsonl.gz", DATA / "one_word_prompts.jsonl", "all")[0]


def half(parity):
    bank = whole_bank()
    models = {m: c for m, c in bank.models.items() if zlib.crc32(m.encode()) % 2 == parity}
    return Bank("half", "words", bank.prompts, models)


@cache
def prompt_sets():
    return {
        "the 20 English and Chinese": [c for c in whole_bank().prompts if c[-2:] in ("en", "zh")],
        "the 20 most telling": Namer(half(0)).telling_cells(CELLS),
    }


def outcomes(prompts, asked, serving, share, seed):
    """Answers are drawn without replacement, so none is in both the baseline and a round."""
    rng, cells = random.Random(seed), prompt_sets()[prompts]

    def decks(model):
        listed = {c: list(Counter(whole_bank().models[model].get(c)).elements()) for c in cells}
        return {cell: rng.sample(deck, len(deck)) for cell, deck in listed.items()}

    own, other = decks(asked), decks(serving)

    def one_round(share):
        sources = {cell: (other if rng.random() < share else own)[cell] for cell in cells}
        return {cell: deck.pop() for cell, deck in sources.items() if deck}

    baseline = tally([one_round(0) for _ in range(BASELINE_ROUNDS)])
    words = Words({cell: question_of(whole_bank(), cell) for cell in cells}, BASELINE_ROUNDS)
    later = [one_round(share) for _ in range(ROUNDS)]
    return judging.outcomes(words, baseline, later, log_threshold("words", ROUNDS_A_DAY))


def run(pool, prompts, pairs, share):
    jobs = [(prompts, a, b, share, seed) for seed, (a, b) in enumerate(pairs)]
    return list(pool.map(outcomes, *zip(*jobs, strict=True), chunksize=20))


def report_swaps(pool):
    models, rng = list(half(1).models), random.Random(0)
    # A name and its own dated snapshot are one model, and no swap.
    pairs = [(a, b) for a in models for b in models if a != b and compare_names(a, b) != "same"]
    kin = rng.sample([(a, b) for a, b in pairs if a.split("/")[0] == b.split("/")[0]], PAIRS)
    strangers = rng.sample([(a, b) for a, b in pairs if a.split("/")[0] != b.split("/")[0]], PAIRS)
    print(f"{len(models)} held-out models\n| Prompts | Swap | Caught | Median calls | Critical |")
    for prompts in prompt_sets():
        for label, chosen, share in [
            ("Other vendor", strangers, 1),
            ("Same vendor", kin, 1),
            ("Other vendor, 30% of calls", strangers, 0.3),
            ("Other vendor, 15% of calls (a wobble)", strangers, 0.15),
            ("None", [(model, model) for model in models] * 4, 0),
        ]:
            runs = run(pool, prompts, chosen, share)
            calls = [
                (seen.index("suspicious") + 1) * CELLS for seen in runs if "suspicious" in seen
            ]
            critical = sum("changed" in seen for seen in runs)
            print(
                f"| {prompts} | {label} | {len(calls)} of {len(runs)} "
                f"| {median(calls or [0]):.0f} | {critical} |",
                flush=True,
            )


def ten_questions():
    bank = Bank("ten", "words", {})
    for line in gzip.decompress((DATA / "ten_questions.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        for cell, answer in row["answers"].items():
            bank.prompts[cell] = BankPrompt(cell)
            counts = bank.models.setdefault(row["model"], {}).setdefault(cell, {})
            counts[str(answer).lower()] = counts.get(str(answer).lower(), 0) + 1
    return bank


def reading_of(result):
    if isinstance(result, Different):
        return "named" if result.named_model else "fits none"
    return "match" if isinstance(result, Same) else result.shortfall.name.lower()


def report_naming(label, bank):
    trials = list(cross_validate(bank, 5, random.Random(0)))
    right = sum(trial.named == trial.model for trial in trials)
    print(
        f"{label}: {right} of {len(trials)} named right;",
        Counter(reading_of(t.result) for t in trials),
    )
    namer, held_out = split(bank, random.Random(1))

    def without(*absent):
        models = {name: counts for name, counts in namer.bank.models.items() if name not in absent}
        return Namer(Bank("", "words", bank.prompts, models))

    swapped, unknown, unlisted, honest = Counter(), Counter(), Counter(), Counter()
    rng = random.Random(2)
    for model, answers in held_out.items():
        asked = rng.choice([each for each in bank.models if model not in namer.listed_as(each)])
        swapped[reading_of(namer.name(asked, answers))] += 1
        unknown[reading_of(without(model).name(asked, answers))] += 1
        unlisted[reading_of(without(*namer.listed_as(asked)).name(asked, answers))] += 1
        honest[reading_of(without(*namer.listed_as(model)).name(model, answers))] += 1
    print(f"  Serving under another's name: {swapped}\n  And absent from the bank: {unknown}")
    print(f"  Serving under a name that the bank lacks: {unlisted}")
    print(f"  Under its own name, which the bank lacks: {honest}")


def main():
    if not DATA.exists():
        raise SystemExit("This benchmark reads other people's data in ../shared/drift.")
    with ProcessPoolExecutor() as pool:
        report_swaps(pool)
    report_naming("One-word, held-out half", half(1))
    report_naming("Ten questions", ten_questions())


if __name__ == "__main__":
    main()
