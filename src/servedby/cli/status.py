"""`servedby status`."""

import time
from typing import TYPE_CHECKING

import click

from servedby import status_line
from servedby.cli.context import given_path, json_option, language, location_options, reading
from servedby.cli.output import Column, local_time, print_json, print_table, since, told
from servedby.core.errors import SetupError
from servedby.core.phrases import phrase
from servedby.core.times import DAY_S
from servedby.core.words import ProbeOutcome
from servedby.messages import term
from servedby.reports.records import status_record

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
@click.option("--line", is_flag=True, help="One line, for a prompt or a status bar.")
@json_option
@location_options
def status(line: bool, as_json: bool) -> None:
    """Show each target's verdict, and what it rests on."""
    if line and as_json:
        raise SetupError("Give --line or --json, not both.")
    if line:
        status_line.show(given_path("data_dir"), given_path("config"))
        return
    from servedby.store import gaps
    from servedby.verdicts.status import statuses

    now = time.time()
    with reading() as db:
        targets, unobserved = statuses(db, now), gaps.listed(db, since=now - DAY_S)
    if as_json:
        print_json(status_record(each, language()) for each in targets)
    elif targets:
        print_table(_COLUMNS, map(_row, targets))
        for note in (note for target in targets for note in _notes(target)):
            click.echo(f"\n{note}")
        if any(each.drift and each.drift.is_learnt for each in targets):
            click.echo("\n" + told(phrase("status.drift_limit")))
    else:
        click.echo(told("no_targets"))
    if unobserved:
        click.echo("\n" + told("incomplete"), err=as_json)
    for gap in unobserved:
        click.echo(told("gap", gap=gap, time=local_time(gap.time)), err=as_json)


def _drift_cell(drift: "Standing | None") -> str | None:
    return told("drift", drift=drift) if drift else None


def _row(target: "Status") -> list[object]:
    record, ruling = target.record, target.ruling
    last = max(target.last_rounds, key=lambda r: (r.outcome.is_fault, r.time), default=None)
    evidence = term(ruling.evidence, "evidence", language())
    is_brief = ruling.onset is None and not target.audit
    return [
        record.target.host,
        record.target.model,
        told("account", account=record.target.account, is_earlier=target.is_superseded),
        record.served_model,
        ruling.verdict,
        f"{evidence}: {told(ruling.detail)}" if is_brief else evidence,
        _drift_cell(target.drift),
        record.exchanges,
        last and f"{local_time(last.time)} {term(last.outcome, 'word', language())}",
    ]


def _notes(target: "Status") -> list[str]:
    ruling, notes = target.ruling, []
    if ruling.onset:
        notes.append(f"{told(ruling.detail)} {since(ruling.onset)}")
    if audit := target.audit:
        notes.append(told("audited", audit=audit, time=local_time(audit.time)))
    notes += [told("steering", action=each) for each in target.steering]
    lost = [each for each in target.last_rounds if each.outcome is ProbeOutcome.INVALID]
    notes += [told("no_result", round=each) for each in lost]
    if target.drift and target.drift.obstacle:
        notes.append(told(phrase("drift.obstacle", obstacle=target.drift.obstacle)))
    notes += [told(phrase("scores.standing", score=each)) for each in target.scores]
    notes += [told(target.why_unprobed)] if target.why_unprobed else []
    if not target.is_superseded and any("HTTP 401" in note for note in notes):
        notes.append(told("key_replaced"))
    whose = {"target": target.record.target, "is_earlier": target.is_superseded}
    if target.unchecked:
        lines = (f"\n  {told(each)}" for each in target.unchecked_notes)
        notes.append(told(phrase("spans.only")) + "".join(lines))
    return [told("note", note=note, **whose) for note in notes]
