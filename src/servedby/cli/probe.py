"""`servedby probe now`."""

import asyncio
import os
import sys
import time
from typing import TYPE_CHECKING

import click

from servedby.cli import endpoints
from servedby.cli.context import (
    EXIT_NO_CONCLUSION,
    host_option,
    json_option,
    language,
    load_config,
    location_options,
    opened_store,
)
from servedby.cli.output import print_json, told
from servedby.cli.rounds import exit_code, print_costs, print_rounds
from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.lacks import SPANS
from servedby.core.phrases import phrase
from servedby.core.rounds import FORK
from servedby.core.times import DAY_S
from servedby.core.words import PROBE_NAMES, ProbeOutcome
from servedby.reports.records import round_record
from servedby.text.markup import printable

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.core.phrases import Phrase
    from servedby.core.rounds import Round
    from servedby.store import Connection, Store
    from servedby.upstream.routes import Route

_ACTIVE_HOURS = 8


@click.group()
@location_options
def probe() -> None:
    """Send probes outside the schedule."""


@probe.command()
@click.argument("model", required=False)
@host_option("Only the targets at this host.")
@click.option(
    "--conversation", metavar="ID", help="Fork this conversation, as `log --json` names it."
)
@click.option("--only", multiple=True, type=click.Choice(PROBE_NAMES), help="Repeatable.")
@endpoints.dry_run_option
@json_option
@location_options
def now(
    model: str | None,
    host: str | None,
    conversation: str | None,
    only: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
) -> None:
    """Probe MODEL, or every target, within the daily budget.

    A target that is not in the config needs the running `servedby serve --probe` that has seen its
    key. So does a conversation.
    """
    from servedby.probes.schedule.ordering import order_rounds
    from servedby.upstream.configured import configured_route

    config, began_at = load_config(), time.time()
    routes = [configured_route(entry, os.environ, endpoints.hasher()) for entry in config.targets]
    with opened_store() as store:
        if conversation and not dry_run:
            chosen = [_target_of(store, conversation)]
            rounds = asyncio.run(order_rounds(store, chosen, [FORK], conversation))
        else:
            chosen = _chosen(store, routes, model, host)
            if dry_run:
                _show_a_days_cost(store, config, chosen, only, as_json)
                return
            own = [route for route in routes if route.target in chosen]
            others = [each for each in chosen if each not in [route.target for route in own]]
            names = list(only) or [name for name in PROBE_NAMES if config.probes.of(name).enabled]
            rounds = asyncio.run(_run_here(store, config, routes, own, only))
            rounds += asyncio.run(order_rounds(store, others, names, None))
        with store.read() as db:
            reasons = _why_unprobed(db, config, began_at)
    probed = {each for each, _ in rounds}
    notes = [note for each, note in reasons.items() if each in chosen and each not in probed]
    for note in notes if rounds else [told("nothing_probed", is_explained=bool(notes)), *notes]:
        click.echo(note, err=True)
    if not rounds:
        sys.exit(EXIT_NO_CONCLUSION)
    if as_json:
        print_json(
            {"host": t.host, "model": t.model} | round_record(each, language())
            for t, each in rounds
        )
    else:
        for target in dict.fromkeys(target for target, _ in rounds):
            click.echo(told("target_account", target=target))
            print_rounds(each for owner, each in rounds if owner == target)
        if any(each.outcome is ProbeOutcome.INVALID for _, each in rounds):
            click.echo(told("retry"))
    sys.exit(exit_code([each.outcome for _, each in rounds]))


def _why_unprobed(db: "Connection", config: "Config", ordered_at: float) -> dict[Target, str]:
    from servedby.admin.obstacles import obstacle_of
    from servedby.probes.schedule.keyring import KeyTrouble
    from servedby.store import targets, unprobed

    def note(target: Target, why: "Phrase", command: str | None = None) -> str:
        line = printable(told("not_probed", target=target, why=why))
        return f"{line}\n  {command}" if command else line

    notes = {target: note(target, why) for target, why in unprobed.of_all(db).items() if why}
    for target, code in unprobed.declined(db, ordered_at).items():
        obstacle = obstacle_of(KeyTrouble(code), config, target)
        notes[target] = note(target, obstacle.what, obstacle.command)
    of_spans = (each.target for each in targets.listed(db) if each.target.account == SPANS)
    return notes | {target: note(target, phrase("spans.lack.wire")) for target in of_spans}


def _target_of(store: "Store", conversation: str) -> Target:
    from servedby.verdicts.conversations import judged_conversations

    with store.read() as db:
        for strand in judged_conversations(db, [conversation], time.time()):
            return strand.status.record.target
    raise SetupError(f"There is no conversation {conversation}. `servedby log --json` names them.")


def _chosen(
    store: "Store", routes: "list[Route]", model: str | None, host: str | None
) -> list[Target]:
    from servedby.store import targets

    with store.read() as db:
        in_traffic = [each.target for each in targets.listed(db) if each.exchanges]
    chosen = [
        target
        for target in dict.fromkeys([*(route.target for route in routes), *in_traffic])
        if target.is_among(host, model)
    ]
    if not chosen:
        raise SetupError(
            "There is no such target. List one in the config, or see `servedby status`."
        )
    return chosen


async def _run_here(
    store: "Store",
    config: "Config",
    routes: "list[Route]",
    own: "list[Route]",
    only: tuple[str, ...],
) -> "list[tuple[Target, Round]]":
    from servedby.actions.dispatcher import Dispatcher
    from servedby.probes.rounds import make_runner
    from servedby.probes.schedule.scheduler import scheduled_probes

    rounds = []
    async with endpoints.opened_services(config, None) as services:
        runner = make_runner(store, config, services, routes)
        for route in own:
            for name in only or scheduled_probes(config.probes, route):
                if kind := runner.kind(name, route):
                    with endpoints.counting_calls(name, len(kind.cells)) as on_call:
                        probed = await runner.run(route, kind, on_call)
                    rounds.append((route.target, probed.filed.round))
        await Dispatcher(store, config, endpoints.connector(config, None)).drain()
    return rounds


def _show_a_days_cost(
    store: "Store", config: "Config", chosen: list[Target], only: tuple[str, ...], as_json: bool
) -> None:
    from servedby.config.hosts import KnownHosts
    from servedby.identity.claims import claim_of
    from servedby.probes.registry import load_kinds
    from servedby.probes.schedule.scheduler import FOLLOW_ACTIVITY
    from servedby.store import banks

    settings, kinds = config.probes, load_kinds(config.probes, endpoints.hasher())
    with store.read() as db:
        known = banks.listed(db).values()
    plan = []
    for target in chosen:
        claim = claim_of(target, config.models, KnownHosts(config.hosts))
        for name in only or [name for name in PROBE_NAMES if settings.of(name).enabled]:
            count = DAY_S / settings.of(name).every_s
            if name in FOLLOW_ACTIVITY and settings.activity.seconds:
                busy = _ACTIVE_HOURS * 3600 / settings.activity.seconds
                count = max(count, busy + count * (1 - _ACTIVE_HOURS / 24))
            kind = kinds[name].for_model(claim, lambda: known) if name in kinds else None
            plan += [(target, kind, count)] if kind else []
    print_costs(config, plan, f"A day of probes, with {_ACTIVE_HOURS} hours of activity:", as_json)
