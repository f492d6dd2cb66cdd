"""`servedby replay`."""

import asyncio
import sys
from collections import Counter
from dataclasses import asdict
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from servedby.cli import endpoints
from servedby.cli.capture import selected, selection_options
from servedby.cli.context import (
    EXIT_FAULT,
    EXIT_NO_CONCLUSION,
    json_option,
    load_config,
    location_options,
)
from servedby.cli.output import Column, console, number, print_json, print_table

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.dialects.dialogue.parts import Dialogue
    from servedby.gate.replay import Replayed
    from servedby.store.captures import Recorded
    from servedby.upstream.routes import ApiRoute

    type _Job = tuple[Recorded, Replayed, Dialogue]

_ROWS_SHOWN = 20
_COLUMNS = (
    Column("id"),
    Column("result", coloured=True),
    Column("tools, recorded → now", wraps=True),
    *(Column(title, numeric=True) for title in ("arguments", "length", "similarity")),
    Column("cost", numeric=True, min_screen=110),
)


@click.command(context_settings={"show_default": True})
@endpoints.candidate_options
@selection_options
@click.option(
    "--max-differing",
    type=click.FloatRange(0, 1),
    default=0.1,
    help="The share that may call other tools, or newly refuse.",
)
@click.option("--yes", is_flag=True, help="Send without asking.")
@endpoints.dry_run_option
@json_option
@location_options
def replay(as_json: bool, **flags: Any) -> None:
    """Send captured requests to a candidate, and compare its answers with the recorded ones."""
    from servedby.gate.replay import prepare

    config = load_config()
    route = endpoints.route_to(
        flags["base_url"], flags["model"], flags["api_key_env"], flags["dialect"]
    )
    prepared = [(each, *prepare(each, route.name)) for each in selected(flags)]
    jobs = [(recorded, result, dialogue) for recorded, result, dialogue in prepared if dialogue]
    results = [result for _, result, _ in prepared]
    _announce(config, route, jobs, results, flags, as_json)
    if flags["dry_run"]:
        return
    if jobs and not flags["yes"] and not _is_agreed():
        click.echo("Nothing was sent. --yes sends without asking.", err=True)
        sys.exit(EXIT_NO_CONCLUSION)
    asyncio.run(endpoints.until_stopped(_run(config, route, jobs, flags)))

    results.sort(key=lambda each: each.badness, reverse=True)
    compared = [each for each in results if each.is_compared]
    if as_json:
        print_json(asdict(each) | {"differs": each.differs} for each in results)
    else:
        _print_results(results, compared)
    allowed = flags["max_differing"] * len(jobs)
    differing, unknown = sum(each.differs for each in compared), len(jobs) - len(compared)
    if differing > allowed:
        sys.exit(EXIT_FAULT)
    sys.exit(
        EXIT_NO_CONCLUSION
        if len(compared) * 2 < len(results) or differing + unknown > allowed
        else 0
    )


def _is_agreed() -> bool:
    try:
        return click.confirm("Send them?", err=True)
    except click.Abort:  # Its exit code would read as a failed replay.
        return False


def _announce(
    config: "Config",
    route: "ApiRoute",
    jobs: "list[_Job]",
    results: "list[Replayed]",
    flags: dict[str, Any],
    as_json: bool,
) -> None:
    from servedby.gate.replay import estimate
    from servedby.text.markup import printable
    from servedby.text.redaction import MARK
    from servedby.upstream.prices import Prices

    tokens, usd = estimate([job[0] for job in jobs], route.target, Prices(config.prices))
    skipped = Counter(each.skipped for each in results if each.skipped)
    lost = Counter(what for each in results for what in each.untranslated)
    redacted = sum(MARK in repr(job[0].request) for job in jobs)
    cap = "" if usd is None else f"${flags['max_usd']:g} or "
    lines = [
        f"{len(jobs)} requests for {route.target}: about {tokens:,} tokens, "
        f"{number(usd, '${:.4f}') or 'at an unknown price'}. It stops at {cap}"
        f"{flags['max_tokens']:,} tokens.",
        *[f"With {MARK} in place of some text: {redacted}"] * bool(redacted),
        *(f"Skipped, {count}×: {reason}" for reason, count in skipped.most_common()),
        *(f"Not translated, {count}×: {what}" for what, count in lost.most_common()),
    ]
    for line in lines:
        click.echo(printable(line), err=as_json)
    if as_json and flags["dry_run"]:
        plan = {"calls": len(jobs), "tokens": tokens, "cost_usd": usd}
        print_json([plan | {"skipped": skipped, "untranslated": lost}])


async def _run(
    config: "Config", route: "ApiRoute", jobs: "list[_Job]", flags: dict[str, Any]
) -> None:
    from servedby.gate.replay import replay_one
    from servedby.upstream.embeddings import embedder_of

    embedder, waiting = embedder_of(config.probes.canary.embeddings, endpoints.hasher()), jobs[:]
    async with endpoints.opened_services(config, flags["upstream_ca"]) as services:
        caller = endpoints.candidate_caller(services, route, flags)
        with endpoints.counting_calls("Replaying", len(jobs)) as on_call:

            async def lane() -> None:
                while waiting:
                    await replay_one(*waiting.pop(), caller, embedder)
                    on_call()

            await asyncio.gather(*(lane() for _ in range(flags["concurrency"])))


def _row(each: "Replayed") -> list[object]:
    tools = [", ".join(names) or "none" for names in (each.recorded_tool_calls, each.tool_calls)]
    return [
        each.id,
        "refused" if each.newly_refused else "changed" if each.differs else "same",
        " → ".join(dict.fromkeys(tools)),
        number(each.same_arguments, "{:.0%}"),
        f"{each.recorded_chars} → {each.chars}",
        number(each.similarity, "{:.2f}"),
        f"{_usd([each.recorded_cost_usd])} → {_usd([each.cost_usd])}",
    ]


def _usd(costs: list[float | None]) -> str:
    return "unknown" if None in costs else f"${sum(filter(None, costs)):.4f}"


def _print_results(results: "list[Replayed]", compared: "list[Replayed]") -> None:
    screen = console()
    if compared:
        screen.print(
            f"\nThe {min(len(compared), _ROWS_SHOWN)} worst; --json has all, with their text."
        )
        print_table(_COLUMNS, map(_row, compared[:_ROWS_SHOWN]))
        similarities = [each.similarity for each in compared if each.similarity is not None]
        screen.print(
            f"\nOf {len(compared)}, {sum(not each.same_tools for each in compared)} call other "
            f"tools and {sum(each.newly_refused for each in compared)} newly refuse. "
            + (f"Mean similarity {fmean(similarities):.2f}. " if similarities else "")
            + f"Cost {_usd([each.cost_usd for each in compared])}, against "
            f"{_usd([each.recorded_cost_usd for each in compared])} as recorded."
        )
    if skipped := sum(bool(each.skipped) for each in results):
        screen.print(f"{skipped} of {len(results)} were skipped, as said above.")
    for problem, count in Counter(each.problem for each in results if each.problem).most_common():
        screen.print(f"Failed, {count}×: {problem}")
