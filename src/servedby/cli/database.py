"""`servedby database`."""

from contextlib import closing

import click

from servedby.cli.context import data_dir, json_option, load_config, location_options
from servedby.cli.output import print_json, told
from servedby.core.errors import SetupError
from servedby.core.phrases import phrase


@click.group()
def database() -> None:
    """Look after the database."""


@database.command()
@json_option
@location_options
def move(as_json: bool) -> None:
    """Copy the data folder's SQLite database and keys into an empty PostgreSQL database.

    Name it in SERVEDBY_DATABASE, or as `database` in the config, and stop the proxy first.
    Everything is copied or nothing is, and the data folder stays as it was.
    """
    from servedby.proxy.deaths import is_any_running
    from servedby.store import Store, StoreUnavailableError, moving

    config, folder = load_config(), data_dir()
    source = str(folder.database)
    if not config.database:
        raise SetupError(told(phrase("move.no_destination")))
    if is_any_running(folder):
        raise SetupError(told(phrase("move.in_use", path=source)))
    with closing(Store.of(config, folder)) as store:
        try:
            rows = moving.move(folder, store)
        except moving.CannotMoveError as error:
            raise SetupError(told(error.what)) from None
        except StoreUnavailableError as error:
            raise SetupError(str(error)) from None
    if as_json:
        print_json({"table": table, "rows": count} for table, count in rows.items())
        return
    counts = {name: rows[name] for name in ("targets", "exchanges", "incidents")}
    click.echo(told(phrase("move.done", database=store.label, path=source, **counts)))
