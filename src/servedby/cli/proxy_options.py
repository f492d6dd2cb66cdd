"""The flags of the commands that start a proxy. They override the config file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import data_dir, given_path, parsed_by
from servedby.core.address_text import parse_watched_host

if TYPE_CHECKING:
    from servedby.config import Config


capture_option = click.option(
    "--capture", is_flag=True, help="Store prompts and answers, redacted, for `servedby replay`."
)


def proxy_options[F: Callable[..., Any]](command: F) -> F:
    for option in (
        capture_option,
        click.option(
            "--probe",
            is_flag=True,
            help="Send probes, within the budget. Borrows the first API key seen for each host.",
        ),
        click.option(
            "--upstream-ca",
            type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
            help="Trust this CA too, when connecting to upstreams.",
        ),
        click.option(
            "--watch",
            multiple=True,
            metavar="HOST",
            callback=parsed_by(parse_watched_host),
            help="Observe this host too, such as a relay. Repeatable.",
        ),
    ):
        command = option(command)
    return command


def config_reader(**flags: Any) -> "Callable[[], Config]":
    """For reloads, which run in a thread that has no command line."""
    from servedby.config import load_config

    given, folder = given_path("config"), data_dir()
    return lambda: _overridden(load_config(given, folder), **flags)


def _overridden(
    config: "Config", capture: bool, watch: tuple[str, ...] = (), probe: bool = False, **flags: Any
) -> "Config":
    changes = {name: value for name, value in flags.items() if value}
    changes["watch"] = (*config.watch, *watch)
    if probe:
        changes["probes"] = config.probes.model_copy(update={"enabled": True})
    if capture:
        changes["capture"] = config.capture.model_copy(update={"enabled": True})
    return config.model_copy(update=changes)
