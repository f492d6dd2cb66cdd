"""`servedby capture`."""

import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from servedby.cli.context import json_option, location_options, opened_store, parsed_by
from servedby.cli.output import Column, local_time, print_json, print_table
from servedby.core.errors import SetupError
from servedby.core.times import iso, parse_duration_s

if TYPE_CHECKING:
    from servedby.store.captures import Recorded


def selection_options[F: Callable[..., Any]](command: F) -> F:
    for option in (
        click.option(
            "--limit", type=click.IntRange(1, 10**6), default=50, help="The latest N. [default: 50]"
        ),
        click.option("--since", metavar="2h", callback=parsed_by(parse_duration_s)),
        click.option("--from-model", metavar="MODEL", help="Only requests for this model."),
    ):
        command = option(command)
    return command


def selected(flags: dict[str, Any]) -> "list[Recorded]":
    from servedby.store import captures

    now = time.time()
    since = flags["since"] and now - flags["since"]
    with opened_store() as store:
        with store.write() as db:
            captures.prune(db, now)
        with store.read() as db:
            found = list(
                captures.listed(db, model=flags["from_model"], since=since, limit=flags["limit"])
            )
    if not found:
        raise SetupError(
            "No such exchange is captured. Add --capture to `serve`, `run` or `import`."
        )
    return found


@click.group()
@location_options
def capture() -> None:
    """List, export or delete the exchanges that --capture has kept."""


@capture.command("list")
@selection_options
@json_option
@location_options
def list_captures(as_json: bool, **flags: Any) -> None:
    """Show them, oldest first. --json has their text."""
    from dataclasses import asdict

    found = selected(flags)[::-1]
    if as_json:
        print_json(asdict(each) | {"time": iso(each.time)} for each in found)
        return
    titles = ("id", "time", "model", "dialect", "conversation", "tokens")
    print_table(
        [Column(title, wraps=title == "model") for title in titles],
        (
            [c.id, local_time(c.time), c.model, c.dialect, c.conversation, c.usage.total_tokens]
            for c in found
        ),
    )


@capture.command()
@click.argument("kind", type=click.Choice(["tasks", "canary"]))
@selection_options
@location_options
def export(kind: str, **flags: Any) -> None:
    """Print them as gate tasks, or as a canary suite, in JSON."""
    from servedby.gate.export import as_questions, as_tasks

    items = (as_tasks if kind == "tasks" else as_questions)(found := selected(flags))
    if not items:
        need = "offers tools" if kind == "tasks" else "opens with a question answered in text"
        raise SetupError(
            f"None of these conversations {need}. A higher --limit looks further back."
        )
    click.echo(json.dumps(items, indent=2, ensure_ascii=False))
    click.echo(
        f"Exported {len(items)}, of {len({each.conversation for each in found})} conversations. "
        "The others are of another kind, open with more than text, or have unusable tools. "
        "These expect what the recorded model did, right or wrong: read and edit them.",
        err=True,
    )


@capture.command()
@location_options
def clear() -> None:
    """Delete them all."""
    from servedby.store import captures

    with opened_store() as store:
        with store.write() as db:
            count = captures.prune(db, float("inf"))
        store.flush()
    click.echo(f"Deleted {count}.")
