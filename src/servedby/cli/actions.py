"""`servedby actions`, `servedby resume` and `servedby notify`."""

import asyncio
import sys
import time
import uuid
from typing import TYPE_CHECKING

import click

from servedby.cli import endpoints
from servedby.cli.context import (
    EXIT_NO_CONCLUSION,
    host_option,
    json_option,
    load_config,
    location_options,
    opened_store,
    reading,
)
from servedby.cli.output import Column, local_time, print_json, print_table
from servedby.core.errors import SetupError
from servedby.core.times import iso

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.config.actions import Channel

# Running proxies look at the store twice a second.
_TAKES_EFFECT_S = 1.0
_TEST = {
    "event": "test",
    "target": {"host": "api.example.com", "model": "example-model", "account": "none"},
    "incident": None,
}


@click.command()
@json_option
@location_options
def actions(as_json: bool) -> None:
    """Show every notification, halt, reroute and rollback, oldest first."""
    from servedby.store import actions as stored

    with reading() as db:
        listed = stored.listed(db)
    records = [
        {
            "time": iso(each.created_at) if as_json else local_time(each.created_at),
            "incident": each.incident_id,
            "host": each.target.host,
            "model": each.target.model,
            "conversation": each.conversation,
            "kind": each.kind,
            "name": each.name,
            "event": each.payload.get("event"),
            "state": each.state,
            "attempts": each.attempts,
            "detail": each.detail,
        }
        for each in listed
    ]
    if as_json:
        print_json(records)
    elif records:
        shown = ("time", "incident", "model", "name", "event", "state", "detail")
        columns = [
            Column(key, wraps=key in ("model", "detail"), coloured=key == "state") for key in shown
        ]
        print_table(columns, ([record[key] for key in shown] for record in records))
    else:
        click.echo("No actions. They are set up under `notify` and `actions` in the config.")


@click.command()
@click.argument("model", required=False)
@host_option("Only at this host.")
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@location_options
def resume(model: str | None, host: str | None, conversation: str | None) -> None:
    """Lift the halts and reroutes of MODEL, or all of them. Their incidents stay open."""
    from servedby.actions import steering
    from servedby.store import actions as stored

    with opened_store() as store, store.write() as db:
        lifted = [
            each
            for each in stored.in_state(db, stored.State.ACTIVE)
            if each.target.is_among(host, model)
            if conversation in (None, each.conversation)
        ]
        steering.resume(db, lifted, time.time())
    time.sleep(_TAKES_EFFECT_S if lifted else 0)
    for each in lifted:
        click.echo(f"Lifted the {each.kind} of {each.target}, for incident {each.incident_id}.")
    if not lifted:
        click.echo("No such halt or reroute is in force.")


@click.group()
@location_options
def notify() -> None:
    """Try out notifications."""


@notify.command()
@click.argument("name", required=False)
@location_options
def test(name: str | None) -> None:
    """Send a test message to the channel NAME, or to all."""
    from servedby.actions.delivery import check

    config = load_config()
    channels = [each for each in config.all_channels if name in (None, each.name)]
    if not config.all_channels:
        raise SetupError("There is nobody to notify. Add a channel under `notify` in the config.")
    if not channels:
        known = ", ".join(each.name for each in config.all_channels)
        raise SetupError(f"There is no such channel under `notify` in the config. It has: {known}.")
    for channel in channels:
        check(channel)
    if not asyncio.run(_send_tests(config, channels)):
        sys.exit(EXIT_NO_CONCLUSION)


async def _send_tests(config: "Config", channels: "list[Channel]") -> bool:
    from servedby.actions.delivery import DeliveryError, deliver

    all_sent = True
    async with endpoints.opened_services(config, None) as services:
        for channel in channels:
            try:
                await deliver(services.session, channel, uuid.uuid4().hex, _TEST)
                click.echo(f"{channel.name}: sent")
            except DeliveryError as error:
                click.echo(f"{channel.name}: failed: {error}")
                all_sent = False
    return all_sent
