"""`servedby doctor`."""

import asyncio
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from servedby.cli.config import check_whole
from servedby.cli.context import EXIT_FAULT, data_dir, json_option, load_config, location_options
from servedby.cli.output import Column, print_json, print_table
from servedby.core.errors import SetupError

if TYPE_CHECKING:
    from servedby.doctor.results import CheckResult

_COLUMNS = (Column("check"), Column("result", coloured=True), Column("detail", wraps=True))


@click.command()
@json_option
@location_options
def doctor(as_json: bool) -> None:
    """Prove that capture works, or name the remedy. Nothing leaves this machine.

    In a shell whose HTTPS_PROXY names our proxy, it tests that shell's variables. Otherwise it
    tests those that `servedby run` sets.
    """
    results = _examine()
    failures = sum(each.state == "fail" for each in results)
    if as_json:
        print_json(map(asdict, results))
    else:
        print_table(_COLUMNS, ([each.check, each.state, each.detail] for each in results))
        click.echo(f"\nFaults to fix: {failures}." if failures else "\nAll is well.")
    sys.exit(EXIT_FAULT if failures else 0)


def _examine() -> "list[CheckResult]":
    from servedby.doctor import setup
    from servedby.doctor.capture import check_capture
    from servedby.doctor.results import CheckResult
    from servedby.proxy import presence

    results = []
    try:
        config = load_config()
        check_whole(config)
        results.append(
            CheckResult("config", "pass", "It is valid, and all that it names is there.")
        )
        for check in (setup.check_store, setup.check_ports, setup.check_environment):
            results += check(config, data_dir())
        as_is = setup.is_ours(config, presence.find(data_dir()))
        results += asyncio.run(check_capture(config, data_dir(), as_is=as_is))
    except SetupError as error:
        results.append(CheckResult("capture" if results else "config", "fail", str(error)))
    return results
