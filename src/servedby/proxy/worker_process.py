"""The worker process: ingests what the proxy sends, runs the probes, serves the admin port.

It ends when its standard input does, so it never outlives the proxy.
"""

import asyncio
import logging
import os
import random
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from aiohttp import web

from servedby.admin.app import make_app
from servedby.core.capture import Capture, Gap
from servedby.core.errors import locate
from servedby.core.hashing import Hasher
from servedby.metrics.live import Metrics
from servedby.metrics.stored import StoredState
from servedby.proxy.logs import set_up_logging
from servedby.proxy.messages import HEARTBEAT_S, Done, Draining, Lender, Start, receive, send
from servedby.proxy.outbox import Item
from servedby.store import Store, StoreUnavailableError, captures
from servedby.upstream.caller import Services
from servedby.upstream.configured import configured_route
from servedby.upstream.prices import Prices
from servedby.upstream.transport import open_session
from servedby.worker.announcer import Announcer
from servedby.worker.ingest import Ingest, Ingested
from servedby.worker.keyring import Keyring
from servedby.worker.prober import Probed, make_prober
from servedby.worker.scheduler import Scheduler

log = logging.getLogger("servedby.worker")

_MAX_BATCH = 500
_STORE_RETRY_S = 1.0
_TIDY_S = 600.0


class _Worker:
    def __init__(self, start: Start, replies: IO[bytes]) -> None:
        self._start, self._config = start, start.config
        self._replies, self._replying = replies, threading.Lock()
        self._inbox: asyncio.Queue[Item] = asyncio.Queue()
        self._draining = False
        self._store = Store(start.data_dir.database)
        self._hasher = Hasher(start.data_dir.hash_secret())
        self._ingest = Ingest(self._store, self._hasher, self._config)
        self._announcer = Announcer()
        self._metrics = Metrics()
        self._metrics.registry.register(StoredState(self._store))
        self._metrics.worker_restarts.inc(start.restarts)
        is_probing = self._config.probes.enabled
        self._routes = [
            configured_route(entry, os.environ, self._hasher)
            for entry in (self._config.targets if is_probing else ())
        ]
        self._keyring = self._make_keyring() if is_probing else None

    async def run(self, messages: Iterator[Item]) -> None:
        runner = web.AppRunner(
            make_app(self._metrics.registry, is_ready=lambda: not self._draining),
            access_log=None,
            shutdown_timeout=0.5,
        )
        await runner.setup()
        if self._start.admin_fd is not None:
            await web.SockSite(runner, socket.socket(fileno=self._start.admin_fd)).start()
        async with asyncio.TaskGroup() as group:
            jobs = [
                group.create_task(job())
                for job in (self._beat, self._consume, self._probe, self._tidy)
            ]
            await asyncio.to_thread(self._fill_inbox, messages, asyncio.get_running_loop())
            # The proxy waits for our last word before it closes the pipe, unless it was killed.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._inbox.join(), 3 * _STORE_RETRY_S)
            for job in jobs:
                job.cancel()
        await runner.cleanup()
        self._store.close()

    def _make_keyring(self) -> Keyring:
        return Keyring(
            self._config.probes,
            self._hasher,
            self._routes,
            self._start.lenders,
            on_new_lender=lambda host, account: self._reply(Lender(host, account)),
        )

    def _fill_inbox(self, messages: Iterator[Item], loop: asyncio.AbstractEventLoop) -> None:
        for message in messages:
            self._draining |= isinstance(message, Draining)
            loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def _reply(self, message: Done | Lender) -> None:
        with self._replying, suppress(BrokenPipeError):
            send(self._replies, message)

    async def _beat(self) -> None:
        while True:
            self._reply(Done(0))
            await asyncio.sleep(HEARTBEAT_S)

    async def _tidy(self) -> None:
        while True:
            with suppress(StoreUnavailableError):
                await asyncio.to_thread(self._drop_expired)
            await asyncio.sleep(_TIDY_S)

    def _drop_expired(self) -> None:
        with self._store.write() as db:
            captures.prune(db, time.time())

    async def _consume(self) -> None:
        while True:
            batch = [await self._inbox.get()]
            while len(batch) < _MAX_BATCH and not self._inbox.empty():
                batch.append(self._inbox.get_nowait())
            if records := [item for item in batch if not isinstance(item, Draining)]:
                self._publish(await self._store_patiently(records))
            self._reply(Done(len(batch)))
            for _ in batch:
                self._inbox.task_done()

    async def _store_patiently(self, records: list[Capture | Gap]) -> Ingested:
        """While this waits, the proxy's outbox fills, and counts what it has to drop."""
        parsed, reported = await asyncio.to_thread(self._ingest.parse, records), False
        while True:
            try:
                return await asyncio.to_thread(self._ingest.file, parsed)
            except StoreUnavailableError as error:
                self._metrics.store_failures.inc()
                if not reported:
                    log.error("%s Retrying; traffic is unaffected.", error)
                reported = True
                await asyncio.sleep(_STORE_RETRY_S)

    def _publish(self, ingested: Ingested) -> None:
        for seen in ingested.sightings:
            self._metrics.count_exchange(seen.exchange)
            self._announcer.exchange(seen.exchange)
            if self._keyring:
                self._keyring.offer(seen.reading)
        for gap in ingested.gaps:
            self._metrics.count_gap(gap)
            self._announcer.gap(gap)
        for news in ingested.news:
            self._announcer.news(news)

    async def _probe(self) -> None:
        if self._keyring is None:
            return
        async with open_session(self._start.trusted_roots) as session:
            services = Services(session, Prices(self._config.prices), self._hasher)
            prober = make_prober(self._store, self._config, services, self._routes)
            prober.on_news, prober.on_round = self._announcer.news, self._count_round
            await Scheduler(prober, self._keyring, self._metrics, random.Random()).run()

    def _count_round(self, probed: Probed) -> None:
        round_, caller = probed.filed.round, probed.caller
        self._metrics.count_round(
            caller.route.target,
            round_.probe,
            round_.outcome,
            caller.spent_in_all,
            stopped=probed.asked.out_of_budget,
        )


def main() -> None:
    # A stray print must not end up between our messages.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    messages = receive(sys.stdin.buffer)
    if not isinstance(start := next(messages, None), Start):
        return
    set_up_logging(start.logs)
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(_Worker(start, replies).run(messages))
    except Exception as error:  # noqa: BLE001 - a traceback could quote a key
        log.error("The worker failed: %s", locate(error))
        os._exit(1)
    os._exit(0)  # Without waiting for a thread that is stuck on the pipe or the store.


if __name__ == "__main__":
    main()
