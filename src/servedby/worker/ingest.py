"""From captures to stored exchanges, findings and incidents."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from servedby.checks.base import ParsedExchange, Setting
from servedby.checks.lineage import ConversationLinker
from servedby.checks.memory import Memory
from servedby.config import Config
from servedby.config.hosts import KnownHosts
from servedby.core.capture import Capture, Gap
from servedby.core.exchange import Target
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.core.words import GapReason
from servedby.dialects.catalogue import Catalogue
from servedby.dialects.reading import Reading
from servedby.recordings import sampling
from servedby.spans.span import Span
from servedby.store import Connection, Store, exchanges, locks, targets
from servedby.upstream.prices import Prices
from servedby.verdicts import blindness
from servedby.verdicts.ledger import News
from servedby.worker.apps import admit_app, admit_late
from servedby.worker.duplicates import seen_before
from servedby.worker.inspection import Inspection, failure
from servedby.worker.parsing import ExchangeParser

_OTHER = Target("other", "other", "other")
_TRIES_BESIDE_OTHERS = 3

type Read = Reading | Catalogue | Gap | None
type Parsed = ParsedExchange | Catalogue | Gap


@dataclass(slots=True)
class Ingested:
    """What a batch added."""

    parsed: list[ParsedExchange] = field(default_factory=list)
    duplicates: int = 0
    skimmed: int = 0
    gaps: list[Gap] = field(default_factory=list)
    news: list[News] = field(default_factory=list)


class Ingest:
    def __init__(
        self, store: Store, hasher: Hasher, config: Config, *, is_live: bool = True
    ) -> None:
        """The incidents of a recording, which is not live, set off no action."""
        self._store, self._hasher, self._is_live = store, hasher, is_live
        self._linker = ConversationLinker(hasher)
        self._memory: Memory | None = None
        self._disputed: set[locks.Scope] = set()
        """Wide states that have cost us a new beginning. We begin with them while we use them."""
        self._sampled_under = config.capture
        self.configure(config)

    def configure(self, config: Config) -> None:
        setting = Setting(
            config.models,
            Prices(config.prices),
            self._hasher,
            KnownHosts(config.hosts),
            app_sources=config.app_from,
            has_login=bool(config.proxy_login),
        )
        self._parser, self._capture = ExchangeParser(setting, self._linker), config.capture

    def __call__(self, batch: Sequence[Capture | Span | Gap]) -> Ingested:
        return self.file(self.parse(batch))

    def parse(self, batch: Sequence[Capture | Span | Gap]) -> list[Parsed]:
        return self.place([self.read(each) for each in batch])

    def read(self, item: Capture | Span | Gap) -> Read:
        if isinstance(item, Gap):
            return item
        try:
            return self._parser.read(item)
        except Exception as error:  # noqa: BLE001 - one odd capture must not cost the others
            return failure(error, Address.of_url(item.url).label, item.time)

    def cost_bytes(self, item: Read) -> int:
        """Of having it in a batch. With capture on, shared parts are parsed and redacted anew."""
        if not isinstance(item, Reading):
            return 0
        return max(item.size_bytes, item.request_bytes if self._capture.enabled else 0)

    def place(self, batch: Sequence[Read]) -> list[Parsed]:
        """All are read before any is placed, which keeps each step's code in the CPU's caches."""
        self._parser.long_requests.forget_old()
        placed = [self._place_one(each) for each in batch if each]
        return [*placed, *self._sample(placed)]

    def file(
        self, batch: Sequence[Parsed], *, is_hurried: bool = False, saves_memory: bool = True
    ) -> Ingested:
        """Store and check a batch. After StoreUnavailableError, it can be given again."""
        saves_memory |= self._store.divides_writes
        used = {item.target for item in batch if isinstance(item, ParsedExchange)}
        scopes = {locks.of_target(each) for each in used} | self._disputed
        for _ in range(_TRIES_BESIDE_OTHERS):
            try:
                return self._file(batch, scopes, is_hurried, saves_memory)
            except locks.BeginAgainError as error:
                scopes = error.scopes
                self._disputed = {each for each in scopes if each.rank is locks.Rank.WIDE_STATES}
        return self._file(batch, None, is_hurried, saves_memory)

    def _file(
        self,
        batch: Sequence[Parsed],
        scopes: set[locks.Scope] | None,
        is_hurried: bool,
        saves_memory: bool,
    ) -> Ingested:
        result = Ingested(gaps=[item for item in batch if isinstance(item, Gap)])
        # A transaction that fails takes the memory with it, which has run ahead of the store.
        memory, self._memory = self._memory, None
        with self._store.write(scopes) as db:
            if self._sampled_under != self._capture:  # A reload came while the batch waited.
                result.gaps += self._sample(batch)
            memory = memory or Memory(db)
            memory.resume(db)
            skipped = self._store_exchanges(db, batch, result, memory)

            inspection = Inspection(memory, self._is_live, is_hurried, result.news, result.gaps)
            inspection.run(
                item
                for item in batch
                if isinstance(item, Catalogue)
                or (isinstance(item, ParsedExchange) and item.exchange.uid not in skipped)
            )
            result.skimmed = inspection.skimmed
            if (is_full := memory.is_full) or saves_memory:
                memory.save()
                result.news += blindness.note_calm(db, time.time()) if self._is_live else []
            # These come last, and in order, so that their scopes are held only for a moment.
            for gap in sorted(result.gaps, key=lambda gap: gap.host):
                result.news += blindness.note_gap(db, gap, is_live=self._is_live)
            sample = [each.sample for each in result.parsed if each.sample]
            sampling.keep(db, sample, self._capture, time.time())
            self._disputed &= locks.used(db)
        self._memory = None if is_full else memory
        return result

    def _store_exchanges(
        self, db: Connection, batch: Sequence[Parsed], result: Ingested, memory: Memory
    ) -> set[str]:
        """Return the ids of those to leave unchecked: delivered before, or past the limit."""
        parsed = {item.exchange.uid: item for item in batch if isinstance(item, ParsedExchange)}
        known = exchanges.known_uids(db, parsed) if parsed else set()
        completed: list[ParsedExchange] = []
        known = seen_before(db, parsed, known, completed) if parsed else known
        result.news += admit_late(completed, memory, is_live=self._is_live)
        result.parsed = [each for uid, each in parsed.items() if uid not in known]
        result.duplicates = len(known)
        if not (fresh := [each.exchange for each in result.parsed]):
            return known
        surplus = targets.beyond_the_limit(db, dict.fromkeys(each.target for each in fresh))
        for index, each in enumerate(fresh):
            if each.target in surplus:
                fresh[index] = replace(each, target=_OTHER, app=None)
                known.add(each.uid)
            elif each.app:
                fresh[index] = admit_app(result.parsed[index], memory)
        if count := len(known) - result.duplicates:
            result.gaps.append(Gap(GapReason.TOO_MANY_TARGETS, _OTHER.host, count, time.time()))
        exchanges.add(db, fresh, targets.note_activity(db, fresh, are_counted=True))
        return known

    def _sample(self, batch: Sequence[Parsed]) -> Iterator[Gap]:
        """Yield its failures. Redacting is too slow to be done while other writers wait."""
        settings = self._sampled_under = self._capture
        for seen in (each for each in batch if isinstance(each, ParsedExchange)):
            try:
                seen.sample = (
                    sampling.recorded(seen.reading, settings) if settings.enabled else None
                )
            except Exception as error:  # noqa: BLE001 - the exchange is still logged
                seen.sample = None
                yield failure(error, seen.target.host, seen.exchange.time)

    def _place_one(self, item: Reading | Catalogue | Gap) -> Parsed:
        if not isinstance(item, Reading):
            return item
        try:
            return self._parser.place(item)
        except Exception as error:  # noqa: BLE001 - as in `read`
            return failure(error, item.exchange.target.host, item.exchange.time)
