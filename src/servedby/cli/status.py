"""`servedby status`."""

import time
from typing import TYPE_CHECKING

import click

from servedby.cli.context import json_option, location_options, reading
from servedby.cli.output import Column, local_time, print_json, print_table
from servedby.core.times import DAY_S
from servedby.core.words import ProbeOutcome, Verdict
from servedby.reports.records import DRIFT_LIMIT, status_record

if TYPE_CHECKING:
    from servedby.store.drift import Standing
    from servedby.verdicts.status import Status

_COLUMNS = (
    Column("host", wraps=True),
    Column("model", wraps=True),
    Column("account", wraps=True),
    Column("served", wraps=True, min_screen=130),
    Column("verdict", coloured=True),
    Column("evidence", wraps=True),
    Column("traffic", wraps=True),
    Column("exchanges", numeric=True, min_screen=150),
    Column("last probe", wraps=True, min_screen=110),
)


@click.command()
@json_option
@location_options
def status(as_json: bool) -> None:
    """Show each target's verdict, and what it rests on."""
    from servedby.store import gaps
    from servedby.verdicts.status import statuses

    now = time.time()
    with reading() as db:
        targets, unobserved = statuses(db, now), gaps.listed(db, since=now - DAY_S)
    if as_json:
        print_json(map(status_record, targets))
    elif targets:
        print_table(_COLUMNS, map(_row, targets))
        for note in (note for target in targets for note in _notes(target)):
            click.echo(f"\n{note}")
        if any(each.drift and each.drift.answers >= each.drift.needed for each in targets):
            click.echo(f"\n{DRIFT_LIMIT}")
    else:
        click.echo("No targets yet. Run an app behind the proxy: servedby run -- YOUR-APP")
    if unobserved:
        click.echo("\nCoverage is incomplete.", err=as_json)
    for gap in unobserved:
        click.echo(
            f"Unobserved: {gap.host}, {gap.count}× in all, last at {local_time(gap.time)}: "
            f"{gap.explanation}",
            err=as_json,
        )


def _is_in_trouble(target: "Status") -> bool:
    return target.ruling.verdict not in (Verdict.MATCH, Verdict.LEARNING)


def _drift_cell(drift: "Standing | None") -> str | None:
    if drift is None:
        return None
    if drift.answers < drift.needed:
        return f"learning {drift.answers}/{drift.needed}"
    if drift.output.is_alarmed:
        return "answers drifted"
    if drift.input.is_alarmed:
        return "prompts drifted"
    return "no drift seen" if drift.is_comparable else "unlike prompts"


def _row(target: "Status") -> list[object]:
    record, ruling = target.record, target.ruling
    last = target.last_rounds[-1] if target.last_rounds else None
    return [
        record.target.host,
        record.target.model,
        record.target.account + (" (earlier)" if target.is_superseded else ""),
        record.served_model,
        ruling.verdict,
        ruling.evidence if _is_in_trouble(target) else f"{ruling.evidence}: {ruling.detail}",
        _drift_cell(target.drift),
        record.exchanges,
        last and f"{local_time(last.time)} {last.outcome}",
    ]


def _notes(target: "Status") -> list[str]:
    notes = [target.ruling.detail] if _is_in_trouble(target) else []
    notes += [
        f"A {each.kind} is in force, for incident {each.incident_id}. `servedby resume` lifts it."
        for each in target.steering
    ]
    notes += [
        f"The last {each.probe} probe gave no result: {each.problem}."
        for each in target.last_rounds
        if each.outcome is ProbeOutcome.INVALID
    ]
    if any("HTTP 401" in note for note in notes):
        notes.append("If its key was replaced, restart servedby, or set probes.borrow_accounts.")
    whose = ", on an earlier account" if target.is_superseded else ""
    return [f"{target.record.target}{whose}: {note}" for note in notes]
