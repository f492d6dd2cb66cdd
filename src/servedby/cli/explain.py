"""`servedby explain`."""

import re
import time
from collections import Counter
from typing import TYPE_CHECKING

import click

from servedby.cli.context import json_option, language, load_config, location_options, reading
from servedby.cli.incidents import print_incident
from servedby.cli.output import Column, console, local_time, print_json, print_table, styled, told
from servedby.cli.rounds import print_rounds
from servedby.core.errors import SetupError
from servedby.core.phrases import phrase
from servedby.reports.records import round_record, turn_records
from servedby.verdicts.judge import is_seconded

if TYPE_CHECKING:
    from servedby.store import Connection

_ROUNDS_SHOWN = 12
_CELL_CHARS = 200
_BEFORE_S = 60


@click.command()
@click.argument("identifier", metavar="ID")
@json_option
@location_options
def explain(identifier: str, as_json: bool) -> None:
    """Show the evidence for an incident (such as 3) or a probe round (such as p12)."""
    parts = re.fullmatch(r"#?(p?)([0-9]{1,15})", identifier.lower())
    with reading() as db:
        show = _explain_round if parts and parts[1] else _explain_incident
        if not parts or not show(db, int(parts[2]), as_json):
            raise SetupError(
                f"No incident or probe round has the id {identifier}. `servedby incidents` shows "
                "incidents' ids, and `servedby status --json` those of the latest rounds."
            )


def _explain_incident(db: "Connection", incident_id: int, as_json: bool) -> bool:
    from servedby.store import incidents, rounds
    from servedby.verdicts.records import incident_record

    if (incident := incidents.get(db, incident_id)) is None:
        return False
    findings = incidents.findings_of(db, incident_id)
    span = (
        min(incident.opened_at, incident.onset.time) - _BEFORE_S,
        incident.resolved_at or time.time(),
    )
    probed = rounds.during(db, findings[0].target_id, *span, _ROUNDS_SHOWN)
    record = incident_record(incident, findings, language(), load_config().trace_url)
    if as_json:
        print_json([record | {"probes": [round_record(each, language()) for each in probed]}])
        return True
    print_incident(incident)
    screen = console()
    for each in findings:
        ended, seen = local_time(each.cleared_at), local_time(each.last_at)
        screen.print(told("finding", finding=each.finding, seen=seen, ended=ended), style="bold")
        if told(each.finding.sentence) not in told(incident.what):
            screen.print(f"  {told(each.finding.sentence)}")
        basis = told(
            "basis",
            finding=each.finding,
            figures=each.finding.what.params,
            is_seconded=is_seconded(each.finding, (other.finding for other in findings)),
        )
        screen.print(f"  {basis}")
    for trace in record["traces"]:
        screen.print(told(phrase("apps.trace", **trace)), soft_wrap=True)
    if probed:
        screen.print("\n" + told("probes_meanwhile"), style="bold")
        print_rounds(probed)
        screen.print(told("see_answers"), style="dim")
    return True


def _explain_round(db: "Connection", round_id: int, as_json: bool) -> bool:
    from servedby.store import rounds, targets

    if (round_ := rounds.get(db, round_id)) is None:
        return False
    target = targets.listed(db, [round_.target_id])[0].target
    turns = turn_records(round_, rounds.compared_with(db, target, round_))
    if as_json:
        record = {"host": target.host, "model": target.model} | round_record(round_, language())
        print_json([record | {"change_score": round_.change_score, "turns": turns}])
        return True
    screen = console()
    title = told("round", probe=round_.name, target=target, time=local_time(round_.time))
    screen.print(title, styled(round_.outcome))
    for each in filter(None, (round_.detail, round_.problem)):
        screen.print(told(each))
    if round_.change_score is not None:
        screen.print(told("change_score", score=round_.change_score))
    rows = (
        [
            *(_one_line(turn[key]) for key in ("prompt", "answer", "category")),
            _usual(turn["baseline"]),
        ]
        for turn in turns
    )
    titles = ("asked", "answered", "read as", "compared with")
    print_table([Column(title, wraps=True) for title in titles], rows)
    return True


def _one_line(text: str, limit: int = _CELL_CHARS) -> str:
    shown = "".join(char if char.isprintable() else " " for char in text[:limit])
    return shown + "…" * (len(text) > limit)


def _usual(counts: dict[str, int] | None) -> str:
    return ", ".join(f"{_one_line(a, 24)} ×{n}" for a, n in Counter(counts).most_common(3))
