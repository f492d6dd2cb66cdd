"""Puts other people's text into our documents as text."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """On one line, and with no control character."""
    return "".join(char if char.isprintable() else " " for char in text)


def markdown_text(text: str) -> str:
    """Bare addresses and @names are broken up too, since many renderers make links of them."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&!#$])", r"\\\1", printable(text))
    return re.sub(r"(@|://|www\.)", "\\1\u2060", escaped)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])
