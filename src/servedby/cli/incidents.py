"""`servedby incidents`."""

from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import json_option, location_options, reading
from servedby.cli.output import console, local_time, print_json, styled
from servedby.core.findings import Incident
from servedby.core.times import iso

if TYPE_CHECKING:
    from servedby.store.incidents import FindingRecord


@click.command()
@click.option("--open", "only_open", is_flag=True, help="Leave out resolved ones.")
@json_option
@location_options
def incidents(only_open: bool, as_json: bool) -> None:
    """Show incidents, oldest first."""
    from servedby.store import incidents as stored

    with reading() as db:
        listed = stored.listed(db, only_open=only_open)
        if as_json:
            print_json(incident_record(each, stored.findings_of(db, each.id)) for each in listed)
            return
    if not listed:
        click.echo("No open incidents." if only_open else "No incidents.")
    for incident in listed:
        print_incident(incident)


def print_incident(incident: Incident) -> None:
    screen = console()
    since = f"since {local_time(incident.opened_at)}"
    state = incident.state
    if incident.resolved_at == incident.opened_at:
        state, since = "noted", f"at {local_time(incident.opened_at)}"
    elif incident.resolved_at is not None:
        since = f"{local_time(incident.opened_at)} to {local_time(incident.resolved_at)}"
    screen.print(
        f"#{incident.id}",
        styled(incident.severity),
        incident.kind,
        styled(f"{state} {since}"),
        sep="  ",
    )
    screen.print(f"{incident.target}, account {incident.target.account}, cause {incident.cause}")
    screen.print(incident.summary, end="\n\n")


def incident_record(incident: Incident, findings: "list[FindingRecord]") -> dict[str, Any]:
    return {
        "id": incident.id,
        "host": incident.target.host,
        "model": incident.target.model or None,
        "account": incident.target.account,
        "kind": incident.kind,
        "cause": incident.cause,
        "severity": incident.severity,
        "state": incident.state,
        "summary": incident.summary,
        "opened_at": iso(incident.opened_at),
        "resolved_at": None if incident.resolved_at is None else iso(incident.resolved_at),
        "findings": [
            {
                "kind": each.finding.kind,
                "summary": each.finding.summary,
                "first_at": iso(each.first_at),
                "last_at": iso(each.last_at),
                "evidence": each.finding.evidence,
            }
            for each in findings
        ],
    }
