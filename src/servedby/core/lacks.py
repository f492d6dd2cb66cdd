"""A span tells less of a call than the wire does. What it leaves out is unknown, never a fault."""

from enum import StrEnum

SPANS = "spans"
"""The account of every exchange that came as a span, since a span carries no key."""


class Lack(StrEnum):
    WIRE = "wire"
    """The key, the headers, and how a stream was framed. Every span lacks them."""
    HOST = "host"
    SERVED_MODEL = "served_model"
    OWN_NAME = "own_name"
    """A served model that cannot be a mere copy of the requested one."""
    BODIES = "bodies"
    """The request and the answer as they were sent, with nothing left out."""
    TEXT = "text"
    TOOLS = "tools"
    """It shows that tools were used, and does not list them."""
    TOKENS = "tokens"
    CACHED_TOKENS = "cached_tokens"
    REASONING_TOKENS = "reasoning_tokens"
    EFFORT = "effort"
    TIER = "tier"
    OUTPUT_LIMIT = "output_limit"
    """The limit that was asked for, or the reason why the answer ended."""
