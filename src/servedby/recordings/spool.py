"""Puts more captures in the order of their time than memory could hold.

They wait in a file without a name. They hold keys and prompts, which must not reach the disk, so
each is encrypted with a key that only this process ever has.
"""

import pickle
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from servedby.core.capture import Capture
from servedby.core.errors import SetupError
from servedby.spans.span import Span

_BATCH_CAPTURES = 200
_BATCH_BYTES = 16 * 2**20


class Spool:
    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self._file, self._folder = file, folder
        self._cipher = AESGCM(AESGCM.generate_key(128))
        self._times, self._offsets = array("d"), array("Q", [0])

    def __len__(self) -> int:
        return len(self._times)

    def add(self, capture: Capture | Span) -> None:
        sealed = self._cipher.encrypt(_nonce(len(self)), pickle.dumps(capture), None)
        try:
            self._file.write(sealed)
            self._file.flush()
        except OSError as error:
            raise SetupError(
                f"Cannot sort the recording in {self._folder}: {error.strerror}. "
                "It needs about as much free space as the recording has unpacked."
            ) from None
        self._times.append(capture.time)
        self._offsets.append(self._offsets[-1] + len(sealed))

    def batches(self) -> Iterator[list[Capture | Span]]:
        """Oldest first. Those of one moment stay in the order in which they were added."""
        batch: list[Capture | Span] = []
        size = 0
        for index in map(int, np.argsort(self._times, kind="stable")):
            self._file.seek(self._offsets[index])
            sealed = self._file.read(self._offsets[index + 1] - self._offsets[index])
            batch.append(pickle.loads(self._cipher.decrypt(_nonce(index), sealed, None)))
            size += len(sealed)
            if len(batch) == _BATCH_CAPTURES or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


@contextmanager
def spool_in(folder: Path) -> Iterator[Spool]:
    """Give it a folder on a disk: the system's temporary one is often memory."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield Spool(file, folder)
    finally:
        with suppress(OSError):  # On a full disk, closing tries the failed write again.
            file.close()


def _nonce(index: int) -> bytes:
    return index.to_bytes(12)
