"""`servedby log`."""

import time
from dataclasses import asdict, replace
from typing import Any

import click

from servedby.cli.context import json_option, location_options, parsed_by, reading
from servedby.cli.output import Column, console, local_time, number, print_json, print_table
from servedby.core.exchange import Exchange
from servedby.core.times import iso, parse_duration_s
from servedby.core.words import Outcome

_SCREENFUL = 50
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
    help=f"Only the latest N. [default: {_SCREENFUL}; all under --json]",
)
@json_option
@location_options
def log(since_s: float | None, limit: int | None, as_json: bool) -> None:
    """Show exchanges, oldest first."""
    from servedby.store import exchanges

    since = None if since_s is None else time.time() - since_s
    with reading() as db:
        if as_json:
            print_json(map(_record, exchanges.listed(db, since=since, limit=limit)))
            return
        latest = list(
            exchanges.listed(db, since=since, limit=_SCREENFUL if limit is None else limit)
        )
    if not latest:
        click.echo(
            "No exchanges in that time."
            if since_s
            else "No exchanges. Run an app behind the proxy: servedby run -- YOUR-APP"
        )
        return
    rows = [["-" if cell is None else cell for cell in _row(each)] for each in latest]
    if console().width >= _WIDE:
        print_table(_COLUMNS, rows)
    else:
        stacked = ([f"{row[top]}\n{row[bottom]}" for top, bottom in _STACKED] for row in rows)
        titles = (f"{_COLUMNS[top].title}\n{_COLUMNS[bottom].title}" for top, bottom in _STACKED)
        columns = [
            replace(_COLUMNS[pair[0]], title=t) for pair, t in zip(_STACKED, titles, strict=True)
        ]
        print_table(columns, stacked)
    if limit is None and len(latest) == _SCREENFUL:
        click.echo(f"These are the latest {_SCREENFUL}; --limit N shows more.")


def _record(exchange: Exchange) -> dict[str, Any]:
    fields = asdict(exchange)
    del fields["uid"], fields["time"], fields["target"], fields["usage"]
    return {
        "time": iso(exchange.time),
        "host": exchange.target.host,
        "account": exchange.target.account,
        "requested_model": exchange.target.model or None,
        **fields,
        **asdict(exchange.usage),
        "tokens_per_s": exchange.tokens_per_s,
    }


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
