"""Takes apart an answer that a program reads: a label, a number or JSON."""

import re
from dataclasses import dataclass, field
from typing import Any

from servedby.dialects.fields import parse_json
from servedby.dialects.reply import Reply
from servedby.text.answers import folded, unfenced, without_thinking

_MAX_CHARS = 50_000
_MAX_LABEL_CHARS = 40
_MAX_PATHS = 40
_MAX_DEPTH = 4
_MAX_ITEMS = 8
# A greater number is no score. It may be an amount or an id, and those are not ours to keep.
_MAX_SCORE = 100
# Failing to parse takes long. Of JSON, only NaN and Infinity begin with a capital.
_PROSE = re.compile(r"(?!NaN|Infinity)[A-Z#*]")


@dataclass(slots=True, repr=False)
class Fields:
    """It holds users' text, and must be hashed before it is kept."""

    paths: list[str] = field(default_factory=list)
    labels: list[tuple[str, str]] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)
    sizes: dict[str, float] = field(default_factory=dict)

    def add(self, path: str, value: Any, depth: int = 0) -> None:
        if len(self.paths) >= _MAX_PATHS or depth > _MAX_DEPTH:
            return
        if path:
            self.paths.append(f"{path} {type(value).__name__.replace('int', 'float')}")
        if isinstance(value, dict):
            for key, inner in value.items():
                self.add(f"{path}.{key}", inner, depth + 1)
        elif isinstance(value, list):
            self.sizes[path] = len(value)
            for inner in value[:_MAX_ITEMS]:
                self.add(f"{path}[]", inner, depth + 1)
        elif type(value) in (int, float) and abs(value) <= _MAX_SCORE:
            self.numbers[path] = float(f"{value:.2g}")
            self.labels.append((path, str(value)))
        elif len(text := str(value)) <= _MAX_LABEL_CHARS:
            self.labels.append((path, folded(text).strip(" .。")))
        elif path:
            self.sizes[path] = len(text)


def fields_in(reply: Reply) -> Fields:
    """Some apps take their JSON as the arguments of a call."""
    call, fields = next(iter(reply.tool_calls.values()), None), Fields()
    text = "".join(call.arguments) if call else without_thinking(reply.text)
    if 0 < len(text) <= _MAX_CHARS:
        bare = unfenced(text) if text.startswith("```") else text
        value = None if _PROSE.match(bare) else parse_json(bare)
        fields.add("", text if value is None else value)
    return fields
