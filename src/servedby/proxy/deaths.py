"""Notices a proxy that was killed: it has left its mark in the data folder, and no lock on it."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from servedby.core.datadir import DataDir
from servedby.core.portable import try_lock


@contextmanager
def marked_as_running(data_dir: DataDir, on_death: Callable[[], None]) -> Iterator[None]:
    """A folder that cannot be written must not keep traffic from flowing."""
    folder = data_dir.root / "running"
    with ExitStack() as cleanup:
        for mark in folder.glob("*"):
            with suppress(OSError):
                with mark.open("rb") as file:
                    # One that is still empty belongs to a proxy that is about to lock it.
                    is_left_over = file.read() and try_lock(file)
                if is_left_over:
                    mark.unlink()
                    on_death()
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            own = folder / uuid.uuid4().hex
            cleanup.callback(own.unlink, missing_ok=True)
            held = cleanup.enter_context(own.open("wb", buffering=0))
            try_lock(held)
            held.write(b"running")
        yield


def is_any_running(data_dir: DataDir) -> bool:
    for mark in (data_dir.root / "running").glob("*"):
        with suppress(FileNotFoundError), mark.open("rb") as file:
            if file.read() and not try_lock(file):
                return True
    return False
