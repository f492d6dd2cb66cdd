"""How many tokens a text can be, whatever the tokenizer."""

import string

_MERGING = (string.ascii_lowercase + " ").encode()


def typical_tokens(data: bytes) -> int:
    return len(data) // 4


def most_tokens(data: bytes) -> int:
    """A byte is at most a token. Plain letters and spaces merge at least in pairs."""
    return most_halves(data) // 2


def most_halves(data: bytes) -> int:
    """Of tokens. These add up over the pieces of a text."""
    return len(data) + len(data.translate(None, _MERGING))
