"""`servedby ack` and `servedby close`."""

import getpass
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import json_option, language, location_options, opened_store
from servedby.cli.output import print_json, told
from servedby.core.errors import SetupError
from servedby.core.findings import Incident, Note

if TYPE_CHECKING:
    from servedby.store import Connection


def _login_name() -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have none.
        return getpass.getuser()
    return None


def _options[F: Callable[..., Any]](command: F) -> F:
    for option in (
        location_options,
        json_option,
        click.option("--by", default=_login_name, metavar="NAME", help="[default: your login]"),
        click.option("--note", "-m", metavar="TEXT", help="Kept with the incident."),
        click.argument("identifier", metavar="ID"),
    ):
        command = option(command)
    return command


@click.command()
@_options
def ack(identifier: str, note: str | None, by: str | None, as_json: bool) -> None:
    """Say that you are on an incident. It stays open, and its halts stay in force."""
    from servedby.actions import handling

    _handle(identifier, handling.acknowledge, Note("acknowledged", time.time(), by, note), as_json)


@click.command()
@_options
def close(identifier: str, note: str | None, by: str | None, as_json: bool) -> None:
    """Resolve an incident, and end its halts. If the fault goes on, a new one opens."""
    from servedby.actions import handling

    _handle(identifier, handling.close, Note("closed", time.time(), by, note), as_json)


def _handle(
    identifier: str,
    deed: "Callable[[Connection, Incident, Note], object]",
    note: Note,
    as_json: bool,
) -> None:
    from servedby.store import incidents
    from servedby.verdicts.records import incident_record

    number = re.fullmatch(r"#?([0-9]{1,15})", identifier.strip())
    with opened_store() as store, store.write() as db:
        if not (before := number and incidents.get(db, int(number[1]))):
            raise SetupError(told("no_such_incident", id=identifier))
        deed(db, before, note)
        after, findings = incidents.one(db, before.id), incidents.findings_of(db, before.id)
    if as_json:
        print_json([incident_record(after, findings, language())])
    else:
        click.echo(told(note.what, id=before.id, was_open=before.resolved_at is None))
