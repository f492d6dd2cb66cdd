"""Sends each target's probes when they are due. Due times are stored, so restarts add no rounds."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial

from servedby.config.probes import Probes
from servedby.core.exchange import Target
from servedby.core.phrases import phrase
from servedby.core.rounds import FORK
from servedby.core.words import PROBE_NAMES
from servedby.messages import say
from servedby.probes.forks import probe_fork
from servedby.probes.rounds import Probed, RoundRunner
from servedby.probes.schedule.keyring import Keyring, KeyTrouble
from servedby.probes.schedule.leasing import Leases
from servedby.probes.schedule.pacing import Schedule, until_new_budget_s
from servedby.store import StoreUnavailableError, incidents, orders, states, targets, unprobed
from servedby.store.orders import Order
from servedby.upstream.budget import affordable_interval_s
from servedby.upstream.routes import Route
from servedby.upstream.senders import CommandRoute
from servedby.verdicts.judge import judge

log = logging.getLogger(__name__)

_POLL_S = 0.5
_STORE_POLL_S = 5.0
_CLAIM_S = 900.0
_CONCURRENT_ROUNDS = 4
FOLLOW_ACTIVITY = ("tokens", "words", FORK)
# Every call through a client pays for that client's own long prompt.
_WITH_FEW_CALLS = ("numbers", "bank")


def scheduled_probes(settings: Probes, route: Route) -> list[str]:
    names = _WITH_FEW_CALLS if isinstance(route, CommandRoute) else PROBE_NAMES
    return [name for name in names if settings.of(name).enabled]


@dataclass(slots=True)
class Scheduler:
    runner: RoundRunner
    keyring: Keyring
    surviving: Callable[[str], AbstractContextManager[None]]
    """Guards a step of the given name, so that its failure is counted and ends nothing else."""
    rng: random.Random
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_CONCURRENT_ROUNDS))
    _leases: Leases = field(init=False)
    _probes: dict[Target, list[str]] = field(default_factory=dict)
    _declined: set[tuple[int, Target]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._leases = Leases(self.runner.store)

    async def run(self) -> None:
        tasks: dict[Target, asyncio.Task[None]] = {}
        noted: set[Target] = set()
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    with self.surviving("Renewing leases"):
                        self._probes = self._probes_by_target()
                        if self._leases.is_due(wanted := set(self._probes)):
                            await asyncio.to_thread(self._leases.renew, wanted)
                    for target in tasks.keys() - self._leases.held:
                        tasks[target].cancel()
                    tasks = {target: task for target, task in tasks.items() if not task.done()}
                    for target in self._leases.held - tasks.keys():
                        log.info(
                            "Watching over %s, account %s, with probes.", target, target.account
                        )
                        tasks[target] = group.create_task(self._keep_probing(target))
                    with self.surviving("Noting subscriptions"):
                        for target in (self.keyring.on_plans | self.keyring.on_logins) - noted:
                            await asyncio.to_thread(self._note_plan, target)
                            noted.add(target)
                    with self.surviving("Taking orders"):
                        for order, target in await asyncio.to_thread(self._take_orders):
                            group.create_task(self._carry_out(order, target))
                    await asyncio.sleep(_POLL_S)
        finally:
            with suppress(StoreUnavailableError):
                self._leases.renew(set())

    def _note_plan(self, target: Target) -> None:
        routes = self.keyring.routes(time.time())
        senders = {
            t.model: t.host for t, route in routes.items() if isinstance(route, CommandRoute)
        }
        if target not in routes:
            is_plan = target in self.keyring.on_plans
            reason = phrase("unprobed.plan") if is_plan else phrase("unprobed.login")
            if target.model in senders:
                reason = phrase("unprobed.sent_through", sender=senders[target.model])
            with self.runner.store.write() as db:
                unprobed.put(db, target, reason)
            log.warning("%s: %s", target, say(reason))

    def _probes_by_target(self) -> dict[Target, list[str]]:
        settings = self.runner.config.probes
        routes = self.keyring.routes(time.time())
        names = {target: scheduled_probes(settings, route) for target, route in routes.items()}
        if settings.fork:
            for target in {each.latest.target for each in self.keyring.conversations().values()}:
                names.setdefault(target, []).append(FORK)
        return names

    async def _keep_probing(self, target: Target) -> None:
        while (names := self._probes.get(target)) is not None:
            wake_at = time.time() + _STORE_POLL_S
            for name in names:
                with self.surviving(f"The {name} probe of {target}"):
                    wake_at = min(wake_at, await self._probe_if_due(target, name))
            await asyncio.sleep(max(wake_at - time.time(), 0.01))

    async def _probe_if_due(self, target: Target, name: str) -> float:
        """Return when the next round is due at the latest."""
        schedule, is_claimed = await asyncio.to_thread(self._claim, target, name)
        if not is_claimed:
            return max(schedule.due_at, schedule.allowed_at)
        probed = None
        try:
            if self.runner.config.probes.mode == "nudge":
                log.warning("A %s probe of %s is due: servedby probe now", name, target)
            elif start := await self._round(target, name, None, on_schedule=True):
                async with self._slots:
                    probed = await start()
        except asyncio.CancelledError:
            schedule.allowed_at = 0.0  # We are stopping: the next process may go on at once.
            with suppress(StoreUnavailableError):
                self._save(target, name, schedule)
            raise
        self._plan(target, name, schedule, probed)
        await asyncio.to_thread(self._save, target, name, schedule)
        return schedule.due_at

    async def _round(
        self, target: Target, name: str, conversation_id: str | None, *, on_schedule: bool
    ) -> Callable[[], Awaitable[Probed]] | None:
        if name == FORK:
            known = self.keyring.conversations()
            own = [key for key, each in known.items() if each.latest.target == target]
            conversation = known.get(conversation_id or (own or [""])[-1])
            return partial(probe_fork, self.runner, conversation) if conversation else None
        route = self.keyring.routes(time.time()).get(target)
        kind = await asyncio.to_thread(self.runner.kind, name, route) if route else None
        if not route or not kind or (on_schedule and not kind.is_worth_scheduling):
            return None
        return partial(self.runner.run, route, kind)

    def _every_s(self, name: str) -> float:
        # A fork follows activity alone, and has no interval of its own.
        return _CLAIM_S * 10**6 if name == FORK else self.runner.config.probes.of(name).every_s

    def _claim(self, target: Target, name: str) -> tuple[Schedule, bool]:
        """Take a due round before another process does."""
        settings = self.runner.config.probes
        stamp = f"{self._every_s(name)} {settings.budget} {settings.mode}"
        activity = settings.activity if name in FOLLOW_ACTIVITY else None
        # Most looks find nothing due, and should not take the write lock to find that out.
        for transaction in (self.runner.store.read, self.runner.store.write):
            with transaction() as db:
                now, record = time.time(), targets.get(db, target)
                schedule = states.load(db, target, f"schedule:{name}", Schedule)
                standing = incidents.standing(db, record.id) if record else []
                suspicions = [
                    each.first_at
                    for each in standing
                    if each.finding.source != name and judge([each.finding]).onset
                ]
                exchanges = record.exchanges if record else 0
                is_due = schedule.is_due(now, exchanges, activity, max(suspicions, default=0.0))
                # We hold the lease, so a round that another process began will never end.
                is_orphaned = schedule.claimed_by not in ("", self._leases.holder)
                if not (is_due or is_orphaned) and schedule.settings == stamp:
                    return schedule, False
                if transaction == self.runner.store.write:
                    schedule.allowed_at = now + min(self._every_s(name), _CLAIM_S)
                    schedule.exchanges, schedule.settings = exchanges, stamp
                    schedule.claimed_by = self._leases.holder
                    states.save(db, target, f"schedule:{name}", schedule)
        return schedule, True

    def _plan(self, target: Target, name: str, schedule: Schedule, probed: Probed | None) -> None:
        now, settings = time.time(), self.runner.config.probes
        if probed is None:
            # A bank may be imported at any time, and is then soon put to use.
            wait_s = min(self._every_s(name), _STORE_POLL_S * 12)
            is_nudge = settings.mode == "nudge"
            schedule.last_at, schedule.allowed_at = now, 0.0
            schedule.due_at = now + (self._every_s(name) if is_nudge else wait_s)
            return
        everything = self._probes_by_target()
        affordable_s = affordable_interval_s(
            settings.budget,
            probed.caller.spent_in_all,
            len(everything) or 1,
            len(everything.get(target, "1")),
        )
        schedule.plan(probed.filed, now, self._every_s(name), affordable_s, self.rng)
        if name == FORK and probed.filed.has_joined_baseline:
            schedule.due_at = now + self._every_s(name)
        wait_s = probed.caller.retry_after_s
        if probed.asked.out_of_budget:
            wait_s = until_new_budget_s(now, self.rng)
        schedule.allowed_at = max(schedule.allowed_at, now + wait_s)
        if probed.asked.out_of_budget or schedule.failures_running == 1:
            problem = probed.filed.round.problem or phrase("problem.too_few")
            log.warning("The %s probe of %s stopped: %s.", name, target, say(problem))

    def _save(self, target: Target, name: str, schedule: Schedule) -> None:
        schedule.claimed_by = ""
        with self.runner.store.write() as db:
            states.save(db, target, f"schedule:{name}", schedule)

    def _take_orders(self) -> list[tuple[Order, Target]]:
        with self.runner.store.read() as db:
            waiting = orders.waiting(db)
            by_id = {each.id: each.target for each in targets.listed(db)} if waiting else {}
        routes, conversations = self.keyring.routes(time.time()), self.keyring.conversations()
        taken, declined = [], set()
        for order in waiting:
            target = by_id[order.target_id]
            if order.conversation in conversations if order.conversation else target in routes:
                with self.runner.store.write() as db:
                    taken += [(order, target)] if orders.take(db, order.id) else []
            elif trouble := self.keyring.trouble(target, time.time()):
                declined.add((order.id, target))
                # A replica that has not seen the key must not speak for one that has.
                if (order.id, target) not in self._declined and trouble is not KeyTrouble.NOT_SEEN:
                    with self.runner.store.write() as db:
                        unprobed.decline(db, target, trouble, time.time())
        self._declined = declined
        return taken

    async def _carry_out(self, order: Order, target: Target) -> None:
        round_ids: list[int] = []
        try:
            for name in order.probes:
                with self.surviving(f"The {name} probe of {target}"):
                    start = await self._round(target, name, order.conversation, on_schedule=False)
                    round_ids += filter(None, [start and (await start()).filed.round.id])
        finally:  # A reload cancels us, and whoever gave the order is still waiting.
            with self.surviving("Reporting on an order"):
                await asyncio.to_thread(self._complete, order, round_ids)

    def _complete(self, order: Order, round_ids: list[int]) -> None:
        with self.runner.store.write() as db:
            orders.complete(db, order.id, round_ids)
