"""Keeps the status line up to date, and vouches for it only while that is so."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from servedby import status_line
from servedby.actions import glance
from servedby.core.datadir import DataDir
from servedby.metrics.live import Metrics
from servedby.store import Store
from servedby.worker.intake import Intake
from servedby.worker.jobs import surviving

_EVERY_S = 2.0
_LAST_WORD_S = 2.0


@dataclass(frozen=True, slots=True)
class LineKeeper:
    store: Store
    data_dir: DataDir
    intake: Intake
    metrics: Metrics

    async def run(self) -> None:
        while True:
            # An exchange that waits to be stored may be the bad one.
            if await asyncio.to_thread(self._publish) and self.intake.lag_s < _EVERY_S:
                with suppress(OSError):
                    status_line.vouch(self.data_dir.root)
            await asyncio.sleep(_EVERY_S)

    async def finish(self) -> None:
        """Another proxy on the same folder will vouch again in a moment."""
        status_line.stop_vouching(self.data_dir.root)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(self._publish), _LAST_WORD_S)

    def _publish(self) -> bool:
        # A full disk would otherwise be logged every time.
        with surviving("The status line", self.metrics), suppress(OSError), self.store.read() as db:
            glance.publish(db, self.data_dir, time.time())
            return True
        return False
