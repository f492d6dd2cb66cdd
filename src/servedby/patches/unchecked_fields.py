"""mitmproxy checks the type of each field of each message, as an aid to debugging addons."""

from mitmproxy import http

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal


def apply(patch: Applied) -> None:
    names = set(http.MessageData.__post_init__.__code__.co_names)
    only_checking = {"fields", "getattr", "name", "typecheck", "check_option_type", "type"}
    require(names <= only_checking, "what it skips now does more than check")
    patch.replace(http.MessageData, "__post_init__", lambda _: None)


async def check() -> None:
    async with rehearsal() as played:
        require(await played.exchange() == ANSWER, "an answer did not pass")
