"""`servedby serve`."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import config_file, data_dir, location_options, parsed_by
from servedby.cli.proxy_options import config_reader, proxy_options
from servedby.core.address_text import parse_address, parse_base_url
from servedby.core.portable import on_signal, signals_named
from servedby.patches.lazy_addons import load_addons_on_demand

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.proxy.server import RunningProxy

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--listen",
    metavar="HOST:PORT",
    callback=parsed_by(parse_address),
    help="Where apps connect. [default: 127.0.0.1:8080]",
)
@click.option(
    "--admin",
    metavar="HOST:PORT",
    callback=parsed_by(parse_address),
    help="Where the panel, metrics and health are served. [default: 127.0.0.1:9464]",
)
@click.option(
    "--upstream",
    metavar="URL",
    callback=parsed_by(parse_base_url),
    help="Base-URL mode: send every request here. Apps need no CA.",
)
@proxy_options
@click.option("--otlp", is_flag=True, help="Take OpenTelemetry spans on the admin port.")
@click.option("--open-access", is_flag=True, help="Allow addresses beyond loopback, with no login.")
@click.option("--log-json", is_flag=True, help="Log one JSON object a line.")
@click.option(
    "--log-exchanges/--no-log-exchanges",
    default=None,
    help="Log a line for each exchange. [default: in a terminal]",
)
@location_options
def serve(log_exchanges: bool | None, **flags: Any) -> None:
    """Run the proxy."""
    from servedby.processes.speed import quick_loop

    each_exchange = sys.stderr.isatty() if log_exchanges is None else log_exchanges
    serving = _serve(config_reader(**flags), each_exchange=each_exchange)
    asyncio.run(serving, loop_factory=quick_loop)


async def _serve(read_config: "Callable[[], Config]", *, each_exchange: bool) -> None:
    if (config := read_config()).patches:
        load_addons_on_demand()
    from servedby.processes.logs import LogSettings, set_up_logging
    from servedby.processes.speed import calm_the_collector
    from servedby.proxy.assembly import Launch
    from servedby.proxy.presence import Presence, announcing
    from servedby.proxy.server import running_proxy

    logs = LogSettings(each_exchange=each_exchange, as_json=config.log_json)
    set_up_logging(logs)
    stop = asyncio.Event()
    _on_stop_signal(stop)
    for hangup in signals_named("SIGHUP"):
        signal.signal(hangup, signal.SIG_IGN)  # Until there is something to reload.
    async with running_proxy(config, Launch(data_dir(), logs, read_config, config_file())) as proxy:
        for hangup in signals_named("SIGHUP"):
            on_signal(hangup, proxy.reload)
        urls = proxy.listen.local_url, proxy.admin.local_url
        with announcing(data_dir(), base_url_mode=bool(config.upstream)) as announce:
            announce(Presence.of(*urls, config))
            proxy.after_reload.append(lambda new: announce(Presence.of(*urls, new)))
            calm_the_collector(serves_streams=True)
            _greet(config, proxy)
            await stop.wait()
        _on_stop_signal(proxy.hurry)


def _on_stop_signal(event: asyncio.Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        on_signal(number, event.set)


def _greet(config: "Config", proxy: "RunningProxy") -> None:
    url, budget = proxy.listen.local_url, config.probes.budget
    if config.upstream:
        log.info("Listening on %s. Use it as your app's base URL.", url)
    else:
        log.info("Listening on %s. Connect an app: servedby run -- YOUR-APP", url)
        log.info('For a whole shell: eval "$(servedby env)". Our CA: %s', data_dir().ca_certificate)
    log.info("The panel is at %s, and metrics are under /metrics.", proxy.admin.local_url)
    if config.otlp:
        log.info("Send spans over OTLP/HTTP to %s/v1/traces.", proxy.admin.local_url)
    if config.probes.enabled:
        log.info(
            "Probing is on, within $%g a day for each target and $%g in all.",
            budget.target_usd,
            budget.total_usd,
        )
    else:
        log.info("Probing is off, so a swap that keeps its name goes unseen. --probe turns it on.")
