"""Long lists of "random" integers. Models are bad at them, each in a way of its own."""

from collections.abc import Iterable, Sequence

from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Assessment, Battery, Tallies, UnusableError, plain_answer
from servedby.probes.wording import Wording
from servedby.stats.histograms import Histograms, separation
from servedby.stats.splits import Answers
from servedby.text.numbers import habits, numbers_in

REQUESTS = 3
_MAX_TOKENS = 1600
_MIN_ANSWERS = 2


class Numbers(Battery):
    name = "numbers"
    min_change = min_critical_change = 6.0
    identifies = True

    def categorise(self, cell: str, reading: Reading) -> str:
        return as_category(plain_answer(reading), self.cells[cell].prompt)

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        known, latest = histograms_in(baseline), histograms(rounds[-1].values())
        if min(len(known), len(latest)) < _MIN_ANSWERS:
            return Assessment(0)
        z = max(separation(known, latest), 0.0)
        return Assessment(z, f"Its random numbers are {z:.1f} standard deviations off")


def as_category(answer: str, prompt: str) -> str:
    if (numbers := numbers_in(answer, prompt)) is None:
        raise UnusableError("the answer had too few random numbers")
    return " ".join(map(str, numbers))


def histograms(categories: Iterable[str]) -> list[Histograms]:
    return [habits([int(number) for number in each.split()]) for each in categories]


def histograms_in(tallies: Tallies) -> list[Histograms]:
    return histograms(category for counts in tallies.values() for category in counts)


def number_question(prompt: str, system: str | None) -> Question:
    return Question(prompt, system, _MAX_TOKENS, 1.0)


def own_requests(wording: Wording) -> dict[str, Question]:
    return {
        f"list{index}": number_question(prompt.replace("_", str(wording.number(290, 310))), None)
        for index, prompt in enumerate(wording.some("number_requests", REQUESTS))
    }
