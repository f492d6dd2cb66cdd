"""Whether the proxy is alive, and whether a request can pass. Any thread may ask, at no cost."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable

from servedby.core.limits import FROZEN_AFTER_S

log = logging.getLogger(__name__)

TRIAL_EVERY_S = 5.0
STALE_AFTER_S = 15.0
_RETRY_S = 0.5
_TICK_S = 0.5
_STARTING = "it is starting"


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_draining = False
        self.has_started = False
        """The first worker has spoken or ended. What later ones do makes no difference."""
        self._clock = clock
        self._ticked_at = self._tried_at = clock()
        self._failure: str | None = _STARTING
        self._timer: asyncio.TimerHandle | None = None
        self._stopping = threading.Event()

    def why_not_alive(self) -> str | None:
        is_frozen = self._clock() - self._ticked_at > FROZEN_AFTER_S
        return "the proxy's event loop is frozen" if is_frozen else None

    def why_not_ready(self) -> str | None:
        if self.is_draining:
            return "it is draining"
        if not self.has_started:
            return _STARTING
        if self._clock() - self._tried_at > STALE_AFTER_S:
            return "no request of our own has passed lately"
        return self.why_not_alive() or self._failure

    def start(self, trial: Callable[[], None] | None) -> None:
        """Call it in the proxy's loop. `trial` raises OSError if a request does not pass."""
        self.tick()
        threading.Thread(target=self._keep_trying, args=(trial or _open_one,), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._timer:
            self._timer.cancel()

    def tick(self) -> None:
        self._ticked_at = self._clock()
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self.tick)

    def _keep_trying(self, trial: Callable[[], None]) -> None:
        while not (self.is_draining or self._stopping.is_set()):
            self.attempt(trial)
            self._stopping.wait(_RETRY_S if self._failure else TRIAL_EVERY_S)

    def attempt(self, trial: Callable[[], None]) -> None:
        was_failing = self._failure not in (None, _STARTING)
        try:
            trial()
            failure = None
        except OSError as error:
            failure = f"a request of our own did not pass: {error.strerror or error}"
        self._failure, self._tried_at = failure, self._clock()
        if failure and not was_failing and not self.is_draining:
            log.warning("Not ready: %s.", failure)
        elif was_failing and not failure:
            log.info("Ready again.")


def _open_one() -> None:
    """A stock mitmproxy would log our request as traffic, so there we only try for a descriptor."""
    socket.socket().close()
