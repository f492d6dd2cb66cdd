"""Every command's help."""

from collections.abc import Iterator

import click

from servedby.cli import main


def page() -> Iterator[str]:
    yield "# Command reference\n"
    yield "The exit codes and the output of `--json` have [a page of their own](../json.md)."
    yield from _help(
        main, click.Context(main, None, "servedby", terminal_width=96, **main.context_settings)
    )


def _help(command: click.Command, context: click.Context) -> Iterator[str]:
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for name, each in command.commands.items() if isinstance(command, click.Group) else ():
        yield from _help(each, click.Context(each, context, name))
