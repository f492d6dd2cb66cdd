"""`servedby incidents`."""

import click

from servedby.cli.context import json_option, language, load_config, location_options, reading
from servedby.cli.output import console, local_time, print_json, since, styled, told
from servedby.core.findings import Incident
from servedby.core.phrases import phrase
from servedby.messages import term
from servedby.text.markup import printable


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
            trace_url = load_config().trace_url
            print_json(
                incident_record(each, stored.findings_of(db, each.id), language(), trace_url)
                for each in listed
            )
            return
    if not listed:
        click.echo(told("no_incidents", only_open=only_open))
    for incident in listed:
        print_incident(incident)


def print_incident(incident: Incident) -> None:
    screen, is_event = console(), incident.resolved_at == incident.opened_at
    opened, resolved = local_time(incident.opened_at), local_time(incident.resolved_at)
    state = styled("noted" if is_event else incident.resolution or incident.state)
    state.append(" " + told("span", opened=opened, resolved=resolved, is_event=is_event))
    kind = term(incident.kind, "kind", language())
    screen.print(f"#{incident.id}", styled(incident.severity), kind, state, sep="  ")
    screen.print(told("whose", incident=incident))
    if incident.apps:
        screen.print(told(phrase("apps.affected", apps=incident.apps)))
    screen.print(told(incident.what))
    for note in incident.notes:
        screen.print(printable(told(note.told(local_time(note.time) or ""))))
    screen.print("" if is_event else f"{since(incident.onset)}\n")
