"""The worker process: ingests what the proxy sends, runs the probes, serves the admin port.

It ends when its standard input does, so it never outlives the proxy.
"""

import asyncio
import logging
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from aiohttp import web

from servedby.actions.dispatcher import Dispatcher
from servedby.admin.app import make_app
from servedby.admin.context import AdminContext
from servedby.core.errors import locate
from servedby.core.hashing import Hasher
from servedby.core.portable import signals_named
from servedby.core.steering import Directive
from servedby.metrics.live import Metrics
from servedby.metrics.stored import StoredState
from servedby.probes.rounds import Probed, make_runner
from servedby.probes.schedule.keyring import Keyring
from servedby.probes.schedule.scheduler import Scheduler
from servedby.processes.logs import set_up_logging
from servedby.processes.pipe import (
    HEARTBEAT_S,
    Done,
    Item,
    Lender,
    Start,
    Steer,
    Vitals,
    receive,
    send,
)
from servedby.processes.speed import calm_the_collector, give_way, release_memory, reuse_memory
from servedby.store import Store
from servedby.upstream.caller import Services
from servedby.upstream.prices import Prices
from servedby.upstream.transport import open_session
from servedby.worker.acting import Actor
from servedby.worker.admin_port import serve_admin_port
from servedby.worker.announcer import Announcer
from servedby.worker.ingest import Ingest, Ingested
from servedby.worker.intake import Intake
from servedby.worker.jobs import keep_tidy, surviving
from servedby.worker.line_keeper import LineKeeper
from servedby.worker.scoring import keep_scoring

log = logging.getLogger("servedby.worker")

_LAST_STORES_S = 10.0
_LAST_SENDS_S = 3.0

type _Message = list[Item] | Start | Vitals


