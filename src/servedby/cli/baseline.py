"""`servedby baseline`."""

import time
from typing import TYPE_CHECKING

import click

from servedby.cli.context import (
    host_option,
    json_option,
    location_options,
    opened_store,
    reading,
)
from servedby.cli.output import Column, local_time, print_json, print_table, told
from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.times import iso

if TYPE_CHECKING:
    from servedby.store import Connection

_host_option = host_option("Needed if several hosts serve this model.")
_COLUMNS = (
    Column("host", wraps=True),
    Column("model", wraps=True),
    Column("probe"),
    Column("version"),
    Column("rounds", numeric=True),
    Column("pinned", coloured=True),
)


@click.group()
@location_options
def baseline() -> None:
    """List or pin baselines, or accept a change as the new normal."""


@baseline.command("list")
@json_option
@location_options
def list_baselines(as_json: bool) -> None:
    """Show the baselines that probes are compared with."""
    from servedby.store import baselines

    with reading() as db:
        listed = baselines.listed(db).items()
    if as_json:
        print_json(
            {
                "host": key.host,
                "model": key.model,
                "probe": key.probe,
                "version": key.version,
                "rounds": each.rounds,
                "pinned_at": None if each.pinned_at is None else iso(each.pinned_at),
            }
            for key, each in listed
        )
    elif listed:
        rows = (
            [k.host, k.model, k.probe, k.version, b.rounds, local_time(b.pinned_at) or "learning"]
            for k, b in listed
        )
        print_table(_COLUMNS, rows)
    else:
        click.echo("No baselines. They form once probing is on: servedby serve --probe")


@baseline.command()
@click.argument("model")
@_host_option
@location_options
def pin(model: str, host: str | None) -> None:
    """Stop learning MODEL's probe baselines, and judge from the next round on.

    A baseline needs two rounds. With few, only a large change shows.
    """
    from servedby.verdicts import acceptance

    with opened_store() as store, store.write() as db:
        pinned = acceptance.pin(db, _host_of(db, model, host), model, time.time())
    click.echo(f"Pinned: {', '.join(pinned)}." if pinned else "No baseline is ready to be pinned.")


@baseline.command()
@click.argument("model")
@_host_option
@click.option("--account", help="Only this account's change, whatever it is accused of.")
@click.option("--app", help="Only this app's change, on all accounts. Other baselines stay.")
@location_options
def accept(model: str, host: str | None, account: str | None, app: str | None) -> None:
    """Take MODEL as it now is for the normal: resolve its changes, and learn its baselines anew.

    Faults such as broken answers stay open, unless there is nothing else to accept. Of several
    accounts, one that another model has answered for stays as it is, unless you name it.
    """
    from servedby.store import exchanges, incidents, targets
    from servedby.verdicts import acceptance

    if account and app is not None:
        raise SetupError(
            "Give --account or --app, not both: an app's accounts share its baselines."
        )
    with opened_store() as store, store.write() as db:
        host = _host_of(db, model, host)
        if account and not targets.get(db, Target(host, model, account)):
            raise SetupError(f"{model} at {host} has no account {account}. See `servedby status`.")
        if app is None:
            resolved = acceptance.accept(db, host, model, time.time(), account)
        else:
            resolved = acceptance.accept_app(db, host, model, app, time.time())
            if not resolved and not exchanges.has_app(db, host, model, app):
                raise SetupError(f"{model} at {host} has no such app. See `servedby log`.")
        left = [i for i in incidents.listed(db, only_open=True) if i.target.is_among(host, model)]
    click.echo(
        told(
            "accepted_app" if app else "accepted",
            target=Target(host, model, ""),
            app=app,
            resolved=len(resolved),
        )
    )
    for incident in left:
        click.echo(told("still_open", incident=incident))


def _host_of(db: "Connection", model: str, host: str | None) -> str:
    from servedby.store import targets

    hosts = {each.target.host for each in targets.listed(db) if each.target.model == model}
    chosen = hosts & {host} if host else hosts
    if not chosen:
        place = f" at {host}" if host else ""
        raise SetupError(f"There is no target {model}{place}. `servedby status` lists them.")
    if len(chosen) > 1:
        raise SetupError(f"Choose one with --host: {', '.join(sorted(chosen))}")
    return chosen.pop()
