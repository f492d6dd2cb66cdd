"""What a round will cost, before any is sent."""

from servedby.core.exchange import Usage
from servedby.probes.kinds.base import ProbeKind
from servedby.text.tokens import typical_tokens

_TEMPLATE_TOKENS = 12
_TYPICAL_OUTPUT_SHARE = 0.6


def typical_usage(kind: ProbeKind) -> Usage:
    """Of one round, without reasoning."""
    input_tokens = output_tokens = 0
    for question in kind.cells.values():
        text = f"{question.system or ''}{question.prompt}"
        # Outside ASCII, a character is about a token.
        wide = sum(not char.isascii() for char in text)
        input_tokens += _TEMPLATE_TOKENS + wide + typical_tokens(text.encode("ascii", "ignore"))
        output_tokens += round(question.max_tokens * _TYPICAL_OUTPUT_SHARE)

    return Usage(input_tokens, output_tokens)
