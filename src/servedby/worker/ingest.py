"""From captures to stored exchanges, findings and incidents."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy.exc import DatabaseError

from servedby.checks.base import Setting, Sighting
from servedby.checks.context import check_catalogue
from servedby.checks.lineage import Genealogist
from servedby.checks.memory import Memory
from servedby.checks.registry import CHECKS
from servedby.config import Config
from servedby.core.capture import Capture, Gap
from servedby.core.errors import locate
from servedby.core.exchange import Exchange, Target
from servedby.core.findings import Recovery, Signal
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.core.words import GapReason
from servedby.dialects.catalogue import Catalogue
from servedby.gate import capture
from servedby.store import Connection, Store, exchanges, gaps, targets
from servedby.store.captures import Recorded
from servedby.upstream.prices import Prices
from servedby.verdicts.ledger import News, record
from servedby.worker.sightings import Spotter

log = logging.getLogger(__name__)

type Parsed = Sighting | Catalogue | Gap


@dataclass(slots=True)
class Ingested:
    """What a batch added."""

    sightings: list[Sighting] = field(default_factory=list)
    duplicates: int = 0
    gaps: list[Gap] = field(default_factory=list)
    news: list[News] = field(default_factory=list)


class Ingest:
    def __init__(
        self, store: Store, hasher: Hasher, config: Config, *, is_live: bool = True
    ) -> None:
        """The incidents of a recording, which is not live, set off no action."""
        self._store, self._hasher, self._is_live = store, hasher, is_live
        self._genealogist = Genealogist(hasher)
        self.configure(config)

    def configure(self, config: Config) -> None:
        setting = Setting(config.models, Prices(config.prices), self._hasher)
        self._spot, self._capture = Spotter(setting, self._genealogist), config.capture

    def __call__(self, batch: Sequence[Capture | Gap]) -> Ingested:
        return self.file(self.parse(batch))

    def parse(self, batch: Sequence[Capture | Gap]) -> list[Parsed]:
        return [parsed for item in batch if (parsed := self._parse_one(item))]

    def file(self, batch: Sequence[Parsed]) -> Ingested:
        """Store and check a batch. After StoreUnavailableError, it can be given again."""
        result = Ingested(gaps=[item for item in batch if isinstance(item, Gap)])
        with self._store.write() as db:
            sightings = {item.exchange.uid: item for item in batch if isinstance(item, Sighting)}
            known = exchanges.known_uids(db, sightings)
            result.sightings = [each for uid, each in sightings.items() if uid not in known]
            result.duplicates = len(known)
            _store_exchanges(db, [each.exchange for each in result.sightings])
            self._keep_captures(db, result)

            memory = Memory(db)
            for item in batch:
                for target, signal, at in _signals(db, item, known, memory, result.gaps):
                    target_id = targets.ensure(db, target, at)
                    if news := record(db, target_id, signal, at, is_live=self._is_live):
                        result.news.append(news)
            memory.save()
            for gap in result.gaps:
                gaps.add(db, gap)
        return result

    def _keep_captures(self, db: Connection, result: Ingested) -> None:
        batch: list[Recorded] = []
        for seen in result.sightings if self._capture.enabled else ():
            try:
                batch += filter(None, [capture.recorded(seen.reading, self._capture)])
            except Exception as error:  # noqa: BLE001 - the exchange is still logged
                result.gaps.append(_failure(error, seen.target.host, seen.exchange.time))
        capture.keep(db, batch, self._capture, time.time())

    def _parse_one(self, item: Capture | Gap) -> Parsed | None:
        if isinstance(item, Gap):
            return item
        try:
            return self._spot(item)
        except Exception as error:  # noqa: BLE001 - one odd capture must not cost the others
            return _failure(error, Address.of_url(item.url).label, item.time)


def _store_exchanges(db: Connection, batch: list[Exchange]) -> None:
    by_target: dict[Target, list[Exchange]] = defaultdict(list)
    for exchange in batch:
        by_target[exchange.target].append(exchange)
    ids = {
        target: targets.note_activity(db, own, counted=len(own))
        for target, own in by_target.items()
    }
    exchanges.add(db, batch, ids)


def _signals(
    db: Connection, item: Parsed, known: set[str], memory: Memory, failures: list[Gap]
) -> Iterator[tuple[Target, Signal, float]]:
    if isinstance(item, Catalogue):
        used_models = targets.models_used(db, item.host, item.account)
        for target, signal in check_catalogue(item, used_models, memory):
            yield target, signal, item.time
    elif isinstance(item, Sighting) and item.exchange.uid not in known:
        for check in CHECKS:
            try:
                signals = list(check(item, memory))
            except DatabaseError:
                raise
            except Exception as error:  # noqa: BLE001 - nor one check the others
                failures.append(_failure(error, item.target.host, item.exchange.time))
                continue
            for signal in signals:
                other = signal.target if isinstance(signal, Recovery) else None
                yield other or item.target, signal, item.exchange.time


def _failure(error: Exception, host: str, time: float) -> Gap:
    log.error("Could not analyse an exchange with %s: %s", host, locate(error))
    return Gap(GapReason.ANALYSIS_FAILED, host, 1, time)