class _Worker:
    def __init__(self, start: Start, replies: IO[bytes]) -> None:
        self._replies, self._replying = replies, threading.Lock()
        self._vitals, self._heard_at = Vitals(0, True, True), time.monotonic()
        self._store = Store.of(start.config, start.data_dir)
        self._hasher = Hasher(start.data_dir.hash_secret())
        self._ingest = Ingest(self._store, self._hasher, start.config)
        self._announcer = Announcer()
        self._metrics = Metrics()
        self._metrics.registry.register(StoredState(self._store, self._metrics.has_labels))
        self._metrics.worker_restarts.inc(start.restarts)
        self._metrics.patches_on.set(start.config.patches)
        self._intake = Intake(
            self._ingest, self._metrics, self._publish, has_replicas=bool(start.config.database)
        )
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
        self._start, self._adopted_at = start, time.time()
        self._keyring.configure(start.config, start.resolved.routes)
        self._ingest.configure(start.config)
        self._has_new_config.set()

    def _proxy_silent_s(self) -> float:
        return time.monotonic() - self._heard_at

    def _context(self) -> AdminContext:
        start = self._start
        return AdminContext(
            start.config,
            start.config_file,
            start.data_dir,
            start.proxy_url,
            self._vitals.is_ready,
            start.resolved.admin_token,
            config_loaded_at=self._adopted_at,
            is_config_current=self._vitals.is_config_current,
            proxy_silent_s=self._proxy_silent_s(),
            holds_key=lambda target: target in self._keyring.routes(time.time()),
            key_trouble=lambda target: self._keyring.trouble(target, time.time()),
        )

    async def run(self, messages: Iterator[_Message]) -> None:
        app = make_app(self._store, self._metrics.registry, self._context, self._intake.store_spans)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        assert runner.server is not None
        admin = partial(
            serve_admin_port, runner.server, self._start.admin_sockets, self._proxy_silent_s
        )

        line = LineKeeper(self._store, self._start.data_dir, self._intake, self._metrics)
        async with asyncio.TaskGroup() as group:
            storing = group.create_task(self._intake.run())
            jobs = [group.create_task(job()) for job in (admin, self._beat, self._work, line.run)]
            await asyncio.to_thread(self._take_in, messages, asyncio.get_running_loop())
            # The proxy waits for our last word before it closes the pipe, unless it was killed.
            self._intake.close()
            await asyncio.wait([storing], timeout=_LAST_STORES_S)
            for job in (storing, *jobs):
                job.cancel()
        await line.finish()
        if self._sending:
            await asyncio.wait(self._sending, timeout=_LAST_SENDS_S)
        await runner.cleanup()
        self._store.close()

    def _take_in(self, messages: Iterator[_Message], loop: asyncio.AbstractEventLoop) -> None:
        for message in messages:
            self._heard_at = time.monotonic()
            if isinstance(message, Vitals):
                self._metrics.queue_bytes.set(message.queue_bytes)
                self._metrics.reload_ok.set(message.is_config_current)
                self._metrics.ready.set(message.is_ready)
                for name in message.misfit_patches:
                    self._metrics.patch_misfit.labels(name).set(1)
                self._vitals = message
            elif isinstance(message, Start):
                loop.call_soon_threadsafe(self._adopt, message)
            else:
                loop.call_soon_threadsafe(self._intake.put, message)

    def _reply(self, message: Done | Lender | Steer) -> None:
        with self._replying, suppress(BrokenPipeError):
            send(self._replies, message)

    async def _beat(self) -> None:
        while True:
            if not self._intake.is_stuck:  # Or the proxy hears nothing, and replaces us.
                self._reply(Done(0))
            release_memory()
            await asyncio.sleep(HEARTBEAT_S)

    def _publish(self, ingested: Ingested, items: int) -> None:
        self._metrics.skimmed.inc(ingested.skimmed)
        for seen in ingested.parsed:
            if not seen.is_counted:
                self._metrics.count_exchange(seen.exchange)
            self._announcer.exchange(seen.exchange)
            if self._start.config.probes.enabled and not seen.reading.span:
                self._keyring.offer(seen.reading)
        for gap in ingested.gaps:
            self._metrics.count_gap(gap)
            self._announcer.gap(gap)
        for news in ingested.news:
            self._announcer.news(news)
            self._has_news.set()
        self._reply(Done(items))

    async def _work(self) -> None:
        """The jobs that depend on the config, which start anew when it changes."""
        while True:
            self._has_new_config.clear()
            config = self._start.config
            connect = partial(
                open_session, self._start.resolved.trusted_roots, self._start.resolved.via
            )
            async with connect() as session, asyncio.TaskGroup() as group:
                dispatcher = Dispatcher(self._store, config, connect)
                jobs = [
                    Actor(
                        dispatcher, self._metrics, self._steer, self._has_news, self._sending
                    ).run(),
                    keep_tidy(self._store, config.retention, self._metrics, self._announcer.news),
                    keep_scoring(
                        self._store,
                        config.scores.lower_is_better,
                        self._metrics,
                        self._announcer.news,
                    ),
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
            routes = list(self._start.resolved.routes)
            runner = make_runner(self._store, self._start.config, services, routes)
            runner.on_news, runner.on_round = self._announcer.news, self._count_round
            guard = partial(surviving, metrics=self._metrics)
            await Scheduler(runner, self._keyring, guard, random.Random()).run()

    def _count_round(self, probed: Probed) -> None:
        round_, caller = probed.filed.round, probed.caller
        if probed.asked.is_key_rejected:
            self._keyring.note_rejected(caller.route.target)
        elif probed.asked.answered:
            self._keyring.note_accepted(caller.route.target)
        self._metrics.count_round(
            caller.route.target,
            round_.probe,
            round_.outcome,
            caller.spent_in_all,
            stopped=probed.asked.out_of_budget,
        )


def _create_database_apart(start: Start) -> None:
    """Alembic would add a tenth to our memory for good. If the child fails, we try as usual."""
    if sys.platform != "linux" or start.config.database or start.data_dir.database.exists():
        return
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        store = Store.of(start.config, start.data_dir)
        with store.read():
            pass
        store.close()
    finally:
        os._exit(0)


def main() -> None:
    # A stray print must not end up between our messages.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    messages = receive(sys.stdin.buffer)
    if not isinstance(start := next(messages, None), Start):
        return
    set_up_logging(start.logs)
    for number in signals_named("SIGTTOU"):  # We log to a terminal from the background.
        signal.signal(number, signal.SIG_IGN)
    # A service manager signals all our processes. We go when the proxy has finished with us.
    signal.signal(signal.SIGTERM, lambda *_: None)
    _create_database_apart(start)
    calm_the_collector()
    reuse_memory()
    if start.yields_to_traffic:
        give_way()
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(_Worker(start, replies).run(messages))
    except Exception as error:  # noqa: BLE001 - a traceback could quote a key
        log.error("The worker failed: %s", locate(error))
        os._exit(1)
    os._exit(0)  # Without waiting for a thread that is stuck on the pipe or the store.


if __name__ == "__main__":
    main()
