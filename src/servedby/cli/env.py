"""`servedby env`."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

import click

from servedby.cli.context import data_dir, load_config, location_options
from servedby.core.errors import SetupError


def _fish(name: str, value: str) -> str:
    return "set -gx {} '{}';".format(name, re.sub(r"['\\]", r"\\\g<0>", value))


def _powershell(name: str, value: str) -> str:
    # It takes curly quotes for straight ones.
    return "$env:{} = '{}'".format(name, re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value))


_SHELLS: dict[str, Callable[[str, str], str]] = {
    "bash": lambda name, value: f"export {name}={shlex.quote(value)}",
    "fish": _fish,
    "powershell": _powershell,
}


def _users_shell() -> str:
    name = Path(os.environ.get("SHELL", "pwsh" if os.name == "nt" else "sh")).stem
    return {"fish": "fish", "pwsh": "powershell"}.get(name, "bash")


@click.command()
@click.option(
    "--shell",
    type=click.Choice(list(_SHELLS), case_sensitive=False),
    help="bash serves zsh and sh too. [default: by $SHELL]",
)
@location_options
def env(shell: str | None) -> None:
    """Print the variables that send a shell through the proxy.

    \b
    eval "$(servedby env --shell bash)"
    servedby env --shell fish | source
    servedby env --shell powershell | Invoke-Expression
    """
    from servedby.proxy import presence
    from servedby.proxy.authority import ensure_authority
    from servedby.proxy.clients import client_environment

    config = load_config()
    url = config.listen.local_url
    if serving := presence.find(data_dir()):
        url = serving.url
    elif other := presence.find(data_dir(), base_url_mode=True):
        raise SetupError(
            f"The proxy runs in base-URL mode, which needs no variables: "
            f"give your app {other.url} as its base URL."
        )
    else:
        click.echo("servedby: no proxy is running yet. Start one: servedby serve", err=True)
    ensure_authority(config, data_dir())
    for name, value in client_environment(data_dir(), config, url, os.environ).items():
        click.echo(_SHELLS[shell or _users_shell()](name, value))
