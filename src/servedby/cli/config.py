"""`servedby config`."""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from servedby.cli import endpoints
from servedby.cli.context import config_file, data_dir, json_option, load_config, location_options
from servedby.cli.output import print_json
from servedby.core.errors import SetupError

if TYPE_CHECKING:
    from servedby.config import Config


@click.group()
@location_options
def config() -> None:
    """Get, set or check settings. The panel shares them."""


@config.command()
@click.argument("key", required=False)
@json_option
@location_options
def get(key: str | None, as_json: bool) -> None:
    """Show KEY, such as probes.mode, or every setting. Secrets are left out."""
    from servedby.config.editing import as_written, get_key

    value = get_key(load_config(), key) if key else as_written(load_config())
    if as_json:
        print_json([{key: value} if key else value])
    else:
        click.echo("\n".join(_lines(value, f"{key}." if key else "")))


def _lines(value: object, prefix: str) -> list[str]:
    if not (value and isinstance(value, dict)):
        return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
    return [
        line if each and isinstance(each, dict) else f"{prefix}{name}: {line}"
        for name, each in value.items()
        for line in _lines(each, f"{prefix}{name}.")
    ]


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@location_options
def set_(key: str, value: str) -> None:
    """Set KEY to VALUE, which is YAML; `null` restores the default. A running proxy reloads."""
    from servedby.actions.delivery import check_desktop
    from servedby.config.editing import get_key, parse_value, set_keys

    data_dir().create()
    before = None
    with suppress(SetupError):  # This may be the command that mends the file.
        before = get_key(load_config(), key)
    set_keys(config_file(), {key: parse_value(value)}, check_desktop)
    data_dir().request_reload()
    click.echo(f"Saved {key} in {config_file()}.")
    if before and isinstance(before, list):
        click.echo(f"That replaced the whole list, which was {_lines(before, '')[0]}")


@config.command()
@location_options
def check() -> None:
    """Check the config, and the files, variables and programs that it names."""
    check_whole(load_config())
    path = config_file()
    click.echo(f"{path} is fine." if path.exists() else "There is no config file; none is needed.")


def check_whole(settings: "Config") -> None:
    from servedby.proxy.preflight import resolve

    resolve(settings, data_dir(), endpoints.hasher(), os.environ)
