"""Looks up who has a hook once, and not for each event. Addons must all be added before."""

import inspect
from typing import Any

from mitmproxy import hooks
from mitmproxy.addonmanager import AddonManager, safecall
from mitmproxy.exceptions import AddonHalt

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import manager_of

_HANDLERS = "servedby_handlers"
STILL_TO_RUN = "servedby_still_to_run"
"""The attribute of a hook that has been begun elsewhere."""


def handlers_of(manager: AddonManager, event: hooks.Hook) -> list[Any]:
    known: dict[str, list[Any]] = vars(manager).setdefault(_HANDLERS, {})
    if event.name not in known:
        known[event.name] = [
            each for a in manager.chain for _, each in manager._iter_hooks(a, event)
        ]
    return known[event.name]


def apply(patch: Applied) -> None:
    one_by_one = AddonManager.trigger_event

    async def trigger_event(manager: AddonManager, event: hooks.Hook) -> None:
        handlers = None
        with patch:
            handlers = vars(event).pop(STILL_TO_RUN, None) or handlers_of(manager, event)
        if handlers is None:
            await one_by_one(manager, event)
            return
        arguments = event.args() if handlers else []
        for handler in handlers:
            try:
                if (result := handler(*arguments)) is not None and inspect.isawaitable(result):
                    await result
            except AddonHalt:
                return
            except Exception:
                with safecall():
                    raise

    patch.replace(AddonManager, "trigger_event", trigger_event)


async def check() -> None:
    calls: list[str] = []

    class Child:
        async def update(self, _: object) -> None:
            calls.append("child")

    class Parent:
        addons = (Child(),)

        def update(self, _: object) -> None:
            calls.append("parent")

    manager = manager_of(Parent())
    await manager.handle_lifecycle(hooks.UpdateHook([]))
    require(calls == ["parent", "child"] and _HANDLERS in vars(manager), "a hook did not run")
