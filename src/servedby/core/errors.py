"""Errors that are the user's to fix, and a safe way to log the ones that are ours."""

import traceback
from pathlib import Path


class SetupError(Exception):
    """Bad usage, config or environment. The message names the cause and the fix."""


def locate(error: BaseException) -> str:
    """Name an error and where it arose. Its message is left out: it may quote a key or prompt."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}"
