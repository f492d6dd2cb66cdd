"""Applies the patches that fit this mitmproxy, and takes out any that fails later."""

import asyncio
import logging
import traceback
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

from servedby.core.errors import locate
from servedby.patches.patch import Applied, MisfitError, Patch
from servedby.patches.registry import PATCHES

log = logging.getLogger(__name__)

# A check takes milliseconds. This only keeps a stuck one from stopping the start.
_CHECK_LIMIT_S = 30.0


class Fitting:
    """Patches change classes, so a process has one of these: `FITTING`."""

    def __init__(self) -> None:
        self._applied: dict[Patch, Applied] = {}
        self._is_serving = False
        self.misfits: dict[str, str] = {}
        """Why each patch is left out. It is replaced, never changed: another thread reads it."""

    def fit(self, patches: Iterable[Patch]) -> None:
        """Blocks, so that no traffic meets a patch before its check has."""
        untried = [p for p in patches if p not in self._applied and p.name not in self.misfits]
        self._is_serving = False
        # What goes wrong in a rehearsal is told once, as a misfit.
        logging.disable()
        try:
            # The checks need an event loop, and this thread's may be running.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, self._try_all(untried)).result()
        finally:
            logging.disable(logging.NOTSET)
        self._is_serving = True

    def blame(self, error: BaseException) -> None:
        """Take out the patch in whose own code an error arose, if there is one."""
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        for patch in list(self._applied):
            if frame.f_globals["__name__"] == f"{__package__}.{patch.name}":
                self._step_aside(patch, error)

    async def _try_all(self, patches: list[Patch]) -> None:
        for patch in patches:
            missing = set(patch.needs) - {each.name for each in self._applied}
            if missing:
                self._leave_out(patch, f"it needs {', '.join(sorted(missing))}")
                continue
            self._applied[patch] = applied = Applied(partial(self._step_aside, patch))
            with applied:
                module = import_module(f"{__package__}.{patch.name}")
                module.apply(applied)
                await asyncio.wait_for(module.check(), _CHECK_LIMIT_S)

    def _step_aside(self, patch: Patch, error: BaseException) -> None:
        if patch.name in self.misfits:
            return
        # Other errors could quote traffic.
        is_safe = isinstance(error, MisfitError | AttributeError | ImportError)
        known = self.misfits
        self._leave_out(patch, str(error).partition(" (/")[0] if is_safe else locate(error))
        if self._is_serving:
            for name in self.misfits.keys() - known:
                self.tell(name)

    def _leave_out(self, patch: Patch, why: str) -> None:
        if patch.name in self.misfits:
            return
        self.misfits = self.misfits | {patch.name: why}
        if applied := self._applied.get(patch):
            order = list(self._applied)
            for later in reversed(order[order.index(patch) + 1 :]):
                # One that wraps the same method would lose its wrapper with ours.
                wraps_it = later in self._applied and self._applied[later].places & applied.places
                if patch.name in later.needs or wraps_it:
                    self._leave_out(later, f"it needs {patch.name}")
            self._applied.pop(patch).undo()

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self._applied)

    def tell(self, name: str) -> None:
        reason = next(each.reason for each in PATCHES if each.name == name)
        log.warning(
            "Running without the patch %s, which does not fit this mitmproxy (%s). Without it, %s.",
            name,
            self.misfits[name],
            reason,
        )

    def undo_all(self) -> None:
        while self._applied:
            self._applied.popitem()[1].undo()
        self.misfits = {}


FITTING = Fitting()


def apply_patches(*, only_fixes: bool, are_wanted: bool = True) -> None:
    if not are_wanted:
        log.warning("Our patches to mitmproxy are turned off. `servedby doctor` says what is lost.")
        return
    FITTING.fit(each for each in PATCHES if each.is_fix or not only_fixes)
    for name in FITTING.misfits:
        FITTING.tell(name)
