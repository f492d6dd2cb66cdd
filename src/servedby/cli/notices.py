"""Tells the user of incidents while their program runs. It reads the store, so it works alike with
a proxy of our own and with a running `serve`."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from servedby.actions import desktop, glance
from servedby.cli.terminal import Terminal
from servedby.config import Config
from servedby.core.errors import locate
from servedby.core.findings import Incident
from servedby.core.phrases import Language, phrase
from servedby.core.programs import run_program
from servedby.core.words import Severity
from servedby.messages import say
from servedby.store import Connection, Store, StoreUnavailableError, incidents, targets

log = logging.getLogger(__name__)

_POLL_S = 1.0
_DESKTOP_TIMEOUT_S = 3.0
_MAX_AT_ONCE = 3


@dataclass(frozen=True, slots=True)
class Notice:
    title: str
    body: str


@dataclass(slots=True)
class Lookout:
    """Each incident is told once, and again if it gets graver."""

    started_at: float
    language: Language
    _told: dict[int, Severity] = field(default_factory=dict)

    def look(self, db: Connection) -> tuple[str | None, list[Notice]]:
        """The title, once there has been anything to tell, and what is new."""
        ours = glance.gravest_first(self._of_this_run(db))
        new = [
            each
            for each in ours
            if each.id not in self._told or each.severity.rank > self._told[each.id].rank
        ]
        notices = [self._notice(db, each) for each in new[:_MAX_AT_ONCE]]
        self._told |= {each.id: each.severity for each in new}
        still_open = [each for each in ours if each.resolved_at is None]
        what = glance.alarm_of(db, still_open) if still_open else phrase("line.over")
        return say(phrase("line", what=what), self.language) if self._told else None, notices

    def _of_this_run(self, db: Connection) -> list[Incident]:
        """An older incident counts from the moment that its model is used again."""
        listed = list(filter(glance.needs_attention, incidents.current(db, self.started_at)))
        records = targets.listed(db) if listed else []
        used = {each.target for each in records if each.last_seen_at >= self.started_at}
        return [each for each in listed if each.opened_at >= self.started_at or each.target in used]

    def _notice(self, db: Connection, incident: Incident) -> Notice:
        title = phrase("line", what=glance.alarm_of(db, [incident]))
        body = phrase("cli.notice", what=incident.what, id=incident.id)
        return Notice(say(title, self.language), say(body, self.language))


@contextmanager
def telling(
    store: Store, config: Config, terminal: Terminal | None, started_at: float
) -> Iterator[None]:
    """In a thread, since a terminal can block, and the proxy's loop must not."""
    lookout, stop = Lookout(started_at, config.language), threading.Event()

    def keep_telling() -> None:
        while not stop.wait(_POLL_S):
            try:
                with store.read() as db:
                    title, notices = lookout.look(db)
                _tell(config, terminal, title, notices)
            except StoreUnavailableError:
                continue
            except Exception as error:  # noqa: BLE001 - a traceback would wreck the screen
                log.error("Telling of an incident failed: %s", locate(error))

    if terminal and "title" in config.run_notices:
        terminal.save_title()
    (thread := threading.Thread(target=keep_telling, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_DESKTOP_TIMEOUT_S)
        if terminal:
            terminal.close()


def _tell(config: Config, terminal: Terminal | None, title: str | None, new: list[Notice]) -> None:
    ways = config.run_notices
    if terminal and title and "title" in ways:
        terminal.set_title(title)
    for notice in new:
        if terminal and "terminal" in ways:
            terminal.notify(notice.title, notice.body)
        # With a channel to the desktop, the worker sends it.
        if "desktop" in ways and all(each.to != "desktop" for each in config.all_channels):
            with suppress(OSError):  # Many machines have no desktop.
                command = desktop.command(notice.title, notice.body)
                asyncio.run(run_program(command, b"", _DESKTOP_TIMEOUT_S))
