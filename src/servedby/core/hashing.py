"""Keyed hashes let us tell values apart without being able to read them back."""

import hashlib
from dataclasses import dataclass, field


# Caches of words are keyed by it, and hashing by identity is several times as quick.
@dataclass(frozen=True, slots=True, eq=False)
class Hasher:
    secret: bytes = field(repr=False)

    def __call__(self, value: str, *, digits: int = 12) -> str:
        data = value.encode(errors="surrogatepass")
        return hashlib.blake2b(data, key=self.secret[:64], digest_size=digits // 2).hexdigest()
