"""Runs the passive checks, and files what they find."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

from sqlalchemy.exc import DatabaseError

from servedby.checks.base import Check, ParsedExchange
from servedby.checks.context import check_catalogue
from servedby.checks.memory import Memory
from servedby.checks.needs import runnable
from servedby.checks.registry import CHECKS, DRIFT_CHECKS, ESSENTIAL_CHECKS
from servedby.core.capture import Gap
from servedby.core.errors import locate
from servedby.core.exchange import Exchange, Target
from servedby.core.findings import Finding, Recount, Recovery, Signal
from servedby.core.words import GapReason
from servedby.dialects.catalogue import Catalogue
from servedby.store import targets
from servedby.store.locks import BeginAgainError
from servedby.verdicts.ledger import News, record, record_spread

log = logging.getLogger(__name__)

# In a hurry, one exchange in so many still gets every check.
_SAMPLE_IN_A_HURRY = 20

type _Signals = list[tuple[Target, Signal]]


@dataclass(slots=True)
class _Inspected:
    time: float
    signals: _Signals
    seen: ParsedExchange | None = None
    """None for a list of models."""
    drift_checks: Sequence[Check] = ()


@dataclass(slots=True)
class Inspection:
    memory: Memory
    is_live: bool = True
    is_hurried: bool = False
    news: list[News] = field(default_factory=list)
    failures: list[Gap] = field(default_factory=list)
    skimmed: int = 0
    """Exchanges that got only the essential checks."""

    def run(self, items: Iterable[ParsedExchange | Catalogue]) -> None:
        items = list(items)
        concerned = self._record_all(self._inspect(items))
        for lost, error in self.memory.forming.finish(self.memory.db):
            self.failures.append(failure(error, lost.target.host, lost.time))
        self._record_spread([each.exchange for each in items if isinstance(each, ParsedExchange)])
        if concerned := concerned | self.memory.contested():
            self.memory.save(*concerned)

    def _inspect(self, items: Iterable[ParsedExchange | Catalogue]) -> Iterator[_Inspected]:
        """Drift is as much code as all other checks, and each half runs quicker by itself."""
        begun: list[_Inspected] = []
        for item in items:
            begun.append(self._begin(item))
            # Checks ask whether such an account's incident is open, so its signals cannot wait.
            if isinstance(item, ParsedExchange) and self.memory.is_left_out(item.target):
                yield from self._with_drift(begun)
                begun = []
        yield from self._with_drift(begun)

    def _with_drift(self, begun: list[_Inspected]) -> list[_Inspected]:
        for each in begun:
            if each.seen:
                each.signals += self._signals(each.seen, each.drift_checks)
        return begun

    def _begin(self, item: ParsedExchange | Catalogue) -> _Inspected:
        if isinstance(item, Catalogue):
            used_models = targets.models_used(self.memory.db, item.host, item.account)
            return _Inspected(item.time, list(check_catalogue(item, used_models, self.memory)))
        is_skimmed = self.is_hurried and crc32(item.exchange.uid.encode()) % _SAMPLE_IN_A_HURRY > 0
        self.skimmed += is_skimmed
        checks = runnable(ESSENTIAL_CHECKS if is_skimmed else CHECKS, item.reading.lacks)
        signals = self._signals(item, [each for each in checks if each not in DRIFT_CHECKS])
        drift_checks = [each for each in DRIFT_CHECKS if each in checks]
        return _Inspected(item.exchange.time, signals, item, drift_checks)

    def _record_all(self, inspected: Iterable[_Inspected]) -> set[Target]:
        """Return the targets that had news."""
        concerned = set[Target]()
        # Every healthy answer in an open incident brings one, and only the last of a batch counts.
        recounts: dict[tuple[Target, str], tuple[Signal, float]] = {}
        for each in inspected:
            for target, signal in each.signals:
                recounts.pop((target, signal.detector), None)
                if isinstance(signal, Recount):
                    recounts[target, signal.detector] = signal, each.time
                else:
                    concerned.add(target)
                    shown_by = each.seen.exchange if each.seen else None
                    self._record(target, signal, each.time, shown_by)
        for (target, _), (signal, time) in recounts.items():
            self._record(target, signal, time)
        return concerned

    def _record_spread(self, exchanges: Iterable[Exchange]) -> None:
        of_apps: dict[Target, list[Exchange]] = {}
        for each in exchanges:
            if each.app or each.trace_id:
                of_apps.setdefault(each.target, []).append(each)
        for target, batch in of_apps.items():
            target_id = targets.ensure(self.memory.db, target, batch[-1].time)
            self.news += record_spread(self.memory.db, target_id, batch, is_live=self.is_live)

    def _record(
        self, target: Target, signal: Signal, time: float, shown_by: Exchange | None = None
    ) -> None:
        db = self.memory.db
        self.news += record(
            db,
            targets.ensure(db, target, time),
            signal,
            time,
            is_live=self.is_live,
            shown_by=shown_by,
        )

    def _signals(self, seen: ParsedExchange, checks: Sequence[Check]) -> _Signals:
        found: _Signals = []
        for check in checks:
            try:
                signals = [*check(seen, self.memory)]
            except (DatabaseError, BeginAgainError):
                raise
            except Exception as error:  # noqa: BLE001 - one check must not cost the others
                self.failures.append(failure(error, seen.target.host, seen.exchange.time))
                continue
            for signal in signals:
                other = signal.target if isinstance(signal, Recovery) else None
                found.append((other or seen.target, _traced(signal, seen)))
        return found


def _traced(signal: Signal, seen: ParsedExchange) -> Signal:
    """A finding names the trace of the exchange that raised it."""
    if not (isinstance(signal, Finding) and seen.exchange.trace_id):
        return signal
    span = {"span_id": seen.reading.span.span_id} if seen.reading.span else {}
    return replace(signal, what=signal.what.given(trace_id=seen.exchange.trace_id, **span))


def failure(error: Exception, host: str, time: float) -> Gap:
    log.error("Could not analyse an exchange with %s: %s", host, locate(error))
    return Gap(GapReason.ANALYSIS_FAILED, host, 1, time)
