"""Sends each target's probes when they are due. Due times are stored, so restarts add no rounds."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from servedby.checks.memory import Memory
from servedby.checks.names import mismatch_signals, snapshot_signals
from servedby.config.schema import Models
from servedby.core.errors import locate
from servedby.core.exchange import Target
from servedby.core.findings import Signal
from servedby.core.words import ProbeOutcome
from servedby.metrics.live import Metrics
from servedby.probes.asking import Asked, ask_round
from servedby.probes.battery import Battery
from servedby.probes.history import file_round
from servedby.store import Connection, Store, StoreUnavailableError, states, targets
from servedby.upstream.caller import Caller, Habits, Services
from servedby.upstream.routes import Route
from servedby.verdicts.ledger import News, record
from servedby.worker import pacing
from servedby.worker.keyring import Keyring
from servedby.worker.sightings import identified

log = logging.getLogger(__name__)

_NEW_TARGET_POLL_S = 0.25
_STORE_POLL_S = 30.0
_CLAIM_S = 900.0
_CONCURRENT_ROUNDS = 4


@dataclass(slots=True)
class _Schedule:
    due_at: float = 0.0
    failures_running: int = 0
    settings: str = ""
    """The interval and budget under which `due_at` was set."""


@dataclass(slots=True)
class Scheduler:
    store: Store
    keyring: Keyring
    batteries: Sequence[Battery]
    services: Services
    models: Models
    metrics: Metrics
    announce: Callable[[News], None]
    rng: random.Random

    async def run(self) -> None:
        slots = asyncio.Semaphore(_CONCURRENT_ROUNDS)
        tasks: dict[Target, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                tasks = {target: task for target, task in tasks.items() if not task.done()}
                for target in self.keyring.routes(time.time()).keys() - tasks.keys():
                    log.info("Probing %s, account %s.", target, target.account)
                    tasks[target] = group.create_task(self._keep_probing(target, slots))
                await asyncio.sleep(_NEW_TARGET_POLL_S)

    async def _keep_probing(self, target: Target, slots: asyncio.Semaphore) -> None:
        while route := self.keyring.routes(time.time()).get(target):
            due_times = [time.time() + _STORE_POLL_S]
            for battery in self.batteries:
                try:
                    async with slots:
                        due_times.append(await self._probe_if_due(route, battery))
                except StoreUnavailableError:
                    self.metrics.store_failures.inc()
                except Exception as error:  # noqa: BLE001 - the schedule outlives any one round
                    self.metrics.probe_failures.inc()
                    log.error("The %s probe of %s failed: %s", battery.name, target, locate(error))
            await asyncio.sleep(min(due_times) - time.time())

    async def _probe_if_due(self, route: Route, battery: Battery) -> float:
        """Return when the next round is due."""
        claim = await asyncio.to_thread(self._claim, route, battery)
        if not isinstance(claim, Caller):
            return claim
        asked = await ask_round(battery, claim, self.rng)
        return await asyncio.to_thread(self._conclude, claim, battery, asked)

    def _claim(self, route: Route, battery: Battery) -> Caller | float:
        """Take a due round before another process does, or say when it will be due."""
        now, target = time.time(), route.target
        settings = f"{battery.every_s} {self.services.purse.budget}"
        with self.store.write() as db:
            schedule = states.load(db, target, f"schedule:{battery.name}", _Schedule)
            if schedule.due_at > now and schedule.settings == settings:
                return schedule.due_at
            schedule.due_at, schedule.settings = now + min(battery.every_s, _CLAIM_S), settings
            states.save(db, target, f"schedule:{battery.name}", schedule)
            habits = states.load(db, target, "habits", Habits)
            return Caller(self.services, route, targets.ensure(db, target, now), habits)

    def _conclude(self, caller: Caller, battery: Battery, asked: Asked) -> float:
        now, target = time.time(), caller.route.target
        probed_targets = max(len(self.keyring.routes(now)), 1)
        affordable_s = self.services.purse.affordable_interval_s(caller.spent, probed_targets)

        with self.store.write() as db:
            filed = file_round(db, caller.route, caller.target_id, battery, asked, now)
            signals = [*self._check_names(db, asked), *filed.signals]
            news = [record(db, caller.target_id, signal, now) for signal in signals]

            schedule = states.load(db, target, f"schedule:{battery.name}", _Schedule)
            is_invalid = filed.round.outcome is ProbeOutcome.INVALID
            schedule.failures_running = schedule.failures_running + 1 if is_invalid else 0
            pause_s = pacing.pause_s(
                filed, battery.every_s, affordable_s, schedule.failures_running, self.rng
            )
            if asked.out_of_budget:
                pause_s = pacing.until_new_budget_s(now, self.rng)
            schedule.due_at = now + max(pause_s, caller.retry_after_s)
            states.save(db, target, f"schedule:{battery.name}", schedule)
            states.save(db, target, "habits", caller.habits)

        self.metrics.count_round(
            target, battery.name, filed.round.outcome, caller.spent, stopped=asked.out_of_budget
        )
        if asked.out_of_budget or schedule.failures_running == 1:
            log.warning("The %s probe of %s stopped: %s.", battery.name, target, asked.problem)
        for each in filter(None, news):
            self.announce(each)
        return schedule.due_at

    def _check_names(self, db: Connection, asked: Asked) -> list[Signal]:
        answered = [identified(reading, self.models) for reading in asked.answered]
        if answered:
            targets.note_activity(db, answered, counted=0)
        memory, signals = Memory(db), list[Signal]()
        for exchange in answered:
            # Apart from the traffic's: an upstream may treat apps and probes differently.
            signals += mismatch_signals(exchange, memory, "probe_names")
            signals += snapshot_signals(exchange, memory)
        memory.save()
        return signals
