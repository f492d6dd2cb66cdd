"""`servedby log`."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import click

from servedby.cli.context import host_option, json_option, location_options, opened_store, parsed_by
from servedby.cli.output import (
    Column,
    console,
    local_time,
    number,
    print_csv,
    print_json,
    print_table,
)
from servedby.core.errors import SetupError
from servedby.core.exchange import Exchange
from servedby.core.times import parse_duration_s
from servedby.core.words import Identity, Outcome
from servedby.reports.records import EXCHANGE_KEYS, exchange_record

_SCREENFUL = 50
_FOLLOW_S = 0.25
_HOW_TO_START = "No exchanges. Run an app behind the proxy: servedby run -- YOUR-APP"
_COLUMNS = (
    Column("time"),
    Column("host", wraps=True),
    Column("requested", wraps=True),
    Column("served", wraps=True),
    Column("identity", coloured=True),
    Column("result", coloured=True, wraps=True),
    Column("in", numeric=True),
    Column("out", numeric=True),
    Column("latency", numeric=True),
    Column("first", numeric=True),
    Column("tok/s", numeric=True),
    Column("cost", numeric=True),
)
# A narrower terminal gets two lines for each exchange, of these pairs of columns.
_WIDE = 160
_TRACE_CHARS = 8
_STACKED = ((0, 1), (2, 3), (4, 5), (6, 7), (8, 11))


@click.command()
@click.option(
    "--since",
    "since_s",
    metavar="2h",
    callback=parsed_by(parse_duration_s),
    help="Only exchanges of this recent past.",
)
@click.option(
    "--limit",
    type=click.IntRange(0, 10**15),
    metavar="N",
    help=f"Only the latest N. [default: {_SCREENFUL}; all under --json and --csv]",
)
@host_option("Only this host.")
@click.option("--model", help="Only this requested model.")
@click.option("--account", help="Only this account.")
@click.option("--app", help="Only this app.")
@click.option("--trace", "trace_id", metavar="ID", help="Only this trace.")
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@click.option(
    "--identity", type=click.Choice([each.value for each in Identity]), help="Only these."
)
@click.option("--outcome", type=click.Choice([each.value for each in Outcome]), help="Only these.")
@click.option("--follow", "-f", is_flag=True, help="Go on with new ones, until Ctrl-C.")
@click.option("--csv", "as_csv", is_flag=True, help="For a spreadsheet.")
@json_option
@location_options
def log(
    since_s: float | None,
    limit: int | None,
    follow: bool,
    as_csv: bool,
    as_json: bool,
    **wanted: str | None,
) -> None:
    """Show exchanges, oldest first."""
    from servedby.store import exchanges
    from servedby.store.following import Follower

    if as_csv and as_json:
        raise SetupError("Give --csv or --json, not both.")
    is_table = not (as_csv or as_json)
    show = _print_table if is_table else _print_csv if as_csv else _print_json
    since = None if since_s is None else time.time() - since_s
    with opened_store() as store, suppress(KeyboardInterrupt):
        with store.read() as db:
            seen_id = exchanges.newest_id(db)
            follower = Follower(db, time.monotonic()) if follow else None
            most = _SCREENFUL if is_table and limit is None else limit
            found: Iterable[Exchange] = exchanges.listed(db, since=since, limit=most, **wanted)
            count = len(found := list(found)) if is_table else None
            show(found, is_first=True)
        if count == 0 and not follow:
            click.echo("No such exchanges." if seen_id else _HOW_TO_START)
        elif count == _SCREENFUL and limit is None and not follow:
            click.echo(f"These are the latest {_SCREENFUL}; --limit N shows more.")
        while follower:
            time.sleep(_FOLLOW_S)
            with store.read() as db:
                show(follower.news(db, time.monotonic(), **wanted), is_first=False)


def _print_json(found: Iterable[Exchange], *, is_first: bool) -> None:
    print_json(map(exchange_record, found))


def _print_csv(found: Iterable[Exchange], *, is_first: bool) -> None:
    rows = ([record[key] for key in EXCHANGE_KEYS] for record in map(exchange_record, found))
    print_csv(EXCHANGE_KEYS if is_first else None, rows)


def _print_table(found: Iterable[Exchange], *, is_first: bool) -> None:
    found = list(found)
    rows = [["-" if cell is None else cell for cell in _row(each)] for each in found]
    columns: Sequence[Column] = _COLUMNS
    if console().width < _WIDE:
        rows = [[f"{row[top]}\n{row[bottom]}" for top, bottom in _STACKED] for row in rows]
        columns = [
            replace(_COLUMNS[top], title=f"{_COLUMNS[top].title}\n{_COLUMNS[bottom].title}")
            for top, bottom in _STACKED
        ]
    if any(each.app or each.trace_id for each in found):
        columns = [*columns, Column("app\ntrace", wraps=True)]
        for row, each in zip(rows, found, strict=True):
            row.append("\n".join(filter(None, (each.app or "-", _start_of(each.trace_id)))))
    if rows:
        print_table(columns, rows, has_header=is_first)


def _start_of(trace_id: str | None) -> str | None:
    return trace_id if console().width >= _WIDE or not trace_id else trace_id[:_TRACE_CHARS]


def _row(exchange: Exchange) -> list[object]:
    if exchange.outcome is Outcome.OK:
        result = exchange.finish_reason or "ok"
    else:
        result = (
            f"error {exchange.status}" if exchange.outcome is Outcome.ERROR else exchange.outcome
        )
    return [
        local_time(exchange.time),
        exchange.target.host,
        exchange.target.model,
        exchange.served_model,
        exchange.identity,
        result,
        exchange.usage.input_tokens,
        exchange.usage.output_tokens,
        number(exchange.latency_s, "{:.2f}s"),
        number(exchange.first_token_s, "{:.2f}s"),
        number(exchange.tokens_per_s, "{:.0f}"),
        number(exchange.cost_usd, "${:.4f}"),
    ]
