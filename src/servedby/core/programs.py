"""Runs another program: with no shell, in a session of its own, and for a limited time."""

import asyncio
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE
from typing import Any

from servedby.core.portable import kill_with_children


async def run_program(
    command: Sequence[str],
    given: bytes,
    timeout_s: float,
    *,
    may_leave_children: bool = False,
    **options: Any,
) -> int:
    """Its exit status. Raises TimeoutError or OSError. `options` are those of Popen."""
    streams: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
    process = await asyncio.create_subprocess_exec(
        *command, start_new_session=True, **streams | options
    )
    try:
        await asyncio.wait_for(process.communicate(given), timeout_s)
    finally:
        if process.returncode is None or not may_leave_children:
            kill_with_children(process.pid)
        status = await process.wait()
    return status
