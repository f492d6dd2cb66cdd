"""`servedby run` and `servedby env`."""

import asyncio
import os
import shlex
import sys
import time
from contextlib import AsyncExitStack, closing
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from servedby.cli.child import run_child
from servedby.cli.context import data_dir, load_config, location_options
from servedby.cli.proxy_options import config_with, proxy_options
from servedby.core.urls import Address

if TYPE_CHECKING:
    from servedby.config import Config

_ANY_PORT = Address("127.0.0.1", 0)
# A proxy that we only borrowed stores the last exchange a moment after it ends.
_SETTLE_S = 0.3


@click.command(context_settings={"allow_interspersed_args": False})
@proxy_options
@location_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], **flags: Any) -> None:
    """Run COMMAND behind the proxy, and exit as it does.

    Uses the running `servedby serve`, or else a proxy of its own for as long as COMMAND runs.
    """
    config = config_with(**flags).model_copy(
        update={"listen": _ANY_PORT, "admin": _ANY_PORT, "upstream": None}
    )
    started_at = time.time()
    code = asyncio.run(_run(command, config))
    click.echo(_summary(started_at), err=True)
    sys.exit(code)


def _summary(started_at: float) -> str:
    from servedby.store import Store, StoreUnavailableError, exchanges, incidents

    time.sleep(_SETTLE_S)
    try:
        with closing(Store.of(load_config(), data_dir())) as store, store.read() as db:
            count = sum(1 for _ in exchanges.listed(db, since=started_at))
            opened = [each for each in incidents.listed(db) if each.opened_at >= started_at]
    except StoreUnavailableError as error:
        return f"servedby: {error}"
    if not count:
        return "servedby: no model traffic was seen. A relay needs --watch; check NO_PROXY too."
    headline = f"servedby: exchanges: {count}; new incidents: {len(opened)}."
    return "\n".join([headline, *(f"  {each.kind}: {each.summary}" for each in opened[:5])])


async def _run(command: tuple[str, ...], config: "Config") -> int:
    from servedby.proxy import presence
    from servedby.proxy.trust import client_environment

    async with AsyncExitStack() as cleanup:
        serving = presence.find(data_dir())
        url = serving.url if serving and serving.covers(config) else await _start(config, cleanup)
        if serving and url == serving.url and serving.probing and not config.probes.enabled:
            click.echo(f"servedby: using the proxy at {url}, which sends probes.", err=True)
        if (other := os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")) and (
            other not in (url, serving and serving.url) and not config.via
        ):
            click.echo(
                "servedby: HTTPS_PROXY names another proxy. It is bypassed, unless set as `via`.",
                err=True,
            )
        environment = os.environ | client_environment(
            data_dir(), _with_login(url, config), os.environ
        )
        return await run_child(command, environment)


def _with_login(url: str, config: "Config") -> str:
    if config.proxy_login is None:
        return url
    return url.replace("//", f"//{quote(config.proxy_login.reveal('proxy_login'), safe=':')}@")


async def _start(config: "Config", cleanup: AsyncExitStack) -> str:
    from servedby.proxy.logs import LogSettings, set_up_logging
    from servedby.proxy.server import running_proxy

    # The terminal belongs to the user's program.
    data_dir().create()
    logs = LogSettings(file=data_dir().root / "run.log")
    set_up_logging(logs)
    proxy = await cleanup.enter_async_context(running_proxy(config, data_dir(), logs))
    return proxy.listen.local_url


@click.command()
@location_options
def env() -> None:
    """Print the variables that send a shell through the proxy.

    Use it as: eval "$(servedby env)"
    """
    from servedby.proxy import presence
    from servedby.proxy.authority import ensure_authority
    from servedby.proxy.trust import client_environment

    config = load_config()
    url = config.listen.local_url
    if serving := presence.find(data_dir()):
        url = serving.url
    else:
        click.echo("servedby: no proxy is running yet. Start one: servedby serve", err=True)
    ensure_authority(config, data_dir())
    for name, value in client_environment(data_dir(), _with_login(url, config), os.environ).items():
        click.echo(f"export {name}={shlex.quote(value)}")
