"""Looks up who has a hook once, and not for each event. Addons must all be added before."""

import inspect
from types import SimpleNamespace
from typing import Any

from mitmproxy import hooks
from mitmproxy.addonmanager import AddonManager, safecall
from mitmproxy.exceptions import AddonHalt
from mitmproxy.options import Options

from servedby.patches.patch import Applied, require

_HANDLERS = "servedby_handlers"


def apply(patch: Applied) -> None:
    one_by_one = AddonManager.trigger_event

    def look_up(manager: AddonManager, event: hooks.Hook) -> list[Any] | None:
        with patch:
            found = [each for a in manager.chain for _, each in manager._iter_hooks(a, event)]
            vars(manager).setdefault(_HANDLERS, {})[event.name] = found
            return found
        return None

    async def trigger_event(manager: AddonManager, event: hooks.Hook) -> None:
        try:
            handlers = vars(manager)[_HANDLERS][event.name]
        except KeyError:
            if (handlers := look_up(manager, event)) is None:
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

    commands = SimpleNamespace(collect_commands=lambda _: None)
    manager: Any = AddonManager(SimpleNamespace(options=Options(), commands=commands))
    manager.add(Parent())
    await manager.handle_lifecycle(hooks.UpdateHook([]))
    require(calls == ["parent", "child"] and _HANDLERS in vars(manager), "a hook did not run")
