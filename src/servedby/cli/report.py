"""`servedby report`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from servedby.cli.canary import canary_record
from servedby.cli.context import json_option, location_options, reading
from servedby.cli.output import Column, console, local_time, number, print_json, print_table
from servedby.core.exchange import Target

if TYPE_CHECKING:
    from servedby.store.rounds import Round

_ROUNDS_SHOWN = 10
_BARS = "▁▂▃▄▅▆▇█"
_COLUMNS = (
    Column("dimension", wraps=True),
    Column("0 to 100%"),
    *(Column(title, numeric=True) for title in ("first", "lowest", "latest")),
)


@click.command()
@click.argument("model", required=False)
@json_option
@location_options
def report(model: str | None, as_json: bool) -> None:
    """Show the trend of the last ten canary rounds, for MODEL or for every target."""
    from servedby.store import rounds, targets

    with reading() as db:
        trends = [
            (record.target, trend)
            for record in targets.listed(db)
            if model in (None, record.target.model)
            for probe in ("canary", "tasks")
            for trend in rounds.trends(db, record.id, probe, _ROUNDS_SHOWN)
        ]
    if as_json:
        print_json(canary_record(target, each) for target, trend in trends for each in trend)
        return
    for target, trend in trends:
        _print_trend(target, trend)
    if not trends:
        whose = f" of {model}" if model else ""
        click.echo(f"No canary rounds{whose}. Run `servedby canary`, or `servedby serve --probe`.")


def _print_trend(target: Target, trend: "list[Round]") -> None:
    screen, latest = console(), trend[-1]
    screen.print(f"{target}, suite {latest.figures['suite']} ({latest.version})", style="bold")
    screen.print(f"{len(trend)} rounds, {local_time(trend[0].time)} to {local_time(latest.time)}")
    dimensions = [each.figures.get("dimensions", {}) for each in trend]
    names = sorted({name for each in dimensions for name in each})
    rows = [_row("all", [each.score for each in trend])]
    rows += [_row(name, [each.get(name) for each in dimensions]) for name in names if names[1:]]
    print_table(_COLUMNS, rows)
    screen.print(f"Latest: {latest.outcome}. {latest.detail or latest.problem}.", end="\n\n")


def _row(name: str, scores: Sequence[float | None]) -> list[object]:
    known = [score for score in scores if score is not None]
    chart = " ".join(
        "··" if score is None else _BARS[round(score * (len(_BARS) - 1))] * 2 for score in scores
    )
    figures = (known[0], min(known), known[-1]) if known else (None,) * 3
    return [name, chart, *(number(each, "{:.0%}") for each in figures)]
