"""Sends the actions that are due, and tells the proxy what to halt or reroute."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass

from servedby.actions import steering
from servedby.actions.dispatcher import Dispatcher, Job
from servedby.core.steering import Directive
from servedby.metrics.live import Metrics
from servedby.worker.jobs import surviving

log = logging.getLogger(__name__)

POLL_S = 0.5
# With no action or channel, there is only news of other processes to discard.
_IDLE_POLL_S = 10.0


@dataclass(slots=True)
class Actor:
    dispatcher: Dispatcher
    metrics: Metrics
    on_directives: Callable[[list[Directive]], None]
    has_news: asyncio.Event
    sending: set[asyncio.Task[None]]
    """These outlive the actor: to cancel one on a reload would be to send it twice."""

    async def run(self) -> None:
        told, config = None, self.dispatcher.config
        poll_s = POLL_S if config.all_actions or config.all_channels else _IDLE_POLL_S
        while True:
            self.has_news.clear()
            with surviving("Steering", self.metrics):
                if (directives := await asyncio.to_thread(self._steer)) != told:
                    self.on_directives(told := directives)
            await asyncio.shield(self._start(self._send_due()))
            with suppress(TimeoutError):
                await asyncio.wait_for(self.has_news.wait(), poll_s)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self.sending.add(task := asyncio.create_task(work))
        task.add_done_callback(self.sending.discard)
        return task

    async def _send_due(self) -> None:
        with surviving("Planning actions", self.metrics):
            for job in await asyncio.to_thread(self.dispatcher.claim):
                self._start(self._carry_out(job))

    async def _carry_out(self, job: Job) -> None:
        with surviving(f"The action {job[0].name}", self.metrics):
            await self.dispatcher.carry_out(*job)
            self.has_news.set()

    def _steer(self) -> list[Directive]:
        store, rules = self.dispatcher.store, self.dispatcher.config.all_actions
        with store.read() as db:
            if not steering.changes(db, rules):
                return steering.directives(db)
        with store.write() as db:
            steering.apply(db, due := steering.changes(db, rules), time.time())
            directives = steering.directives(db)
        for each in due.start:
            dry = " (a dry run)" * each.action.dry_run
            log.warning("Action %s%s begins for %s.", each.action.name, dry, each.incident.target)
        for record in due.end:
            log.info("Action %s ends for %s.", record.name, record.target)
        return directives
