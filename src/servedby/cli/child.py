"""Runs the user's program as if we were not in between: same terminal, signals and exit code."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

import click

_FORWARDED = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Return the exit code as a shell reports it."""

    def forward(number: signal.Signals) -> None:
        # The terminal has already sent Ctrl-C to the child, and twice often means "quit now".
        if number not in _FROM_THE_KEYBOARD or not _is_in_foreground():
            child.send_signal(number)

    loop = asyncio.get_running_loop()
    for number in _FORWARDED:
        # A signal that is ignored, as under nohup, must stay so for the child.
        if signal.getsignal(number) is not signal.SIG_IGN:
            loop.add_signal_handler(number, forward, number)
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        click.echo(f"servedby: cannot run {command[0]}: {error.strerror}", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    code = await asyncio.to_thread(child.wait)
    return code if code >= 0 else 128 - code


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
