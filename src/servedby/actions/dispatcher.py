"""Works through the outbox. Any number of processes may: each claims what it sends."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import aiohttp

from servedby.actions import planning
from servedby.actions.channels import SERVICES
from servedby.actions.delivery import TIMEOUT_S, DeliveryError, deliver
from servedby.config import Config
from servedby.config.actions import Action, Channel
from servedby.core.times import DAY_S, is_in_the_future
from servedby.store import Connection, Store, actions
from servedby.store.actions import ActionRecord, State

log = logging.getLogger(__name__)

_CLAIM_S = 4 * TIMEOUT_S
_FIRST_RETRY_S, _MAX_RETRY_S = 2.0, 900.0
_GIVE_UP_S = DAY_S

type Job = tuple[ActionRecord, Channel | Action | None]


@dataclass(frozen=True, slots=True)
class Dispatcher:
    store: Store
    config: Config
    connect: Callable[[], aiohttp.ClientSession]
    clock: Callable[[], float] = time.time

    def claim(self) -> list[Job]:
        """Plan for any news, and take the next due message of each channel."""
        with self.store.read() as db:  # Most looks find nothing, and need no write lock.
            if not planning.has_news(db) and not self._due(db):
                return []
        with self.store.write() as db:
            now = self.clock()
            planning.plan(db, self.config, now)
            jobs = self._due(db)
            for record, trigger in jobs:
                # A command may not be safe to run twice, so even a crash does not repeat it.
                state = State.RUNNING if _is_command(trigger) else State.PENDING
                attempts, due_at = record.attempts + 1, now + _CLAIM_S
                actions.update(db, record.id, now, state=state, attempts=attempts, due_at=due_at)
            return jobs

    async def carry_out(self, record: ActionRecord, trigger: Channel | Action | None) -> None:
        state, detail, wait_s = State.DONE, "", 0.0
        try:
            if trigger is None:
                raise DeliveryError("it is no longer in the config")
            notification_id = hashlib.sha256(
                f"{record.key} {record.created_at}".encode()
            ).hexdigest()
            async with self.connect() as session:
                await deliver(session, trigger, notification_id[:32], record.payload)
        except DeliveryError as error:
            is_late = self.clock() - record.created_at > _GIVE_UP_S
            is_final = is_late or trigger is None or _is_command(trigger)
            state, detail = State.FAILED if is_final else State.PENDING, str(error)
            backoff_s = _FIRST_RETRY_S * 2 ** min(record.attempts, 16)
            wait_s = min(max(backoff_s, error.wait_s), _MAX_RETRY_S)
            log.warning("%s %s failed: %s.", record.kind.capitalize(), record.name, detail)
        await asyncio.to_thread(self._settle, record, state, detail, wait_s)

    async def drain(self) -> None:
        """All that can be sent within a few seconds, for a command that will not stay."""
        while jobs := await asyncio.to_thread(self.claim):
            await asyncio.gather(*(self.carry_out(*job) for job in jobs))
            with self.store.read() as db:
                if any(not each.attempts for each in actions.in_state(db, State.PENDING)):
                    await asyncio.sleep(max(_pause_s(trigger) for _, trigger in jobs))

    def _due(self, db: Connection) -> list[Job]:
        # Only the oldest of each, so that a resolution never overtakes its opening.
        oldest: dict[tuple[str, str], ActionRecord] = {}
        for record in actions.in_state(db, State.PENDING):
            oldest.setdefault((record.kind, record.name), record)
        triggers: dict[tuple[str, str], Channel | Action] = {
            **{("notify", each.name): each for each in self.config.all_channels},
            **{(each.do, each.name): each for each in self.config.actions},
        }
        now = self.clock()

        def is_due(key: tuple[str, str], record: ActionRecord) -> bool:
            rested_at = actions.last_attempt_at(db, *key, now) + _pause_s(triggers.get(key))
            return now >= max(record.due_at, rested_at) or is_in_the_future(record.updated_at, now)

        return [
            (record, triggers.get(key)) for key, record in oldest.items() if is_due(key, record)
        ]

    def _settle(self, record: ActionRecord, state: State, detail: str, wait_s: float) -> None:
        with self.store.write() as db:
            now = self.clock()
            actions.update(db, record.id, now, state=state, detail=detail, due_at=now + wait_s)


def _is_command(trigger: Channel | Action | None) -> bool:
    return isinstance(trigger, Action) and bool(trigger.command)


def _pause_s(trigger: Channel | Action | None) -> float:
    service = SERVICES.get(trigger.to) if isinstance(trigger, Channel) else None
    return service.pause_s if service else 0.0
