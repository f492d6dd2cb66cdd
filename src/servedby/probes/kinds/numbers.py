"""Long lists of "random" integers. Models are bad at them, each in a way of its own."""

from collections import Counter
from collections.abc import Iterable, Sequence

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Evidence
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import (
    ProbeKind,
    Tallies,
    UnusableError,
    plain_answer,
    too_few_answers,
)
from servedby.probes.wording import Wording
from servedby.stats.histograms import Histograms, separation
from servedby.stats.splits import Answers
from servedby.text.numbers import habits, numbers_in

REQUESTS = 3
_MAX_TOKENS = 1600
_MIN_ANSWERS = 2
_FAVOURITES_SHOWN = 3


class Numbers(ProbeKind):
    name = "numbers"
    min_change = min_large_change = 6.0
    proves = Evidence.REFERENCE

    def categorise(self, cell: str, reading: Reading) -> str:
        return as_category(plain_answer(reading), self.cells[cell].prompt)

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        old_lists = [each for counts in baseline.values() for each in counts]
        new_lists = list(rounds[-1].values())
        if min(len(old_lists), len(new_lists)) < _MIN_ANSWERS:
            return too_few_answers()
        z = max(separation(histograms(old_lists), histograms(new_lists)), 0.0)
        different = Different(_changed_favourites(old_lists, new_lists))
        return self.weigh(z, baseline, rounds[-1:], phrase("numbers.same"), different)


def _changed_favourites(old_lists: Sequence[str], new_lists: Sequence[str]) -> Phrase:
    old, new = (Counter(" ".join(lists).split()) for lists in (old_lists, new_lists))
    by_gain = sorted(old + new, key=lambda n: new[n] / new.total() - old[n] / old.total())
    lost = by_gain[:_FAVOURITES_SHOWN]
    return phrase(
        "numbers.different",
        lost=lost,
        won=by_gain[: -_FAVOURITES_SHOWN - 1 : -1],
        before=round(sum(old[each] for each in lost) / old.total(), 4),
        after=round(sum(new[each] for each in lost) / new.total(), 4),
    )


def as_category(answer: str, prompt: str) -> str:
    if (numbers := numbers_in(answer, prompt)) is None:
        raise UnusableError("few_numbers")
    return " ".join(map(str, numbers))


def histograms(categories: Iterable[str]) -> list[Histograms]:
    return [habits([int(number) for number in each.split()]) for each in categories]


def histograms_in(tallies: Tallies) -> list[Histograms]:
    return histograms(category for counts in tallies.values() for category in counts)


def number_question(prompt: str, system: str | None) -> Question:
    return Question(prompt, system, _MAX_TOKENS, 1.0)


def build(settings: Probes, wording: Wording) -> Numbers:
    cells = {
        f"list{index}": number_question(prompt.replace("_", str(wording.number(290, 310))), None)
        for index, prompt in enumerate(wording.some("number_requests", REQUESTS))
    }
    return Numbers(cells, baseline_rounds=3)
