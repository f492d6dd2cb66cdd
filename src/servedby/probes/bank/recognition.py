"""Is this what the claimed model knows of a bank's facts, and if not, whose is it? Pure.

Leads are differences of log-likelihood, in nats.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from servedby.core.comparisons import Comparison, Different, Same, Shortfall, TooLittle
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Evidence
from servedby.identity import lexicon
from servedby.identity.claims import Claim
from servedby.identity.names import parse_name
from servedby.probes.bank.knowledge import Knowledge, Years
from servedby.probes.bank.naming import naming
from servedby.probes.floor.levels import is_a_flagship
from servedby.stats.splits import Answers
from servedby.store.rounds import REFERENCE_ANSWERS
from servedby.text.years import NO_YEAR

_LEANING, _CLEAR, _BEYOND_DOUBT = 4.0, 7.0, 15.0
# Models with one base know the same facts, and a setting can bring one nearer to the other's entry.
_CLEAR_OF_A_SIBLING = 30.0
_MIN_DIFFERING, _MIN_SHARE_DIFFERING = 8, 0.3
_SUSPECTS = 3
_MIN_FOR_A_SHARE, _MOST_FOR_A_SHARE = 15, 60
_MOST_UNANSWERED = 0.7
_MOST_CORRECTED = 0.85
_LEAST_MISTAKES_REPEATED, _MOST_MISTAKES_REPEATED = 0.4, 0.95
_CROWD = 40
# The floor also stays well under the bank's weakest flagship, which may be one that never guesses.
_FLOOR, _OF_THE_WEAKEST = 0.29, 0.7
_ANSWERS_FOR_A_FLOOR, _FLAGSHIPS_FOR_A_FLOOR = 40, 5


@dataclass(frozen=True)
class Recognition:
    knowledge: Knowledge
    claim: Claim
    answers: Answers

    def result(self) -> Comparison:
        result = self._of_listed() if self._entry else self._of_unlisted()
        known = self._own if self._entry else {}
        usual = {cell: {known[cell]: 1} for cell in self.answers if cell in known}
        return replace(result, figures={"leads": self._best_leads, REFERENCE_ANSWERS: usual})

    def after_rewording(self) -> Comparison:
        """Of answers to questions that nobody has published, where the public ones fit too well."""
        if self.lead <= -_LEANING or (self.lead < 0 and self._is_mostly_unanswered(minimum=5)):
            return TooLittle(self._told("facts.replayed"), Shortfall.DOUBT)
        if self.lead >= _LEANING:
            return Same(self._told("facts.fits_reworded"), Evidence.REFERENCE)
        return TooLittle(self._told("facts.too_faithful"))

    @property
    def is_too_faithful(self) -> bool:
        """A model that is asked again changes some of its wrong years. A recording does not."""
        mistakes = self.knowledge.mistakes(self._entry, self.answers) if self._entry else []
        repeated = sum(self.answers[cell] == self._own[cell] for cell in mistakes)
        return repeated >= _MOST_MISTAKES_REPEATED * len(mistakes)

    @property
    def is_in_doubt(self) -> bool:
        """More questions of the same sort may settle it."""
        if suspects := self.suspects:
            enough = _BEYOND_DOUBT if self._entry else _CLEAR_OF_A_SIBLING
            return 0 < self._leads[suspects[0]] < enough
        if self.lead < _CLEAR and self._is_mostly_unanswered():
            return False
        is_close = self.lead < _CLEAR or self._lead_over_all < -_LEANING
        return bool(self._entry) and is_close and self._lead_over_all > -_BEYOND_DOUBT

    @property
    def suspects(self) -> list[str]:
        """The likeliest others, once more questions about the claimed model would add little."""
        if self._entry:
            is_done = self.lead < 0 and self._lead_over_all <= -_BEYOND_DOUBT
        else:
            is_done = self.claim.name.is_closed and self._accuracy >= 2 * _FLOOR
        others = [model for model in self._leads if model not in self._entries]
        return others[:_SUSPECTS] if is_done else []

    @property
    def lead(self) -> float:
        """The claimed model's, over a model that is not in the bank."""
        return self._leads[self._entry] if self._entry else 0.0

    def _of_listed(self) -> Comparison:
        behind, rival = -self._lead_over_all, self._rival
        differ = [
            self._own[cell] != year for cell, year in self._years.items() if cell in self._own
        ]
        # Later questions are those that most models answer alike, and must not dilute the first.
        enough = _MIN_SHARE_DIFFERING * min(len(differ), _MOST_FOR_A_SHARE)
        is_unlike = sum(differ) >= max(_MIN_DIFFERING, enough)
        is_accused = is_unlike and behind >= (_CLEAR if self.lead < _CLEAR else _CLEAR_OF_A_SIBLING)
        corrected = self.knowledge.right(self._years, self._once_wrong)
        knows_all = self._accuracy >= _MOST_CORRECTED
        if knows_all and _is_over(corrected, len(self._once_wrong), _MOST_CORRECTED):
            return TooLittle(
                self._told("facts.searches", corrected=corrected, of=len(self._once_wrong))
            )
        if is_accused and rival and self._is_plainly(rival):
            return naming(self._told("facts.names", named=rival), self.claim.model, rival)
        if is_accused:
            return Different(self._told("facts.differs"), is_large=behind >= _BEYOND_DOUBT)
        if self.lead >= _CLEAR:
            if behind >= _CLEAR:
                return TooLittle(self._told("facts.sibling", named=rival))
            if not self._can_recognise(self._entry):
                return TooLittle(self._told("facts.small_bank"))
            twin = rival if rival and self._leads[rival] >= _CLEAR else None
            return Same(self._told("facts.fits", twin=twin), Evidence.REFERENCE)
        if self._is_mostly_unanswered():
            return TooLittle(self._told("facts.unanswered"), Shortfall.DOUBT)
        if behind >= _LEANING and is_unlike:
            return TooLittle(self._told("facts.leans"), Shortfall.DOUBT)
        return TooLittle(self._told("facts.undecided"))

    def _of_unlisted(self) -> Comparison:
        claim, rival = self.claim, self._rival
        is_like = (
            rival and self._leads[rival] >= _CLEAR_OF_A_SIBLING and self._shares_mistakes(rival)
        )
        resembles = rival if is_like else None
        if resembles and _cannot_share_a_base(claim, resembles):
            return naming(
                self._told("facts.names_unlisted", named=resembles), claim.model, resembles
            )
        if self._accuracy < self._floor:
            return Different(self._told("facts.below_floor"), is_large=False)
        return TooLittle(self._told("facts.unlisted", resembles=resembles), Shortfall.UNLISTED)

    def _is_plainly(self, model: str) -> bool:
        runner_up = max((lead for other, lead in self._leads.items() if other != model), default=0)
        lead = self._leads[model]
        is_ahead = lead >= _BEYOND_DOUBT or (lead >= _CLEAR and lead - runner_up >= _LEANING)
        return is_ahead and self._can_recognise(model)

    def _can_recognise(self, model: str | None) -> bool:
        """A small bank cannot tell a rare right year from a common one. Shared mistakes can."""
        return len(self.knowledge.years) >= _CROWD or not model or self._shares_mistakes(model)

    def _shares_mistakes(self, model: str) -> bool:
        own, mistakes = self.knowledge.years[model], self.knowledge.mistakes(model, self._years)
        repeated = sum(self._years[cell] == own[cell] for cell in mistakes)
        return _is_over(repeated, len(mistakes), _LEAST_MISTAKES_REPEATED)

    def _is_mostly_unanswered(self, minimum: int = _MIN_FOR_A_SHARE) -> bool:
        known = [cell for cell in self.answers if self.knowledge.right(self._own, [cell])]
        unanswered = sum(cell not in self._years for cell in known)
        return len(known) >= minimum and unanswered > _MOST_UNANSWERED * len(known)

    def _told(self, code: str, **more: object) -> Phrase:
        years, own = self._years, self._own
        changed = [cell for cell in sorted(years) if own.get(cell, years[cell]) != years[cell]]
        example = [
            {"asked": self.knowledge.bank.prompts[c].prompt, "before": own[c], "after": years[c]}
            for c in sorted(changed, key=lambda c: own[c] != self.knowledge.expected[c])[:1]
        ]
        return phrase(
            code,
            requested_model=self.claim.model,
            bank=self.knowledge.bank.name,
            questions=len(self.answers),
            years=len(years),
            differing=len(changed),
            right=self.knowledge.right(years, years),
            example=next(iter(example), None),
            knows_like=self._peer,
            **more,
        )

    @property
    def _accuracy(self) -> float:
        return self.knowledge.right(self._years, self._years) / max(len(self.answers), 1)

    @property
    def _floor(self) -> float:
        """Open weights that are named by their size are tuned in too many ways to have one."""
        listed = [self.knowledge.accuracy(each, self.answers) for each in self.knowledge.flagships]
        is_enough = (
            len(self.answers) >= _ANSWERS_FOR_A_FLOOR and len(listed) >= _FLAGSHIPS_FOR_A_FLOOR
        )
        if not (is_enough and is_a_flagship(self.claim)) or self.claim.name.billions:
            return 0.0
        return min(_FLOOR, _OF_THE_WEAKEST * min(listed))

    @property
    def _peer(self) -> str | None:
        """A listed model that gets about as many of these right, which shows the size."""
        gaps = {
            model: abs(self.knowledge.accuracy(model, self.answers) - self._accuracy)
            for model in self._leads
            if model not in self._entries
        }
        return next((model for model, gap in gaps.items() if gap <= 0.05), None)

    @cached_property
    def _years(self) -> Years:
        return {cell: year for cell, year in self.answers.items() if year != NO_YEAR}

    @cached_property
    def _leads(self) -> dict[str, float]:
        """Each model's over a stranger, the greatest first."""
        knowledge, years = self.knowledge, self._years
        stranger = knowledge.log_likelihood_of_a_stranger(years)
        leads = {m: knowledge.log_likelihood(m, years) - stranger for m in knowledge.years}
        return dict(sorted(leads.items(), key=lambda item: -item[1]))

    @property
    def _best_leads(self) -> dict[str, float]:
        return {model: round(lead, 1) for model, lead in list(self._leads.items())[:5]}

    @cached_property
    def _entries(self) -> list[str]:
        return self.knowledge.listed_as(self.claim)

    @cached_property
    def _entry(self) -> str | None:
        return next((model for model in self._leads if model in self._entries), None)

    @property
    def _rival(self) -> str | None:
        return next((model for model in self._leads if model not in self._entries), None)

    @property
    def _lead_over_all(self) -> float:
        rival = self._rival if self._can_recognise(self._rival) else None
        return self.lead - max(self._leads[rival] if rival else 0.0, 0.0)

    @property
    def _own(self) -> Years:
        return self.knowledge.years[self._entry] if self._entry else {}

    @cached_property
    def _once_wrong(self) -> list[str]:
        """The questions that got a year now, and a wrong one from the claimed model."""
        return self.knowledge.mistakes(self._entry, self._years) if self._entry else []


def _is_over(count: int, of: int, share: float) -> bool:
    return of >= _MIN_FOR_A_SHARE and count >= share * of


def _cannot_share_a_base(claim: Claim, listed: str) -> bool:
    """Open weights are built upon by anyone, and a vendor's next model may keep the last's base."""
    asked, got = claim.name, parse_name(listed)
    is_small = (got.tier or lexicon.PLAIN) < lexicon.PLAIN or got.billions is not None
    return asked.is_closed and (asked.vendor != got.vendor or (is_a_flagship(claim) and is_small))
