"""`servedby report`."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import (
    host_option,
    json_option,
    language,
    load_config,
    location_options,
    parsed_by,
    reading,
)
from servedby.cli.output import Column, console, print_json, print_table, told, writable_file
from servedby.core.errors import SetupError
from servedby.core.times import iso, parse_duration_s
from servedby.messages import say
from servedby.reports.records import canary_record, status_record

if TYPE_CHECKING:
    from servedby.reports.case import Case
    from servedby.reports.document import Block

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


@click.command()
@click.argument("model", required=False)
@host_option("Only at this host. A relay need not see your other providers.")
@click.option("--account", help="Only on this account.")
@click.option(
    "--since", "since_s", metavar="7d", callback=parsed_by(parse_duration_s), help="[default: all]"
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    help="The whole report. [default: by the name of --output]",
)
@click.option("--output", "-o", type=writable_file, metavar="FILE", help="Such as report.html.")
@json_option
@location_options
def report(
    model: str | None,
    host: str | None,
    account: str | None,
    since_s: float | None,
    format_: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Sum up the evidence on MODEL or on every target, or write it as a file for a ticket."""
    from servedby.reports import evidence

    format_ = format_ or (format_of(output, ", or give --format") if output else None)
    if format_ and as_json:
        raise SetupError("Give --json, or else --format or --output.")
    now = time.time()
    since = max(now - since_s, 0) if since_s else 0
    cases = gathered_cases(model, host, account, since, now)
    if as_json:
        print_json(map(_record, cases))
    elif not cases and (format_ or model or host or account):
        raise SetupError("There is no such target. `servedby status` lists them.")
    elif format_:
        writer = evidence.Writer(
            language(), hides_names=load_config().hide_titles, trace_url=load_config().trace_url
        )
        content = rendered(writer.report(cases, since, now), format_)
        if output:
            output.write_bytes(content)
        click.echo(f"Wrote {output}.\n" if output else content, nl=False)
    elif cases:
        writer = evidence.Writer(language(), in_brief=True, trace_url=load_config().trace_url)
        _print(block for case in cases for block in writer.case(case))
        click.echo("\n" + told("for_a_ticket"))
    else:
        click.echo(told("no_targets"))


def format_of(file: Path, or_else: str = "") -> str:
    if format_ := _FORMATS.get(file.suffix.lower()):
        return format_
    raise SetupError(f"Name the file *.html or *.md{or_else}.")


def rendered(blocks: "Sequence[Block]", format_: str) -> bytes:
    from servedby.reports.document import as_html, as_markdown

    text = as_html(blocks, language()) if format_ == "html" else as_markdown(blocks)
    return text.encode(errors="replace")


def gathered_cases(
    model: str | None, host: str | None, account: str | None, since: float, now: float
) -> "list[Case]":
    from servedby.reports.case import gather
    from servedby.upstream.prices import Prices
    from servedby.verdicts.status import statuses

    prices = Prices(load_config().prices)
    with reading() as db:
        cases = [
            gather(db, each, prices, since, now)
            for each in statuses(db, now)
            if each.record.target.is_among(host, model, account)
        ]
    return sorted(cases, key=lambda each: not (each.episodes or each.status.ruling.onset))


def _record(case: "Case") -> dict[str, Any]:
    from servedby.verdicts.records import incident_record

    target, trace_url = case.status.record.target, load_config().trace_url
    return status_record(case.status, language()) | {
        "served": [
            {"served_model": each.served_model, "identity": each.identity, "answers": each.count}
            | {"first_at": iso(each.first_at), "last_at": iso(each.last_at)}
            for each in case.served
        ],
        "incidents": [
            incident_record(each.incident, each.findings, language(), trace_url)
            | {"request_ids": [name for _, name, _ in each.request_ids]}
            for each in case.episodes
        ],
        "overcharges": [asdict(each) | {"basis": say(each.basis)} for each in case.overcharges],
        "canary": [canary_record(target, each) for trend in case.canary_trends for each in trend],
    }


def _print(blocks: "Iterable[Block]") -> None:
    from servedby.reports.document import Bullets, Heading, Paragraph, Table

    screen = console()
    for block in blocks:
        match block:
            case Heading(text, level):
                screen.print(f"\n{text}", style="bold underline" if level == 2 else "bold")
            case Paragraph(text):
                screen.print(text)
            case Bullets(items):
                screen.print(*(f"- {item}" for item in items), sep="\n")
            case Table(header, rows):
                print_table([Column(title.lower(), wraps=True) for title in header], rows)
