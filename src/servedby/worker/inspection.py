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
from servedby.checks.registry import CHECKS, ESSENTIAL_CHECKS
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
        db, concerned = self.memory.db, set[Target]()
        # Every healthy answer in an open incident brings one, and only the last of a batch counts.
        recounts: dict[tuple[Target, str], tuple[Signal, float]] = {}
        of_apps: dict[Target, list[Exchange]] = {}
        for item in items:
            exchange = None if isinstance(item, Catalogue) else item.exchange
            if exchange and (exchange.app or exchange.trace_id):
                of_apps.setdefault(exchange.target, []).append(exchange)
            if isinstance(item, Catalogue):
                used_models = targets.models_used(db, item.host, item.account)
                signals, at = check_catalogue(item, used_models, self.memory), item.time
            else:
                is_skimmed = (
                    self.is_hurried and crc32(item.exchange.uid.encode()) % _SAMPLE_IN_A_HURRY > 0
                )
                self.skimmed += is_skimmed
                signals = self._signals(item, ESSENTIAL_CHECKS if is_skimmed else CHECKS)
                at = item.exchange.time
            for target, signal in signals:
                recounts.pop((target, signal.detector), None)
                if isinstance(signal, Recount):
                    recounts[target, signal.detector] = signal, at
                else:
                    concerned.add(target)
                    self._record(target, signal, at, exchange)
        for lost, error in self.memory.observations.finish(db):
            self.failures.append(failure(error, lost.target.host, lost.time))
        for (target, _), (signal, at) in recounts.items():
            self._record(target, signal, at)
        for target, batch in of_apps.items():
            target_id = targets.ensure(db, target, batch[-1].time)
            self.news += record_spread(db, target_id, batch, is_live=self.is_live)
        if concerned := concerned | self.memory.contested():
            self.memory.save(*concerned)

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

    def _signals(
        self, seen: ParsedExchange, checks: Sequence[Check]
    ) -> Iterator[tuple[Target, Signal]]:
        for check in runnable(checks, seen.reading.lacks):
            try:
                signals = list(check(seen, self.memory))
            except (DatabaseError, BeginAgainError):
                raise
            except Exception as error:  # noqa: BLE001 - one check must not cost the others
                self.failures.append(failure(error, seen.target.host, seen.exchange.time))
                continue
            for signal in signals:
                other = signal.target if isinstance(signal, Recovery) else None
                yield other or seen.target, _traced(signal, seen)


def _traced(signal: Signal, seen: ParsedExchange) -> Signal:
    """A finding names the trace of the exchange that raised it."""
    if not (isinstance(signal, Finding) and seen.exchange.trace_id):
        return signal
    span = {"span_id": seen.reading.span.span_id} if seen.reading.span else {}
    return replace(signal, what=signal.what.given(trace_id=seen.exchange.trace_id, **span))


def failure(error: Exception, host: str, time: float) -> Gap:
    log.error("Could not analyse an exchange with %s: %s", host, locate(error))
    return Gap(GapReason.ANALYSIS_FAILED, host, 1, time)
