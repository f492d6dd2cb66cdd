"""`servedby run`."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.child import run_child
from servedby.cli.context import config_file, data_dir, language, location_options
from servedby.cli.output import told
from servedby.cli.proxy_options import config_reader, proxy_options
from servedby.core.urls import Address
from servedby.messages import term

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.proxy.presence import Presence
    from servedby.store import Connection

_ANY_PORT = Address("127.0.0.1", 0)
_LINES_SHOWN = 5


@click.command(context_settings={"allow_interspersed_args": False})
@proxy_options
@location_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], **flags: Any) -> None:
    """Run COMMAND behind the proxy, and exit as it does.

    Uses the running `servedby serve`, or else a proxy of its own for as long as COMMAND runs.
    """
    from servedby.proxy.clients import bypasses
    from servedby.store import Store, StoreUnavailableError

    read_given = config_reader(**flags)

    def read_config() -> "Config":
        own_ports = {"listen": _ANY_PORT, "admin": _ANY_PORT, "upstream": None}
        return read_given().model_copy(update=own_ports)

    config, started_at = read_config(), time.time()
    known_bypasses = list(bypasses(read_given(), data_dir(), os.environ))
    shared = _reusable_proxy(config)
    code = asyncio.run(_run(command, config, read_config, shared))
    if shared and not shared.catches_up(config):
        _say("the running proxy still has exchanges to store; `servedby log` will show them.")
    try:
        with closing(Store.of(config, data_dir())) as store, store.read() as db:
            _say("\n  ".join(_summary(db, started_at, known_bypasses, is_shared=bool(shared))))
    except StoreUnavailableError as error:
        _say(str(error))
    sys.exit(code)


def _say(text: str) -> None:
    click.echo(f"servedby: {text}", err=True)


def _summary(
    db: "Connection", started_at: float, known_bypasses: list[str], *, is_shared: bool
) -> list[str]:
    from servedby.store import exchanges, gaps, incidents

    pairs = Counter(
        f"{each.target.model or 'no model'} -> {each.served_model or '?'} ({each.identity})"
        for each in exchanges.listed(db, since=started_at)
    )
    opened = [each for each in incidents.listed(db) if each.opened_at >= started_at]
    missed = [
        f"Unobserved: {gap.host}: {told(gap.explanation)}" for gap in gaps.listed(db, started_at)
    ]
    if not pairs:
        causes = [*known_bypasses, *missed[:_LINES_SHOWN]]
        return ["no model traffic was seen.", *(causes or ["`servedby doctor` can say why."])]
    return [
        told("run_summary", exchanges=pairs.total(), incidents=len(opened)),
        *(f"{count} × {pair}" for pair, count in pairs.most_common(_LINES_SHOWN)),
        *(
            f"{term(each.kind, 'kind', language())}: {told(each.what)}"
            for each in opened[:_LINES_SHOWN]
        ),
        *missed[:_LINES_SHOWN],
        *["This counts every program that used the running proxy meanwhile."] * is_shared,
        *[told("see_report")] * bool(opened),
    ]


def _reusable_proxy(config: "Config") -> "Presence | None":
    """The running `serve`, if it will do. Says whatever about the choice could surprise."""
    from servedby.proxy import presence

    serving = presence.find(data_dir())
    other = os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")
    if other and other != (serving and serving.url) and not config.via:
        _say("HTTPS_PROXY names another proxy. It is bypassed, unless set as `via`.")
    if serving and (shortfall := serving.shortfall(config)):
        _say(f"starting a second proxy, since the one at {serving.url} {shortfall}.")
        return None
    if serving and serving.probing and not config.probes.enabled:
        _say(f"using the proxy at {serving.url}, which sends probes.")
    return serving


async def _run(
    command: tuple[str, ...],
    config: "Config",
    read_config: "Callable[[], Config]",
    shared: "Presence | None",
) -> int:
    from servedby.proxy.clients import client_environment

    async with AsyncExitStack() as cleanup:
        if shared:
            url, panel_url = shared.url, shared.panel_url
        else:
            url, panel_url = await _start(config, read_config, cleanup)
        if sys.stderr.isatty():
            _say(f"the panel is at {panel_url}")
        environment = os.environ | client_environment(data_dir(), config, url, os.environ)
        return await run_child(command, environment)


async def _start(
    config: "Config", read_config: "Callable[[], Config]", cleanup: AsyncExitStack
) -> tuple[str, str]:
    from servedby.processes.logs import LogSettings, set_up_logging
    from servedby.proxy.assembly import Launch
    from servedby.proxy.server import running_proxy

    # The terminal belongs to the user's program.
    data_dir().create()
    logs = LogSettings(file=data_dir().root / "run.log")
    set_up_logging(logs)
    launch = Launch(data_dir(), logs, read_config, config_file())
    proxy = await cleanup.enter_async_context(running_proxy(config, launch))
    return proxy.listen.local_url, proxy.admin.local_url
