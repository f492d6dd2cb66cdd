"""Which rare facts a model knows, and which wrong years it gives for the others."""

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Same
from servedby.core.words import Evidence
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.identity.claims import Claim
from servedby.probes.bank.knowledge import Knowledge
from servedby.probes.bank.recognition import Recognition
from servedby.probes.kinds.base import ProbeKind, Tallies, UnusableError, whole_answer
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.store.banks import Bank
from servedby.text.refusals import is_refusal
from servedby.text.years import NO_YEAR, year_in
from servedby.upstream.routes import Route

QUESTIONS = 80
_AT_A_TIME, _MOST_QUESTIONS = 40, 200
_REWORDED, _REWORDINGS = "reworded/", 20
_MAX_TOKENS = 64
_PASSIVE = re.compile(
    r"(?:In )?(?:what|which) year was (.+?) ((?:first )?(?:\w+ed|built|born))\?", re.IGNORECASE
)
_UNSURE = re.compile(r"(?i)know|sure|certain|aware|information|find|record|不知道|不确定|不清楚")
_FRAMES = (
    "Give the year when {0} was {1}.",
    "When was {0} {1}? I only need the year.",
    "I am looking for the year that {0} was {1}. Which is it?",
)


@dataclass(frozen=True)
class Facts(ProbeKind):
    name = "facts"
    proves = Evidence.REFERENCE
    has_own_reference = True
    rounds_to_recover = rounds_recalled = 1

    knowledge: Knowledge
    claim: Claim
    ranked: Sequence[str] = ()
    """The bank's questions, the most telling first."""

    def for_model(self, claim: Claim, banks: Callable[[], Iterable[Bank]]) -> "Facts | None":
        """Of several banks, one that lists the model if there is any, and of those the largest."""
        known = [Knowledge(each) for each in banks() if each.kind == "facts"]
        if not known or claim.is_mapped or claim.allows_others:
            return None
        return facts_of(max(known, key=lambda k: (bool(k.listed_as(claim)), len(k.years))), claim)

    @property
    def is_worth_scheduling(self) -> bool:
        return bool(self.knowledge.listed_as(self.claim)) or self.claim.is_open_to_doubt

    def cells_for(self, route: Route) -> Mapping[str, Question]:
        """The first ones. If those rule the claimed model out, the rest look for another."""
        return dict(islice(self.cells.items(), _AT_A_TIME)) if self.ranked else self.cells

    def content(self) -> list[object]:
        return [self.knowledge.bank.name]

    def categorise(self, cell: str, reading: Reading) -> str:
        if not (answer := whole_answer(reading)):
            raise UnusableError("empty")
        year = year_in(answer, self.cells[cell].prompt)
        if year != NO_YEAR or is_refusal(answer) or _UNSURE.search(answer):
            return year
        if reading.reply.is_cut_off:
            raise UnusableError("no_year")
        # Some relays answer "Your quota is used up" with status 200.
        subject = re.findall(r"\w{5,}", self.cells[cell].prompt.lower())
        if not any(word in answer.lower() for word in subject):
            raise UnusableError("no_attempt")
        return year

    def further(self, answers: Answers, asked: Iterable[str]) -> Mapping[str, Question]:
        done, seen = set(asked), self._recognition(answers)
        if not self.ranked or any(cell.startswith(_REWORDED) for cell in done):
            return {}
        if len(done) >= len(self.cells):
            if isinstance(seen.result(), Same):
                return self._reworded(answers) if seen.is_too_faithful else {}
            if len(done) >= _MOST_QUESTIONS or not seen.is_in_doubt:
                return {}
        ranked = self.knowledge.telling_apart(seen.suspects) or self.ranked
        rest = [cell for cell in ranked if cell not in done]
        return questions_of(self.knowledge.bank, rest[:_AT_A_TIME])

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        seen = self._recognition(rounds[-1])
        if isinstance(result := seen.result(), Same) and seen.is_too_faithful:
            again = {
                cell.removeprefix(_REWORDED): year
                for cell, year in rounds[-1].items()
                if cell.startswith(_REWORDED)
            }
            return Recognition(self.knowledge, self.claim, again).after_rewording()
        return result

    def _recognition(self, answers: Answers) -> Recognition:
        public = {cell: year for cell, year in answers.items() if not cell.startswith(_REWORDED)}
        return Recognition(self.knowledge, self.claim, public)

    def _reworded(self, answers: Answers) -> dict[str, Question]:
        """A recording has no answer to these. Right years come first, as they hold the best."""
        answered = [cell for cell in self.ranked if answers.get(cell, NO_YEAR) != NO_YEAR]
        answered.sort(key=lambda cell: answers[cell] != self.knowledge.expected[cell])
        reworded = [
            (_REWORDED + cell, _question(random.choice(_FRAMES).format(*parts.groups()), q.system))
            for cell, q in questions_of(self.knowledge.bank, answered).items()
            if (parts := _PASSIVE.fullmatch(q.prompt))
        ]
        return dict(reworded[:_REWORDINGS])


def build(settings: Probes, wording: Wording) -> Facts:
    """It has nothing to ask until it is given a model and a bank."""
    return Facts({}, 0, Knowledge(Bank("", "facts", {})), Claim(""))


def facts_of(knowledge: Knowledge, claim: Claim) -> Facts:
    entries = knowledge.listed_as(claim)
    ranked = knowledge.telling(entries[0]) if entries else knowledge.of_the_middle()
    return Facts(questions_of(knowledge.bank, ranked[:QUESTIONS]), 0, knowledge, claim, ranked)


def questions_of(bank: Bank, cells: Iterable[str]) -> dict[str, Question]:
    return {c: _question(bank.prompts[c].prompt, bank.prompts[c].system) for c in cells}


def _question(prompt: str, system: str | None) -> Question:
    return Question(prompt, system, _MAX_TOKENS, 0.0)
