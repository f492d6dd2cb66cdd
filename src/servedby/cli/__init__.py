"""The command line. Commands import mitmproxy and the store only when they need them."""

import sys
from typing import Any

import click

from servedby.cli import (
    actions,
    audit,
    bank,
    baseline,
    canary,
    capture,
    config,
    database,
    demo,
    doctor,
    env,
    explain,
    files,
    gate,
    handling,
    importing,
    incidents,
    log,
    probe,
    replay,
    report,
    run,
    serve,
    status,
)
from servedby.cli.context import location_options
from servedby.core.errors import SetupError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="servedby", prog_name="servedby")
@location_options
def main() -> None:
    """Tells you whether the model you asked for is the model that answered.

    New here? Try `servedby demo --once`, then `servedby run -- YOUR-APP`.
    """


for _command in (
    demo.demo,
    serve.serve,
    run.run,
    env.env,
    doctor.doctor,
    importing.import_,
    log.log,
    status.status,
    incidents.incidents,
    explain.explain,
    handling.ack,
    handling.close,
    report.report,
    audit.audit,
    canary.canary,
    gate.gate,
    replay.replay,
    capture.capture,
    probe.probe,
    baseline.baseline,
    bank.bank,
    actions.actions,
    actions.resume,
    actions.notify,
    config.config,
    database.database,
    files.files,
):
    main.add_command(_command)
