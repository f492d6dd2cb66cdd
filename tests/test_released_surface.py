"""Every released flag, config key, route and metric is still there. The list only grows."""

import re
from pathlib import Path

import click
from prometheus_client import CollectorRegistry

from servedby.admin.app import make_app
from servedby.cli import main
from servedby.reference.pages import pages


def flags(command, path):
    yield from (f"flag {path} {flag}" for each in command.params for flag in each.opts)
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        yield from flags(inner, f"{path} {name}")


def surface():
    yield from flags(main, "servedby")
    for route in make_app(None, CollectorRegistry(), None, None).router.routes():
        yield f"route {route.method} {route.resource.canonical}"
    reference = pages()
    for key in re.findall(r"^\| `(\S+)` \|", reference["config.md"], re.MULTILINE):
        yield f"key {key}"
    for row in re.findall(
        r"^\| `(\w+)` \| (\w+) \| (.*?) \|", reference["metrics.md"], re.MULTILINE
    ):
        yield from (f"metric {row[0]} {part}" for part in (row[1], *re.findall(r"\w+", row[2])))


def test_nothing_that_was_released_has_gone():
    released = set(Path(__file__).with_name("released.txt").read_text().splitlines())

    assert len(released) > 500
    assert released - set(surface()) == set()
