"""`servedby log`."""

import time
from dataclasses import asdict
from typing import Any

import click

from servedby.cli.context import json_option, location_options, parsed_by, reading
from servedby.cli.output import Column, local_time, number, print_json, print_table
from servedby.core.exchange import Exchange
from servedby.core.times import iso, parse_duration_s
from servedby.core.words import Outcome

_SCREENFUL = 50
_COLUMNS = (
    Column("time"),
    Column("host", wraps=True, min_screen=130),
    Column("requested", wraps=True),
    Column("served", wraps=True),
    Column("identity", coloured=True),
    Column("result", coloured=True, wraps=True),
    Column("in", numeric=True, min_screen=100),
    Column("out", numeric=True, min_screen=100),
    Column("latency", numeric=True),
    Column("first", numeric=True, min_screen=150),
    Column("tok/s", numeric=True, min_screen=150),
    Column("cost", numeric=True, min_screen=110),
)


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
    type=click.IntRange(min=0),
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
        click.echo("No exchanges. Run an app behind the proxy: servedby run -- YOUR-APP")
        return
    print_table(_COLUMNS, map(_row, latest))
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
        result = " ".join(
            map(str, filter(None, [exchange.outcome, exchange.status, exchange.error]))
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
