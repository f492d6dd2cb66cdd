"""What a span's attributes tell of a call, in no convention's terms."""

from dataclasses import dataclass, field
from typing import Any

from servedby.dialects.fields import Json, as_objects, parse_json
from servedby.dialects.reply import Reply

# What OpenInference and the Collector's redaction processor leave in place of a text.
_HIDDEN = ("__REDACTED__", "****")


@dataclass(slots=True, repr=False)
class Told:
    convention: str
    settings: Json
    """The request's fields besides its messages and tools, as a provider would name them."""
    reply: Reply
    messages: list[Json] = field(default_factory=list)
    """As Chat Completions has them."""
    tools: list[Json] = field(default_factory=list)
    is_name_ambiguous: bool = False
    """The reply's model is from an attribute that may as well hold the requested one."""
    bodies: tuple[Json, Json] | None = None
    """The request and the answer, if the span has them whole. A failed call's answer is empty."""


def structured(value: Any) -> Any:
    """An attribute holds a structure either as such, or as JSON."""
    return parse_json(value) if isinstance(value, str) else value


def objects_in(value: Any) -> list[Json]:
    parsed = structured(value)
    return as_objects(list(map(structured, parsed)) if isinstance(parsed, list) else [parsed])


def is_hidden(text: str) -> bool:
    return text.strip() in _HIDDEN
