"""What a model's name promises about its tokens and its sight. An unknown name promises little."""

import re
from functools import lru_cache

from servedby.identity.names import parse_name

_REASONS = re.compile(r"think|reason|magistral|nemotron|distill|research|\br1\b", re.IGNORECASE)
# The first generation that may reason without being asked to.
_REASONS_FROM = {
    "gpt": (5,),
    "claude": (5,),
    "gemini": (2, 5),
    "gemma": (4,),
    "grok": (3,),
    "llama": (5,),
    "qwen": (3,),
    "deepseek": (3, 1),
    "glm": (4, 1),
}
_NEVER_REASON = re.compile(r"deepseek-chat|mixtral|codestral|pixtral|command-r|mistral-(7b|nemo)")
_SEES_FROM = {"gpt": (4, 0, 1), "claude": (3,), "gemini": (1, 5)}
_SMALLEST_USUAL_LIMIT = 4000
# From each generation on, the lowest output limit among a family's models. The latest comes first.
_OUTPUT_LIMITS = {
    "gpt": (((5,), 16_384), ((4, 1), 32_768), ((4, 0, 1), 16_384)),
    "o": (((), 32_768),),
    "claude": (((4,), 32_000), ((3, 5), 8192)),
    "gemini": (((2, 5), 65_535), ((1, 5), 8192)),
}


@lru_cache(maxsize=4096)
def may_reason_unasked(model: str) -> bool:
    name = parse_name(model)
    if _REASONS.search(model) or "oss" in name.lines:
        return True
    if _NEVER_REASON.search(model.lower()):
        return False
    return not (name.generation and name.generation < _REASONS_FROM.get(name.family, ()))


@lru_cache(maxsize=4096)
def least_output_limit(model: str) -> int:
    """An answer that is cut off at this many tokens or more may have met the model's own limit."""
    name = parse_name(model)
    is_special = name.lines - {"codex"} or name.snapshot == "20240513"  # The first GPT-4o.
    limits = _OUTPUT_LIMITS.get(name.family, ()) if name.is_closed and not is_special else ()
    return next((n for first, n in limits if name.generation >= first), _SMALLEST_USUAL_LIMIT)


def bills_pictures_by_the_tile(model: str) -> bool:
    """Then even the smallest costs a tile's tokens."""
    name = parse_name(model)
    return name.family == "gemini" or (name.family == "gpt" and name.generation == (4, 0, 1))


def takes_pictures(model: str) -> bool:
    name = parse_name(model)
    if "vl" in name.lines or "vision" in model.lower():
        return True
    first = _SEES_FROM.get(name.family)
    is_general = name.is_closed and not name.lines and not name.codenames
    return first is not None and is_general and name.generation >= first
