"""`servedby run`."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, AsyncExitStack, closing, nullcontext
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.child import run_child
from servedby.cli.context import (
    config_file,
    data_dir,
    given_path,
    location_options,
    parsed_by,
    speak,
)
from servedby.cli.output import told
from servedby.cli.proxy_options import config_reader, proxy_options
from servedby.core.apps import MAX_NAME_CHARS, app_name
from servedby.core.urls import Address
from servedby.patches.lazy_addons import load_addons_on_demand

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.proxy.presence import Presence

_ANY_PORT = Address("127.0.0.1", 0)


def _checked_name(text: str) -> str:
    if app_name(text) != text:
        raise ValueError(
            f"write up to {MAX_NAME_CHARS} letters, digits and . _ - that do not look like a key"
        )
    return text


@click.command(context_settings={"allow_interspersed_args": False})
@proxy_options
@click.option(
    "--app", metavar="NAME", callback=parsed_by(_checked_name), help="Call COMMAND's traffic this."
)
@click.option(
    "--no-notices", is_flag=True, help="Leave the title and the desktop alone while COMMAND runs."
)
@location_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], app: str | None, no_notices: bool, **flags: Any) -> None:
    """Run COMMAND behind the proxy, and exit as it does.

    Uses the running `servedby serve`, or else a proxy of its own for as long as COMMAND runs.
    An incident shows at once in the window's title and as a notification.
    """
    from servedby.cli.notices import telling
    from servedby.cli.run_summary import about_probing, summary
    from servedby.cli.terminal import Terminal
    from servedby.proxy.clients import bypasses
    from servedby.store import Store, StoreUnavailableError

    read_given = config_reader(**flags)

    def read_config() -> "Config":
        own_ports = {"listen": _ANY_PORT, "admin": _ANY_PORT, "upstream": None}
        return read_given().model_copy(update=own_ports)

    config, started_at = read_config(), time.time()
    speak(config.language)
    known_bypasses = list(bypasses(read_given(), data_dir(), os.environ))
    shared = _reusable_proxy(config)
    if about := about_probing(config, command):
        _say(about)
    with closing(Store.of(config, data_dir())) as store:
        notices = (
            nullcontext()
            if no_notices or not config.run_notices
            else telling(store, config, Terminal.find(os.environ), started_at)
        )
        code = asyncio.run(_run(command, app, config, read_config, shared, notices))
        if shared and not shared.catches_up(config):
            _say(told("proxy_behind"))
        probing = shared.probing if shared else config.probes.enabled
        try:
            with store.read() as db:
                lines = summary(
                    db, started_at, known_bypasses, is_shared=bool(shared), probing=probing
                )
        except StoreUnavailableError as error:
            lines = [error.told(config.language)]
    _say("\n  ".join(lines))
    sys.exit(code)


def _say(text: str) -> None:
    click.echo(f"servedby: {text}", err=True)


def _reusable_proxy(config: "Config") -> "Presence | None":
    """The running `serve`, if it will do. Says whatever about the choice could surprise."""
    from servedby.proxy import presence

    serving = presence.find(data_dir())
    other = os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")
    if other and other != (serving and serving.url) and not config.via:
        _say(told("other_proxy"))
    if serving and (shortfall := serving.shortfall(config)):
        _say(f"starting a second proxy, since the one at {serving.url} {shortfall}.")
        return None
    if serving and serving.probing and not config.probes.enabled:
        _say(told("probing_proxy", url=serving.url))
    return serving


async def _run(
    command: tuple[str, ...],
    app: str | None,
    config: "Config",
    read_config: "Callable[[], Config]",
    shared: "Presence | None",
    notices: AbstractContextManager[None],
) -> int:
    from servedby.proxy.clients import client_environment

    async with AsyncExitStack() as cleanup:
        if shared:
            url, panel_url = shared.url, shared.panel_url
        else:
            url, panel_url = await _start(config, read_config, cleanup)
        if sys.stderr.isatty():
            _say(told("panel_at", url=panel_url))
        environment = os.environ | client_environment(data_dir(), config, url, os.environ, app)
        if given_path("data_dir"):  # For a status line that the program runs.
            environment["SERVEDBY_DATA_DIR"] = str(data_dir().root)
        with notices:
            return await run_child(command, environment)


async def _start(
    config: "Config", read_config: "Callable[[], Config]", cleanup: AsyncExitStack
) -> tuple[str, str]:
    if config.patches:
        load_addons_on_demand()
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
