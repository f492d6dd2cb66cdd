"""How many tokens a text can be, whatever the tokenizer."""

import string

_MERGING = (string.ascii_lowercase + " ").encode()


def typical_tokens(data: bytes) -> int:
    return len(data) // 4


def most_tokens(data: bytes) -> int:
    """A byte is at most a token. Plain letters and spaces merge at least in pairs."""
    others = len(data.translate(None, _MERGING))
    return others + (len(data) - others) // 2
