"""Runs the user's program as if we were not in between: same terminal, signals and exit code."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from functools import partial

import click

from servedby.core.portable import on_signal, signals_named
from servedby.processes.open_files import users_own_limit

_FROM_THE_KEYBOARD = signals_named("SIGINT", "SIGQUIT", "SIGBREAK")
_FORWARDED = [*_FROM_THE_KEYBOARD, *signals_named("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")]


class NotFoundError(click.ClickException):
    exit_code = 127


class NotExecutableError(click.ClickException):
    exit_code = 126


async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Return the exit code as a shell reports it."""

    def forward(number: signal.Signals) -> None:
        # The terminal has already sent Ctrl-C to the child, and twice often means "quit now".
        if number not in _FROM_THE_KEYBOARD or not _is_in_foreground():
            child.send_signal(number)

    for number in _FORWARDED:
        # A signal that is ignored, as under nohup, must stay so for the child.
        if signal.getsignal(number) is not signal.SIG_IGN:
            on_signal(number, partial(forward, number))
    program = shutil.which(command[0]) if os.name == "nt" else None  # It finds npm.cmd too.
    try:
        with users_own_limit():
            child = subprocess.Popen(command, executable=program, env=environment, close_fds=False)
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else NotExecutableError
        raise kind(f"Cannot run {command[0]}: {error.strerror}.") from None
    code = await asyncio.to_thread(child.wait)
    return code if code >= 0 else 128 - code


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return os.name == "nt"  # Its console tells every process.
