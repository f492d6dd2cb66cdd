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
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from aiohttp import web

from servedby.actions.courier import Courier
from servedby.admin.app import make_app
from servedby.core.capture import Capture, Gap
from servedby.core.errors import locate
from servedby.core.hashing import Hasher
from servedby.core.steering import Directive
from servedby.metrics.live import Metrics
from servedby.metrics.stored import StoredState
from servedby.proxy.logs import set_up_logging
from servedby.proxy.messages import (
    HEARTBEAT_S,
    Done,
    Draining,
    Lender,
    Start,
    Steer,
    Vitals,
    receive,
    send,
)
from servedby.proxy.outbox import Item
from servedby.store import Store, StoreUnavailableError
from servedby.upstream.caller import Services
from servedby.upstream.prices import Prices
from servedby.upstream.transport import open_session
from servedby.worker.acting import Actor
from servedby.worker.announcer import Announcer
from servedby.worker.ingest import Ingest, Ingested
from servedby.worker.jobs import keep_tidy, surviving
from servedby.worker.keyring import Keyring
from servedby.worker.prober import Probed, make_prober
from servedby.worker.scheduler import Scheduler

log = logging.getLogger("servedby.worker")

_MAX_BATCH = 500
_STORE_RETRY_S = 1.0
_LAST_SENDS_S = 3.0


class _Worker:
    def __init__(self, start: Start, replies: IO[bytes]) -> None:
        self._replies, self._replying = replies, threading.Lock()
        self._inbox: asyncio.Queue[Item] = asyncio.Queue()
        self._draining = False
        self._store = Store.of(start.config, start.data_dir)
        self._hasher = Hasher(start.data_dir.hash_secret())
        self._ingest = Ingest(self._store, self._hasher, start.config)
        self._announcer = Announcer()
        self._metrics = Metrics()
        self._metrics.registry.register(StoredState(self._store, self._metrics.has_labels))
        self._metrics.worker_restarts.inc(start.restarts)
        self._keyring = Keyring(
            self._hasher,
            start.lenders,
            on_new_lender=lambda host, account: self._reply(Lender(host, account)),
        )
        self._has_news, self._has_new_config = asyncio.Event(), asyncio.Event()
        self._sending: set[asyncio.Task[None]] = set()
        self._adopt(start)

    def _adopt(self, start: Start) -> None:
        """Borrowed keys, conversations and counters outlive a reload."""
        self._start = start
        self._keyring.configure(start.config.probes, start.routes)
        self._ingest.configure(start.config)
        self._has_new_config.set()

    async def run(self, messages: Iterator[Item | Start | Vitals]) -> None:
        app = make_app(
            self._metrics.registry, lambda: not self._draining, lambda: self._start.admin_token
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        if self._start.admin_fd is not None:
            await web.SockSite(runner, socket.socket(fileno=self._start.admin_fd)).start()
        async with asyncio.TaskGroup() as group:
            jobs = [group.create_task(job()) for job in (self._beat, self._consume, self._work)]
            await asyncio.to_thread(self._fill_inbox, messages, asyncio.get_running_loop())
            # The proxy waits for our last word before it closes the pipe, unless it was killed.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._inbox.join(), 3 * _STORE_RETRY_S)
            for job in jobs:
                job.cancel()
        if self._sending:
            await asyncio.wait(self._sending, timeout=_LAST_SENDS_S)
        await runner.cleanup()
        self._store.close()

    def _fill_inbox(
        self, messages: Iterator[Item | Start | Vitals], loop: asyncio.AbstractEventLoop
    ) -> None:
        for message in messages:
            if isinstance(message, Vitals):
                self._metrics.queue_bytes.set(message.queue_bytes)
                self._metrics.reload_ok.set(message.is_config_current)
            elif isinstance(message, Start):
                loop.call_soon_threadsafe(self._adopt, message)
            else:
                self._draining |= isinstance(message, Draining)
                loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def _reply(self, message: Done | Lender | Steer) -> None:
        with self._replying, suppress(BrokenPipeError):
            send(self._replies, message)

    async def _beat(self) -> None:
        while True:
            self._reply(Done(0))
            await asyncio.sleep(HEARTBEAT_S)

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
            if self._start.config.probes.enabled:
                self._keyring.offer(seen.reading)
        for gap in ingested.gaps:
            self._metrics.count_gap(gap)
            self._announcer.gap(gap)
        for news in ingested.news:
            self._announcer.news(news)
            self._has_news.set()

    async def _work(self) -> None:
        """The jobs that depend on the config, which start anew when it changes."""
        while True:
            self._has_new_config.clear()
            config = self._start.config
            connect = partial(open_session, self._start.trusted_roots, self._start.via)
            async with connect() as session, asyncio.TaskGroup() as group:
                courier = Courier(self._store, config, connect)
                jobs = [
                    Actor(courier, self._metrics, self._steer, self._has_news, self._sending).run(),
                    keep_tidy(self._store, config.retention, self._metrics),
                    self._probe(Services(session, Prices(config.prices), self._hasher)),
                ]
                tasks = [group.create_task(job) for job in jobs]
                await self._has_new_config.wait()
                for task in tasks:
                    task.cancel()

    def _steer(self, directives: list[Directive]) -> None:
        self._keyring.withheld = {each.target for each in directives}
        self._reply(Steer(directives))

    async def _probe(self, services: Services) -> None:
        if not self._start.config.probes.enabled:
            return
        with surviving("Probing", self._metrics):  # A suite's file may have been broken since.
            routes = list(self._start.routes)
            prober = make_prober(self._store, self._start.config, services, routes)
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
