"""Runs the four hooks of a request in its own layer, until an addon has something to wait for.

mitmproxy passes each hook up through all layers, starts a task, and passes the reply down again.
Here the order is the same: a hook runs at once, and its reply follows the event that caused it.
"""

import inspect
from typing import Any

from mitmproxy import hooks
from mitmproxy.addonmanager import AddonManager, safecall
from mitmproxy.exceptions import AddonHalt
from mitmproxy.proxy import events
from mitmproxy.proxy.layers.http import HttpLayer, _hooks
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler

from servedby.patches.direct_hooks import STILL_TO_RUN, handlers_of
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, manager_of, rehearsal

_INLINE = "servedby_inline_hooks"
_HOOKS = (
    _hooks.HttpRequestHeadersHook,
    _hooks.HttpRequestHook,
    _hooks.HttpResponseHeadersHook,
    _hooks.HttpResponseHook,
)


def _inline_handlers(manager: AddonManager) -> dict[type, list[Any]]:
    """Empty if an addon follows the updates of flows, which only mitmproxy's own way sends."""
    no_flow: Any = None
    if handlers_of(manager, hooks.UpdateHook([])):
        return {}
    return {hook: handlers_of(manager, hook(no_flow)) for hook in _HOOKS}


def _has_run(handlers: list[Any], hook: Any) -> bool:
    if STILL_TO_RUN in vars(hook):  # It was begun inside a tunnel, and is on its way out.
        return False
    for done, handler in enumerate(handlers, 1):
        try:
            if (result := handler(hook.flow)) is not None and inspect.isawaitable(result):
                vars(hook)[STILL_TO_RUN] = [lambda _, begun=result: begun, *handlers[done:]]
                return False
        except AddonHalt:
            break
        except Exception:
            with safecall():
                raise
    return True


def apply(patch: Applied) -> None:
    set_up: Any = ProxyConnectionHandler.__init__
    handle_event = HttpLayer._handle_event

    def with_its_addons(handler: ProxyConnectionHandler, *given: Any, **named: Any) -> None:
        set_up(handler, *given, **named)
        with patch:
            vars(handler.client)[_INLINE] = _inline_handlers(handler.master.addons)

    def with_hooks_run(layer: HttpLayer, event: events.Event) -> Any:
        inline, waiting = vars(layer.context.client).get(_INLINE, ()), [event]
        while waiting:
            command: Any
            for command in handle_event(layer, waiting.pop(0)):
                if type(command) in inline and _has_run(inline[type(command)], command):
                    waiting.append(events.HookCompleted(command))
                else:
                    yield command

    patch.replace(ProxyConnectionHandler, "__init__", with_its_addons)
    patch.replace(HttpLayer, "_handle_event", with_hooks_run)


async def check() -> None:
    calls: list[str] = []

    class Addon:
        def request(self, _: object) -> None:
            calls.append("inline")

    async with rehearsal(request=lambda _: calls.append("in a task")) as played:
        vars(played.client)[_INLINE] = _inline_handlers(manager_of(Addon()))
        require(await played.exchange() == ANSWER, "an answer did not pass")
        require(calls == ["inline"], "a hook did not run where it arose")
