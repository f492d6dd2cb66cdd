"""`servedby doctor`."""

import asyncio
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from servedby.cli import endpoints
from servedby.cli.config import check_whole
from servedby.cli.context import (
    EXIT_FAULT,
    data_dir,
    json_option,
    load_config,
    location_options,
    opened_store,
)
from servedby.cli.output import Column, print_json, print_table
from servedby.core.errors import SetupError

if TYPE_CHECKING:
    from servedby.doctor.results import CheckResult

_COLUMNS = (Column("check"), Column("result", coloured=True), Column("detail", wraps=True))


@click.command()
@endpoints.optional_endpoint_options
@json_option
@location_options
def doctor(as_json: bool, **flags: Any) -> None:
    """Prove that capture works, or that an endpoint accepts our probes.

    In a shell whose HTTPS_PROXY names our proxy, it tests that shell's variables. Otherwise it
    tests those that `servedby run` sets. Nothing leaves this machine.

    With --base-url and --model, it instead sends that endpoint one call of each kind of probe. It
    shows what was accepted, what a round costs, and what would go unchecked.
    """
    if any(flags.values()) and not (flags["base_url"] and flags["model"]):
        raise click.UsageError("To try an endpoint, give both --base-url and --model.")
    results = asyncio.run(_try_endpoint(flags)) if flags["base_url"] else _examine()
    failures = sum(each.state == "fail" for each in results)
    if as_json:
        print_json(map(asdict, results))
    else:
        print_table(_COLUMNS, ([each.check, each.state, each.detail] for each in results))
        click.echo(f"\nFaults to fix: {failures}." if failures else "\nAll is well.")
    sys.exit(EXIT_FAULT if failures else 0)


async def _try_endpoint(flags: dict[str, Any]) -> "list[CheckResult]":
    from servedby.core.words import PROBE_NAMES
    from servedby.doctor.endpoint import check_endpoint
    from servedby.probes.rounds import make_runner
    from servedby.upstream.caller import Caller

    config = load_config().model_copy(update={"targets": ()})
    route = endpoints.route_to(
        flags["base_url"], flags["model"], flags["api_key_env"], flags["dialect"]
    )
    async with endpoints.opened_services(config, flags["upstream_ca"]) as services:
        with opened_store() as store:
            runner = make_runner(store, config, services, [])
            kinds = {name: runner.kind(name, route) for name in PROBE_NAMES}
        wallet = endpoints.run_wallet(config, None, None)
        return await check_endpoint(Caller(services, route, wallet), kinds)


def _examine() -> "list[CheckResult]":
    from servedby.doctor import setup
    from servedby.doctor.capture import check_capture
    from servedby.doctor.patches import check_patches
    from servedby.doctor.results import CheckResult
    from servedby.proxy import presence

    results = []
    try:
        config = load_config()
        check_whole(config)
        results.append(
            CheckResult("config", "pass", "It is valid, and all that it names is there.")
        )
        for check in (setup.check_store, setup.check_ports, setup.check_environment, check_patches):
            results += check(config, data_dir())
        as_is = setup.is_ours(config, presence.find(data_dir()))
        results += asyncio.run(check_capture(config, data_dir(), as_is=as_is))
    except SetupError as error:
        results.append(CheckResult("capture" if results else "config", "fail", str(error)))
    return results
