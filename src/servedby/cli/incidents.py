"""`servedby incidents`."""

import click

from servedby.cli.context import json_option, location_options, reading
from servedby.cli.output import console, local_time, print_json, styled
from servedby.core.findings import Incident


@click.command()
@click.option("--open", "only_open", is_flag=True, help="Leave out resolved ones.")
@json_option
@location_options
def incidents(only_open: bool, as_json: bool) -> None:
    """Show incidents, oldest first."""
    from servedby.store import incidents as stored
    from servedby.verdicts.records import incident_record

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
