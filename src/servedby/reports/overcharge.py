"""Estimates what was paid beyond the price of what was served. An unknown price stays unknown."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from servedby.core.exchange import Target, Usage
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Cause, Evidence, Fault, Identity, Kind
from servedby.store.incidents import FindingRecord
from servedby.store.summaries import Served
from servedby.upstream.prices import Prices

_SUBSTITUTED = (Identity.DOWNGRADED, Identity.REROUTED)


@dataclass(frozen=True, slots=True)
class Overcharge:
    basis: Phrase
    exchanges: int
    usd: float | None


@dataclass(frozen=True, slots=True)
class Estimator:
    target: Target
    prices: Prices
    since: float
    served_between: Callable[[float, float | None], list[Served]]

    def overcharges(
        self, everything: Sequence[Served], findings: Sequence[FindingRecord]
    ) -> list[Overcharge]:
        accusing = [each for each in findings if each.finding.cause is Cause.UPSTREAM]
        return [*self._by_names(everything), *self._by_probes(accusing), *self._by_tokens(accusing)]

    def _by_names(self, everything: Sequence[Served]) -> Iterator[Overcharge]:
        for each in everything:
            if each.identity in _SUBSTITUTED:
                basis = phrase(
                    "report.basis.names", asked=self.target.model, served=each.served_model
                )
                yield Overcharge(basis, each.count, self._difference([each], each.served_model))

    def _by_probes(self, findings: Sequence[FindingRecord]) -> Iterator[Overcharge]:
        priced_until = 0.0  # Several detectors may name a model for the same answers.
        for record in findings:
            finding, model = record.finding, record.finding.named_model
            names_a_model = (
                finding.direction in _SUBSTITUTED and finding.rests_on is not Evidence.NAMES
            )
            # One conversation's fork says nothing of the target's other answers.
            if names_a_model and not finding.is_confined:
                during = self.served_between(max(record.first_at, priced_until), record.cleared_at)
                priced_until = max(priced_until, record.cleared_at or math.inf)
                if groups := [each for each in during if not each.identity.is_mismatch]:
                    basis = phrase("report.basis.probes", model=model)
                    count = sum(each.count for each in groups)
                    yield Overcharge(basis, count, self._difference(groups, model))

    def _by_tokens(self, findings: Sequence[FindingRecord]) -> Iterator[Overcharge]:
        for record in findings:
            figures = record.finding.what.params
            if tokens := _surplus_tokens(record):
                usd = self._cost(self.target.model, Usage(tokens, 0), record.last_at)
                basis = phrase("report.basis.tokens", tokens=tokens)
                if count := self._faults_in_the_period(record, figures["faults"]):
                    yield Overcharge(basis, count, usd and usd * count)
            elif record.finding.fault is Fault.OUTPUT_OVERBILLED:
                tokens = figures["wasted_tokens"] // figures["broken"]
                usd = self._cost(self.target.model, Usage(0, tokens), record.last_at)
                if count := self._faults_in_the_period(record, figures["broken"]):
                    basis = phrase("report.basis.output", tokens=tokens)
                    yield Overcharge(basis, count, usd and usd * count)
            elif record.finding.kind is Kind.CACHE_COLLAPSE:
                during = self.served_between(record.first_at, record.cleared_at)
                count, rate = sum(s.count for s in during), figures["extra_usd_per_1000_requests"]
                usd = rate and rate * count / 1000
                yield Overcharge(phrase("report.basis.cache"), count, usd)

    def _faults_in_the_period(self, record: FindingRecord, faults: int) -> int:
        """At most: a finding keeps their number, and not their times."""
        if record.first_at >= self.since:
            return faults
        return min(faults, sum(s.count for s in self.served_between(0, record.cleared_at)))

    def _difference(self, groups: Sequence[Served], model: str | None) -> float | None:
        total = 0.0
        for each in groups:
            asked = self._cost(self.target.model, each.mean_usage, each.last_at)
            got = self._cost(model, each.mean_usage, each.last_at)
            if asked is None or got is None or not each.mean_usage.total_tokens:
                return None
            total += (asked - got) * each.count
        return max(total, 0.0)

    def _cost(self, model: str | None, usage: Usage, time: float) -> float | None:
        return self.prices.cost_usd(self.target.host, [model], usage, time)


def _surplus_tokens(record: FindingRecord) -> int:
    """Only where traffic showed it: a probe does not tell how many requests were affected."""
    figures = record.finding.what.params
    if "faults" not in figures:
        return 0
    if record.finding.kind is Kind.USAGE_INFLATED:
        return int(figures["input_tokens"] - figures["reference_tokens"])
    return int(figures.get("unexplained_tokens", 0))
