"""A conversation in no dialect's terms. What only one dialect can say is kept as `Native`."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from servedby.dialects.fields import Json, as_text, parse_json


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Image:
    url: str
    """Perhaps a `data:` URL."""

    @classmethod
    def inline(cls, media_type: Any, data: Any) -> "Image":
        return cls(f"data:{as_text(media_type)};base64,{as_text(data)}")

    @property
    def type_and_data(self) -> tuple[str, str] | None:
        head, mark, data = self.url.partition(";base64,")
        return (head.removeprefix("data:"), data) if mark and head.startswith("data:") else None


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: Json | None
    """None if they are not a JSON object."""

    @classmethod
    def of(cls, call_id: Any, name: Any, arguments: Any) -> "Call":
        if arguments is None or isinstance(arguments, str):
            is_empty = as_text(arguments).strip() in ("", "null")
            arguments = {} if is_empty else parse_json(as_text(arguments))
        return cls(
            as_text(call_id), as_text(name), arguments if isinstance(arguments, dict) else None
        )

    @property
    def arguments_text(self) -> str:
        return json.dumps(self.arguments or {}, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    name: str
    text: str
    is_error: bool = False

    @property
    def marked_text(self) -> str:
        """For dialects with no flag for an error."""
        return f"Error: {self.text}" if self.is_error else self.text


@dataclass(frozen=True, slots=True)
class Native:
    """Signed reasoning, a document and the like. It is sent only in the dialect that it came in."""

    what: str
    content: Json


type Part = Text | Image | Call | Result | Native


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant"]
    parts: list[Part]
    as_sent: list[Json] | None = None
    """The same in its own dialect, where it must go back untouched, signatures and all."""

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(slots=True)
class Dialogue:
    dialect: str
    """The one that its native parts, tools and settings are in."""
    system: str = ""
    messages: list[Message] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    tool_choice: Literal["auto", "none", "required"] = "auto"
    forced_tool: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: list[str] = field(default_factory=list)
    answer_schema: Json | None = None
    native_tools: list[Native] = field(default_factory=list)
    native_settings: Json = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    """What could not be read, or must never be sent again."""

    def add(self, message: Message) -> None:
        """Some dialects split a turn into several items, and others refuse that."""
        last = self.messages[-1] if self.messages else None
        if last and last.role == message.role:
            last.parts += message.parts
            if last.as_sent is not None:
                last.as_sent += message.as_sent or []
        elif message.parts:
            self.messages.append(message)

    def add_instructions(self, text: str) -> None:
        if self.messages:
            self.lost.add("the role of a later system message, which is sent as the user's")
            self.add(Message("user", [Text(text)]))
        else:
            self.system = "\n\n".join(filter(None, (self.system, text)))

    def name_of(self, call_id: str) -> str:
        calls = (call for message in reversed(self.messages) for call in message.calls)
        return next((call.name for call in calls if call.id == call_id), "")
