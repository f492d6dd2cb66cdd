"""`servedby audit`."""

import asyncio
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from servedby.cli import endpoints
from servedby.cli.context import json_option, load_config, location_options, opened_store, parsed_by
from servedby.cli.output import console, print_json, styled
from servedby.cli.rounds import exit_code, print_costs, print_rounds
from servedby.core.address_text import parse_base_url
from servedby.core.findings import Finding
from servedby.core.words import ProbeOutcome
from servedby.reports.records import round_record

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.probes.audit import Audit
    from servedby.probes.kinds.base import Battery
    from servedby.store import Store
    from servedby.upstream.routes import Route

_KINDS = ("tokens", "words", "numbers", "logprobs", "context", "protocol")
_DEFAULT_CALLS = 200
_MEANINGS = {
    ProbeOutcome.MATCH: "It answers like the reference: verified, as far as these probes see.",
    ProbeOutcome.LEARNING: (
        "No fault was found, but identity is unverified: there was nothing to compare with. "
        "Add --reference-url, or import a bank."
    ),
    ProbeOutcome.UNLISTED: "The bank does not have this model, so identity is unverified.",
    ProbeOutcome.INVALID: "There is no conclusion. The table says why; run it again to retry.",
}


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
@click.option("--only", multiple=True, type=click.Choice(_KINDS), help="Repeatable.")
@click.option("--prompts", type=endpoints.existing_file, help="Your own one-word prompts.")
@click.option(
    "--max-calls",
    type=click.IntRange(1, 10**6),
    default=_DEFAULT_CALLS,
    show_default=True,
    help="Calls to the audited endpoint.",
)
@json_option
@location_options
def audit(only: tuple[str, ...], prompts: Path | None, as_json: bool, **flags: Any) -> None:
    """Judge an endpoint now: is it the model that it claims to be?"""
    config = load_config()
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
    with opened_store() as store:
        batteries = _batteries(store, config, route, only, has_reference=bool(reference))
        if flags["dry_run"]:
            plan = _plan(route, reference, batteries, flags["max_calls"])
            print_costs(config, plan, "At most, if nothing ends it early:", as_json)
            return
        result = asyncio.run(_run(config, route, reference, batteries, flags))
        findings, by_names = _with_names(result, config)
        _store(store, result)
    verdict = result.verdict(by_names)
    _report(result, verdict, findings, as_json)
    sys.exit(exit_code([verdict]))


def _batteries(
    store: "Store", config: "Config", route: "Route", only: tuple[str, ...], *, has_reference: bool
) -> "list[Battery]":
    from servedby.probes.kinds.bank import bank_probe, best_bank
    from servedby.probes.registry import load_batteries
    from servedby.store import banks

    with store.read() as db:
        usable = [each for each in banks.listed(db).values() if not only or each.kind in only]
    bank, known = (
        best_bank(usable, route.target.model),
        load_batteries(config.probes, endpoints.hasher()),
    )
    # Words come last: they take whatever calls are left.
    names = ["tokens", "protocol", "logprobs", "numbers", "context", "words"]
    names = [name for name in names if (name in only if only else name != "context")]
    chosen = [known[n] for n in names if has_reference or not known[n].identifies]
    chosen = [battery for battery in chosen if battery.cells_for(route)]
    if bank:
        chosen.insert(
            sum(not each.identifies for each in chosen[:2]), bank_probe(bank, route.target.model)
        )
    # With nothing else to do, one round still shows the names, and that the endpoint answers.
    return chosen or [known[names[0]]]


def _plan(route: "Route", reference: "Route | None", batteries: "list[Battery]", calls: int) -> Any:
    from servedby.probes.audit import REFERENCE_HEAD_START

    plan = []
    for battery in batteries:
        is_words = battery.name == "words" and reference
        count = calls / len(battery.cells) if is_words else min(1, calls / len(battery.cells))
        calls -= round(count * len(battery.cells))
        plan.append((route.target, battery, count))
        if reference and (
            samples := count + REFERENCE_HEAD_START if is_words else battery.baseline_rounds
        ):
            plan.append((reference.target, battery, samples))
    return plan


async def _run(
    config: "Config",
    route: "Route",
    reference: "Route | None",
    batteries: "list[Battery]",
    flags: dict[str, Any],
) -> "Audit":
    from servedby.probes.audit import Audit
    from servedby.upstream.caller import Caller

    limits = (config, flags["max_tokens"], flags["max_usd"])
    wallet = endpoints.run_wallet(*limits, flags["max_calls"])
    async with endpoints.opened_services(config, flags["upstream_ca"]) as services:
        trusted = Caller(services, reference, endpoints.run_wallet(*limits)) if reference else None
        with endpoints.counting_calls("Auditing") as on_call:
            result = Audit(Caller(services, route, wallet), wallet, trusted, on_call)
            await result.run(batteries)
    return result


def _with_names(result: "Audit", config: "Config") -> tuple[list[Finding], ProbeOutcome | None]:
    from servedby.checks.names import mismatch_finding
    from servedby.identity.readings import identified

    answered = (
        identified(each, config.models) for asked in result.asked for each in asked.answered
    )
    if wrong := next((each for each in answered if each.identity.is_mismatch), None):
        return [mismatch_finding(wrong, is_probe=True), *result.findings], ProbeOutcome(
            wrong.identity
        )
    return result.findings, None


def _store(store: "Store", result: "Audit") -> None:
    from servedby.store import rounds, targets

    with store.write() as db:
        target_id = targets.ensure(db, result.caller.route.target, time.time())
        result.rounds = [
            replace(each, id=rounds.add(db, replace(each, target_id=target_id)))
            for each in result.rounds
        ]


def _report(result: "Audit", verdict: ProbeOutcome, findings: list[Finding], as_json: bool) -> None:
    spent = (
        result.caller.spent + result.reference.spent if result.reference else result.caller.spent
    )
    if as_json:
        record = {
            "verdict": verdict,
            "calls": result.wallet.calls,
            "findings": [
                {"kind": each.kind, "summary": each.summary, "evidence": each.evidence}
                for each in findings
            ],
            "probes": list(map(round_record, result.rounds)),
            "tokens": spent.tokens,
            "cost_usd": spent.usd or None,
        }
        print_json([record])
        return
    print_rounds(result.rounds)
    screen = console()
    screen.print(f"\n{result.caller.route.target}:", styled(verdict))
    for line in [each.summary for each in findings] or filter(None, [_MEANINGS.get(verdict)]):
        screen.print(line)
    cost = f", about ${spent.usd:.4f}" if spent.usd else ""
    screen.print(
        f"{result.wallet.calls} calls to it; {spent.tokens:,} tokens in all{cost}. "
        "`servedby explain ID` shows the answers.",
        style="dim",
    )
