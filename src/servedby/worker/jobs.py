"""What the worker's background jobs share, and the one that keeps the store bounded."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from servedby.actions import handling
from servedby.config.schema import Retention
from servedby.core.errors import locate
from servedby.metrics.live import Metrics
from servedby.store import Store, StoreUnavailableError, locks, retention
from servedby.verdicts.ledger import News

log = logging.getLogger(__name__)

_TIDY_S = 600.0


@contextmanager
def surviving(job: str, metrics: Metrics) -> Iterator[None]:
    try:
        yield
    except StoreUnavailableError:
        metrics.store_failures.inc()
    except Exception as error:  # noqa: BLE001 - a job outlives any one of its steps
        metrics.job_failures.inc()
        log.error("%s failed: %s", job, locate(error))


async def keep_tidy(
    store: Store, settings: Retention, metrics: Metrics, on_news: Callable[[News], None]
) -> None:
    def expire() -> list[News]:
        with store.write() as db:
            return handling.expire(db, settings.quiet_incidents_s, time.time())

    def drop_batch() -> bool:
        with store.write([locks.OLD_EXCHANGES]) as db:
            has_more = retention.drop_some_exchanges(db, settings, time.time())
        with store.write([locks.SCORES]) as db:
            has_more |= retention.drop_some_scores(db, settings, time.time())
        if not has_more:
            with store.write() as db:
                retention.drop_history(db, settings, time.time())
        return has_more

    while True:
        with surviving("Retention", metrics):
            while await asyncio.to_thread(drop_batch):
                await asyncio.sleep(0.1)
            for news in await asyncio.to_thread(expire):
                on_news(news)
        await asyncio.sleep(min(_TIDY_S, settings.quiet_incidents_s))
