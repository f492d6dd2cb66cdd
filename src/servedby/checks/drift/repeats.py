"""Tells a prompt that is nearly the same as a recent one, by MinHash of its pairs of words."""

from dataclasses import dataclass

import numpy as np

from servedby.checks.drift.words import as_numbers, numbers_of
from servedby.core.hashing import Hasher

_REMEMBERED = 256
_SKETCH_BYTES = 32
_MIN_OVERLAP = 0.5
_SIDE_BY_SIDE = np.array([2**16, 1], np.uint64)
_MULTIPLIERS = np.array(
    [[pow(0x9E3779B97F4A7C15, power + 1, 2**64)] for power in range(_SKETCH_BYTES)], np.uint64
)


@dataclass(slots=True)
class Repeats:
    sketches: str = ""
    """In hexadecimal, oldest first."""

    def is_new(self, prompt: str, hasher: Hasher) -> bool:
        """A new prompt is remembered."""
        sketches = self.sketches + _sketch(prompt, hasher).hex()
        # The two digits of a byte are compared as one number.
        rows = np.frombuffer(sketches.encode(), np.uint16).reshape(-1, _SKETCH_BYTES)
        overlaps = (rows[:-1] == rows[-1]).sum(1, np.uint8).tobytes()
        if max(overlaps, default=0) >= _MIN_OVERLAP * _SKETCH_BYTES:
            return False
        self.sketches = sketches[-2 * _SKETCH_BYTES * _REMEMBERED :]
        return True


def _sketch(prompt: str, hasher: Hasher) -> bytes:
    edge = as_numbers(hasher, [""])
    words = np.frombuffer(edge + numbers_of(prompt, hasher) + edge, ">u2")[::2]
    pairs = np.correlate(words, _SIDE_BY_SIDE)  # Each word and the next, as one number.
    least = (_MULTIPLIERS * pairs).min(1)
    return (least >> 24).astype(np.uint8).tobytes()
