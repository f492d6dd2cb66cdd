"""`servedby canary`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Any

import click

from servedby.cli import endpoints
from servedby.cli.context import (
    EXIT_NO_CONCLUSION,
    json_option,
    language,
    load_config,
    location_options,
    opened_store,
    parsed_by,
)
from servedby.cli.output import Column, console, number, print_json, print_table, told
from servedby.cli.rounds import exit_code, print_costs
from servedby.core.address_text import parse_base_url
from servedby.core.words import ProbeOutcome
from servedby.messages import term
from servedby.reports.records import canary_record

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.config.probes import CanaryProbe
    from servedby.core.rounds import Round
    from servedby.probes.kinds.canary import Canary
    from servedby.store import Store
    from servedby.upstream.routes import ApiRoute


@click.command()
@click.option(
    "--suite",
    metavar="FILE",
    help="A file, or smoke, core or full. [default: probes.canary.suite, or core]",
)
@endpoints.endpoint_options(several_models=True)
@click.option("--judge-model", help="Grades the questions that have a grader_prompt.")
@click.option(
    "--judge-url", metavar="URL", callback=parsed_by(parse_base_url), help="[default: --base-url]"
)
@click.option(
    "--judge-api-key-env",
    metavar="NAME",
    help="[default: --api-key-env, unless there is a --judge-url]",
)
@json_option
@location_options
def canary(model: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Ask one round of questions with known answers, and judge it against the baseline.

    The first five rounds of a suite form the baseline.
    """
    from servedby.probes.kinds.canary import load_canary

    config = load_config()
    kind = load_canary(_settings(config, flags), endpoints.hasher())
    routes = [
        endpoints.route_to(flags["base_url"], name, flags["api_key_env"], flags["dialect"])
        for name in dict.fromkeys(model)
    ]
    if flags["dry_run"]:
        print_costs(config, [(route.target, kind, 1) for route in routes], "A round:", as_json)
        return
    with opened_store() as store:
        rounds = asyncio.run(_run(store, config, kind, routes, flags))
    records = [
        canary_record(route.target, each) for route, each in zip(routes, rounds, strict=True)
    ]
    if as_json:
        print_json(records)
    else:
        _print_side_by_side(records, rounds)
    outcomes = [each.outcome for each in rounds]
    sys.exit(exit_code(outcomes) or EXIT_NO_CONCLUSION * (ProbeOutcome.INVALID in outcomes))


def _settings(config: "Config", flags: dict[str, Any]) -> "CanaryProbe":
    from servedby.config.probes import Endpoint
    from servedby.config.values import suite_source

    changes: dict[str, object] = {}
    if flags["suite"]:
        try:
            changes["suite"] = suite_source(flags["suite"])
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--suite") from None
    if flags["judge_model"]:
        # A key goes only to the endpoint that it was given for.
        own_key = flags["api_key_env"] or endpoints.usual_key_variable()
        changes["judge"] = Endpoint.model_construct(
            base_url=flags["judge_url"] or flags["base_url"],
            model=flags["judge_model"],
            api_key_env=flags["judge_api_key_env"] or (None if flags["judge_url"] else own_key),
            dialect=None if flags["judge_url"] else flags["dialect"],
        )
    return config.probes.canary.model_copy(update=changes)


async def _run(
    store: "Store",
    config: "Config",
    kind: "Canary",
    routes: "list[ApiRoute]",
    flags: dict[str, Any],
) -> "list[Round]":
    from servedby.actions.dispatcher import Dispatcher
    from servedby.probes.asking import LANES
    from servedby.probes.rounds import RoundRunner

    async with endpoints.opened_services(config, flags["upstream_ca"]) as services:
        runner = RoundRunner(store, config, services, {}, lanes=LANES)
        with endpoints.counting_calls("Asking", len(kind.cells) * len(routes)) as on_call:
            rounds = []
            for route in routes:
                wallet = endpoints.run_wallet(config, flags["max_tokens"], flags["max_usd"])
                rounds.append((await runner.run(route, kind, on_call, wallet)).filed.round)
        await Dispatcher(store, config, endpoints.connector(config, flags["upstream_ca"])).drain()
    return rounds


def _column(record: dict[str, Any], dimensions: list[str]) -> dict[str, object]:
    interval, rules = record["interval"], record["rules"] or {}
    return {
        "verdict": record["verdict"],
        "score": interval and "{:.0%} ({:.0%} to {:.0%})".format(record["score"], *interval),
        **{
            f"  {name}": number((record["dimensions"] or {}).get(name), "{:.0%}")
            for name in dimensions
        },
        "answers, errors": f"{record['answers']}, {record['errors']}",
        "median latency": number(record["latency_s"], "{:.2f}s"),
        "length": interval and f"{record['length_mean']:.0f} ± {record['length_sd']:.0f}",
        "refusals": number(record["refusal_rate"], "{:.0%}"),
        "similarity": number(record["similarity"], "{:.2f}"),
        "least drop seen in 3 rounds": record["direction"]
        and (number(record["smallest_visible_drop"], "{:.0%}") or "none"),
        "familiar rules firing": ", ".join(name for name, each in rules.items() if each["fires"]),
    }


def _print_side_by_side(records: list[dict[str, Any]], rounds: "list[Round]") -> None:
    dimensions = sorted({name for record in records for name in record["dimensions"] or ()})
    cells = [_column(record, dimensions if len(dimensions) > 1 else []) for record in records]
    print_table(
        [Column(records[0]["suite"])]
        + [Column(record["model"], coloured=True, wraps=True) for record in records],
        (
            [term(title, "column", language()), *(column[title] for column in cells)]
            for title in cells[0]
        ),
    )
    screen = console()
    screen.print()
    for record, round_ in zip(records, rounds, strict=True):
        screen.print(told("canary_notes", record=record, round=round_))
    if method := next(filter(None, (record["similarity_method"] for record in records)), None):
        screen.print(told("similarity", method=method), style="dim")
    screen.print(told("see_answers"), told("see_trend"), style="dim")
