"""`servedby audit`."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from servedby.cli import endpoints
from servedby.cli.context import (
    json_option,
    language,
    load_config,
    location_options,
    opened_store,
    parsed_by,
)
from servedby.cli.output import console, print_json, styled, told, writable_file
from servedby.cli.report import format_of, gathered_cases, rendered
from servedby.cli.rounds import exit_code, print_costs, print_rounds
from servedby.core.address_text import parse_base_url
from servedby.core.words import Kind, audit_probe_names
from servedby.reports.records import audit_record, round_record

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.probes.audit.plan import Plan
    from servedby.probes.audit.run import Audit
    from servedby.upstream.routes import Route

_DEFAULT_CALLS = 200


@click.command()
@endpoints.endpoint_options()
@click.option(
    "--reference-url",
    metavar="URL",
    callback=parsed_by(parse_base_url),
    help="A trusted endpoint that serves the same model.",
)
@click.option("--reference-model", help="Its name for the model. [default: --model]")
@click.option(
    "--reference-api-key-env",
    metavar="NAME",
    help="[default: OPENAI_API_KEY if it is set, or else --api-key-env]",
)
@click.option("--only", multiple=True, type=click.Choice(audit_probe_names()), help="Repeatable.")
@click.option("--prompts", type=endpoints.existing_file, help="Your own one-word prompts.")
@click.option(
    "--max-calls",
    type=click.IntRange(1, 10**6),
    default=_DEFAULT_CALLS,
    show_default=True,
    help="An allowance of calls to the audited endpoint, which it uses while in doubt.",
)
@click.option(
    "--output", "-o", type=writable_file, metavar="FILE", help="Write the evidence, as audit.html."
)
@json_option
@location_options
def audit(
    only: tuple[str, ...], prompts: Path | None, output: Path | None, as_json: bool, **flags: Any
) -> None:
    """Judge an endpoint now: is it the model that it claims to be?"""
    from servedby.config.hosts import KnownHosts
    from servedby.identity.claims import claim_of
    from servedby.probes.audit.plan import make_plan
    from servedby.probes.registry import load_kinds

    config, format_ = load_config(), output and format_of(output)
    if prompts:
        words = config.probes.words.model_copy(update={"prompts": prompts})
        config = config.model_copy(
            update={"probes": config.probes.model_copy(update={"words": words})}
        )
    route = endpoints.route_to(
        flags["base_url"], flags["model"], flags["api_key_env"], flags["dialect"]
    )
    reference = flags["reference_url"] and endpoints.route_to(
        flags["reference_url"],
        flags["reference_model"] or flags["model"],
        flags["reference_api_key_env"] or endpoints.usual_key_variable() or flags["api_key_env"],
        flags["dialect"],
    )
    if reference:
        endpoints.check_keys_are_apart(config, route, reference, "--reference-api-key-env")
    claim = claim_of(route.target, config.models, KnownHosts(config.hosts))
    kinds = load_kinds(config.probes, endpoints.hasher())
    with opened_store() as store:
        with store.read() as db:
            plan = make_plan(db, kinds, route, claim, only, has_reference=bool(reference))
        if flags["dry_run"]:
            most = plan.most_rounds(
                route.target, reference.target if reference else None, flags["max_calls"]
            )
            print_costs(config, most, "At most, if nothing ends it early:", as_json)
            return
        result = asyncio.run(_run(config, plan, route, reference, flags))
        with store.write() as db:
            result.store(db)
    _report(result, as_json)
    if output and format_:
        _write_evidence(result, output, format_)
    sys.exit(exit_code([result.record.verdict]))


async def _run(
    config: "Config",
    plan: "Plan",
    route: "Route",
    reference: "Route | None",
    flags: dict[str, Any],
) -> "Audit":
    from servedby.probes.audit.run import Audit
    from servedby.upstream.caller import Caller

    limits = (config, flags["max_tokens"], flags["max_usd"])
    wallet = endpoints.run_wallet(*limits, flags["max_calls"])
    async with endpoints.opened_services(config, flags["upstream_ca"]) as services:
        trusted = Caller(services, reference, endpoints.run_wallet(*limits)) if reference else None
        with endpoints.counting_calls("Auditing") as on_call:
            caller = Caller(services, route, wallet)
            result = Audit(plan, caller, wallet, trusted, config, on_call)
            await result.run()
    return result


def _report(result: "Audit", as_json: bool) -> None:
    from servedby.reports.conclusion import conclusion, next_step, shares

    record, spent, target = result.record, result.caller.spent, result.caller.route.target
    if result.reference:
        spent += result.reference.spent
    if any(each and each.is_price_assumed for each in (result.caller, result.reference)):
        spent = replace(spent, usd=0.0)
    if as_json:
        costs = {
            "calls": result.wallet.calls,
            "tokens": spent.tokens,
            "cost_usd": spent.usd or None,
        }
        probes = [round_record(each, language()) for each in record.rounds]
        print_json([audit_record(record, target.model, language()) | costs | {"probes": probes}])
        return
    screen = console()
    screen.print(told(conclusion(record, target.model)) + "\n", style="bold")
    print_rounds(record.rounds)
    screen.print("\n" + told("verdict_of", target=target), styled(record.verdict))
    misnamed = [each.sentence for each in record.findings if each.kind is Kind.MODEL_MISMATCH]
    for each in [*misnamed, *shares(record), *record.caveats]:
        screen.print(told(each))
    screen.print(told("audit_cost", calls=result.wallet.calls, spent=spent))
    if step := next_step(record):
        screen.print(told(step))
    screen.print(told("see_answers"), style="dim")


def _write_evidence(result: "Audit", file: Path, format_: str) -> None:
    from servedby.reports.evidence import Writer

    target, now = result.caller.route.target, result.record.time
    writer = Writer(language(), hides_names=load_config().hide_titles)
    cases = gathered_cases(target.model, target.host, target.account, 0, now)
    own = [each for each in cases if each.status.record.target == target]
    blocks = [*writer.report(own, 0, now), *writer.answers(result.record.rounds)]
    file.write_bytes(rendered(blocks, format_))
    click.echo(told("wrote", file=file), err=True)
