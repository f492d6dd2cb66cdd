"""Tells a prompt that is nearly the same as a recent one, by MinHash of its pairs of words."""

from dataclasses import dataclass

import numpy as np

from servedby.checks.drift.words import all_hashed, tokens_of
from servedby.core.hashing import Hasher

_REMEMBERED = 256
_SKETCH_BYTES = 32
_MIN_OVERLAP = 0.5
_MULTIPLIERS = np.array(
    [pow(0x9E3779B97F4A7C15, power + 1, 2**64) for power in range(_SKETCH_BYTES)], dtype=np.uint64
)


@dataclass(slots=True)
class Repeats:
    sketches: str = ""
    """In hexadecimal, oldest first."""

    def is_new(self, prompt: str, hasher: Hasher) -> bool:
        """A new prompt is remembered."""
        sketch = _sketch(prompt, hasher)
        known = np.frombuffer(bytes.fromhex(self.sketches), np.uint8).reshape(-1, _SKETCH_BYTES)
        overlaps = (known == np.frombuffer(sketch, np.uint8)).sum(1, np.uint8)
        if overlaps.max(initial=0) >= _MIN_OVERLAP * _SKETCH_BYTES:
            return False
        self.sketches = (self.sketches + sketch.hex())[-2 * _SKETCH_BYTES * _REMEMBERED :]
        return True


def _sketch(prompt: str, hasher: Hasher) -> bytes:
    tokens = ["", *tokens_of(prompt), ""]
    packed = bytes.fromhex("".join(all_hashed(hasher, tokens)))
    words = np.frombuffer(packed, ">u2").astype(np.uint64)
    pairs = words[:-1] << np.uint64(16) | words[1:]
    least = (pairs[:, None] * _MULTIPLIERS).min(0)
    return bytes((least >> np.uint64(24)).astype(np.uint8))
