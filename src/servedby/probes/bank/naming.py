"""Which of a bank's models gave these answers? Pure."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from servedby.core.words import Identity, ProbeOutcome
from servedby.identity.compare import compare_names
from servedby.identity.rules import is_one_of
from servedby.probes.kinds.numbers import histograms, histograms_in
from servedby.stats.histograms import Histograms, separation
from servedby.stats.splits import Answers, compare_latest
from servedby.store.banks import Bank

_SURE = 0.8
_RULED_OUT = 0.2
_OUT_OF_THE_QUESTION = 0.001
_ANSWERS_TO_AGREE = 2
_CROWD = 10
# Answers to different prompts are not quite independent, and a bank is a small sample.
_TEMPERING = 0.5
_NOVEL_ANSWERS = 20
# A misfit of 1 is beyond doubt. From this much, the answers speak against a model.
_DOUBTFUL = 0.45
_LOG_E_OF_MISFIT = math.log(1000)
_EFFECT_OF_MISFIT = 0.2
_Z_OF_MISFIT = 6.0


@dataclass(frozen=True, slots=True)
class Naming:
    outcome: ProbeOutcome
    summary: str
    probabilities: dict[str, float]
    """Of the likeliest few models."""
    fits_none: bool = False


class Namer:
    """An answer, here, is one list of numbers, or one round of one-word answers."""

    def __init__(self, bank: Bank) -> None:
        self.bank = bank

    def listed_as(self, requested: str) -> list[str]:
        return [model for model in self.bank.models if is_one_of(model, [requested])]

    def name(self, requested: str, answers: Sequence[Answers]) -> Naming:
        probabilities = self.probabilities(answers)
        best, own = next(iter(probabilities)), self.listed_as(requested)
        top = {model: round(p, 3) for model, p in list(probabilities.items())[:5]}
        own_probability = sum(probabilities[model] for model in own)
        own_misfit = min((self.misfit(model, answers) for model in own), default=math.inf)
        if own_probability > _RULED_OUT and own_misfit < 1:
            return Naming(ProbeOutcome.MATCH, f"The fingerprint fits {requested}", top)

        # Near-twins cannot be told apart, so another's narrow lead alone accuses nobody.
        is_doubted = own_misfit >= _DOUBTFUL or own_probability < _OUT_OF_THE_QUESTION
        fits_none = is_doubted and not self._fits(best, answers)
        says = "fits no known model" if fits_none else f"says {best} ({probabilities[best]:.0%})"
        if not own:
            summary = f"{requested} is not in the bank {self.bank.name}; the fingerprint {says}"
            return Naming(ProbeOutcome.UNLISTED, summary, top, fits_none)
        summary = f"You asked for {requested}; the fingerprint {says}"
        if fits_none:
            return Naming(ProbeOutcome.SUSPICIOUS, summary, top, fits_none)
        agreeing = sum(
            self._log_likelihood(best, [each]) > max(self._log_likelihood(m, [each]) for m in own)
            for each in answers
        )
        if is_doubted and probabilities[best] >= _SURE and agreeing >= _ANSWERS_TO_AGREE:
            direction = compare_names(requested, best)
            outcome = ProbeOutcome(direction if direction.is_mismatch else Identity.REROUTED)
            return Naming(outcome, summary, top)
        return Naming(ProbeOutcome.SUSPICIOUS, f"{summary}, but not surely", top)

    def _fits(self, model: str, answers: Sequence[Answers]) -> bool:
        if self.misfit(model, answers) >= 1:
            return False
        if self.bank.kind == "numbers" or len(self.bank.models) < _CROWD:
            return True
        # A model with no favourites contradicts nothing, so it must also beat the average model.
        return self._log_likelihood(model, answers) > self._log_likelihood(None, answers)

    def probabilities(self, answers: Sequence[Answers]) -> dict[str, float]:
        """Likeliest first. They assume that the model is one of the bank's."""
        scores = {model: self._log_likelihood(model, answers) for model in self.bank.models}
        peak = max(scores.values())
        weights = {model: math.exp(_TEMPERING * (score - peak)) for model, score in scores.items()}
        everything = sum(weights.values())
        return {m: w / everything for m, w in sorted(weights.items(), key=lambda item: -item[1])}

    def misfit(self, model: str, answers: Sequence[Answers]) -> float:
        if self.bank.kind == "numbers":
            return self._z(model, answers) / _Z_OF_MISFIT
        comparison = compare_latest(self.bank.models[model], answers, [len(answers)])
        return min(comparison.log_e / _LOG_E_OF_MISFIT, comparison.effect / _EFFECT_OF_MISFIT)

    def telling_cells(self, count: int) -> list[str]:
        """The prompts on which each model agrees with itself, and not with the others."""

        def tells(cell: str) -> float:
            shares = [_shares(m[cell]) for m in self.bank.models.values() if m.get(cell)]
            overall = self._overall_shares.get(cell, {})
            return sum(
                share * (share - overall[answer]) for own in shares for answer, share in own.items()
            )

        return sorted(self.bank.prompts, key=tells, reverse=True)[:count]

    def _log_likelihood(self, model: str | None, answers: Sequence[Answers]) -> float:
        """None stands for the average of all models."""
        if model and self.bank.kind == "numbers":
            return -(max(self._z(model, answers), 0.0) ** 2) / 2
        total = 0.0
        for cell, word in (item for each in answers for item in each.items()):
            # A word that this model never gave is as likely as it is among all models.
            overall = self._overall_shares.get(cell, {})
            usual = 0.9 * overall.get(word, 0.0) + 0.1 / (len(overall) + _NOVEL_ANSWERS)
            counts = self.bank.models[model].get(cell, {}) if model else {}
            room = 1 + sum(count == 1 for count in counts.values())
            total += math.log((counts.get(word, 0) + room * usual) / (sum(counts.values()) + room))
        return total

    def _z(self, model: str, answers: Sequence[Answers]) -> float:
        latest = histograms(category for each in answers for category in each.values())
        return separation(self._histograms[model], latest)

    @cached_property
    def _histograms(self) -> dict[str, list[Histograms]]:
        return {model: histograms_in(counts) for model, counts in self.bank.models.items()}

    @cached_property
    def _overall_shares(self) -> dict[str, dict[str, float]]:
        pooled: dict[str, Counter[str]] = {}
        for counts in self.bank.models.values():
            for cell, words in counts.items():
                pooled.setdefault(cell, Counter()).update(words)
        return {cell: _shares(words) for cell, words in pooled.items()}


def _shares(counts: dict[str, int]) -> dict[str, float]:
    everything = sum(counts.values())
    return {answer: count / everything for answer, count in counts.items()}
