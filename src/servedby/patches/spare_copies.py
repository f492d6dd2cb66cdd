"""mitmproxy copies an option each time it is read, and builds an unused server for each request."""

from typing import Any

from mitmproxy import optmanager
from mitmproxy.proxy.context import Context

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal

_UNCHANGING = frozenset((type(None), bool, int, str))


def apply(patch: Applied) -> None:
    copied, unset = optmanager._Option.current, optmanager.unset

    def current(option: Any) -> Any:
        value = option._default if option.value is unset else option.value
        return value if type(value) in _UNCHANGING else copied(option)

    def fork(context: Context) -> Context:
        forked = object.__new__(Context)
        forked.client, forked.server = context.client, context.server
        forked.options, forked.layers = context.options, context.layers.copy()
        return forked

    patch.replace(optmanager._Option, "current", current)
    patch.replace(Context, "fork", fork)


async def check() -> None:
    async with rehearsal() as played:
        require(await played.exchange() == ANSWER, "an answer did not pass")
        context = played.http.context
        whole = Context(context.client, context.options)
        require(vars(context.fork()).keys() == vars(whole).keys(), "a context has more to copy")
