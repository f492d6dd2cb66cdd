"""Agents send the same system prompt and tools with every request."""

from collections.abc import Callable
from functools import lru_cache, wraps

_TEXTS_KEPT = 16
_MAX_CHARS = 200_000


def recalled[*A, T](work: Callable[[str, *A], T]) -> Callable[[str, *A], T]:
    """Keeps the results for the latest texts, unless they are huge. Nobody may change them."""
    cached: Callable[..., T] = lru_cache(_TEXTS_KEPT)(work)

    @wraps(work)
    def either(text: str, *more: *A) -> T:
        return cached(text, *more) if len(text) < _MAX_CHARS else work(text, *more)

    return either
