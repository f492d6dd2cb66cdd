"""From captures to stored exchanges, findings and incidents."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from servedby.checks.mismatch import check_names
from servedby.config import Config
from servedby.core.capture import Capture, Gap
from servedby.core.errors import locate
from servedby.core.exchange import Exchange, Target
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.core.words import GapReason
from servedby.dialects.reading import Reading, read_capture
from servedby.identity.rules import identify
from servedby.stats.recovery import Episode
from servedby.store import (
    Connection,
    Store,
    exchanges,
    gaps,
    states,
    targets,
)
from servedby.upstream.prices import Prices
from servedby.verdicts.ledger import News, record

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Ingested:
    """What a batch added."""

    readings: list[tuple[Capture, Reading]] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    news: list[News] = field(default_factory=list)


class Ingest:
    """Keeps nothing between batches, so a batch that could not be stored can be given again."""

    def __init__(self, store: Store, hasher: Hasher, config: Config) -> None:
        self._store = store
        self._hasher = hasher
        self._prices = Prices(config.prices)

    def __call__(self, batch: Sequence[Capture | Gap]) -> Ingested:
        """Raises only StoreUnavailableError. A capture that was stored before is skipped."""
        result = Ingested(gaps=[item for item in batch if isinstance(item, Gap)])
        parsed: dict[str, tuple[Capture, Reading]] = {}
        for capture in (item for item in batch if isinstance(item, Capture)):
            try:
                if reading := self._read(capture):
                    parsed[capture.uid] = capture, reading
            except Exception as error:  # noqa: BLE001 - one odd capture must not cost the others
                result.gaps.append(_failure(error, Address.of_url(capture.url).label, capture.time))

        with self._store.write() as db:
            known = exchanges.known_uids(db, parsed)
            result.readings = [pair for uid, pair in parsed.items() if uid not in known]
            by_target: dict[Target, list[Reading]] = defaultdict(list)
            for _, reading in result.readings:
                by_target[reading.exchange.target].append(reading)
            for target, readings in by_target.items():
                result.news += self._file(db, target, [each.exchange for each in readings])
            for gap in result.gaps:
                gaps.add(db, gap)
        return result

    def _read(self, capture: Capture) -> Reading | None:
        reading = read_capture(capture, self._hasher)
        if reading is None:
            return None
        exchange = with_identity(reading.exchange)
        exchange = replace(exchange, cost_usd=self._prices.of_exchange(exchange))
        return replace(reading, exchange=exchange)

    def _file(self, db: Connection, target: Target, batch: list[Exchange]) -> list[News]:
        target_id = targets.ensure(db, target, batch[0].time)
        exchanges.add(db, target_id, batch)
        return judge_names(db, target_id, batch, "names", counted=len(batch))


def with_identity(exchange: Exchange) -> Exchange:
    return replace(exchange, identity=identify(exchange.target.model, exchange.served_model))


def judge_names(
    db: Connection, target_id: int, batch: list[Exchange], detector: str, *, counted: int
) -> list[News]:
    named = next((each for each in reversed(batch) if each.served_model), None)
    last_time = max(each.time for each in batch)
    targets.note_activity(db, target_id, last_time, exchanges=counted, named=named)
    episode = states.load(db, batch[0].target, detector, Episode)
    news = [
        record(db, target_id, signal, exchange.time)
        for exchange in batch
        if (signal := check_names(exchange, episode, detector))
    ]
    states.save(db, batch[0].target, detector, episode)
    return [each for each in news if each]


def _failure(error: Exception, host: str, time: float) -> Gap:
    log.error("Could not analyse an exchange with %s: %s", host, locate(error))
    return Gap(GapReason.ANALYSIS_FAILED, host, 1, time)
