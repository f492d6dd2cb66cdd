"""Applies the patches that fit this mitmproxy, and takes out any that fails later."""

import asyncio
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

from servedby.core.errors import locate
from servedby.patches.patch import Applied, MisfitError, Patch
from servedby.patches.registry import PATCHES

log = logging.getLogger(__name__)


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
        # The checks need an event loop, and this thread's may be running.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self._try_all(untried)).result()
        self._is_serving = True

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
                await module.check()

    def _step_aside(self, patch: Patch, error: Exception) -> None:
        # Once there is traffic, other errors could quote it.
        is_safe = isinstance(error, MisfitError | AttributeError | ImportError)
        self._leave_out(patch, str(error).partition(" (/")[0] if is_safe else locate(error))
        if self._is_serving:
            self.tell(patch.name)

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


def apply_patches(*, only_fixes: bool) -> None:
    FITTING.fit(each for each in PATCHES if each.is_fix or not only_fixes)
    for name in FITTING.misfits:
        FITTING.tell(name)
