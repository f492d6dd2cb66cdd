"""What a dialect is, and the neutral request and reply that it fills in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from servedby.core.exchange import Usage
from servedby.dialects.fields import Json, as_label, as_text, dig

_ERROR_CODE = re.compile(r"[A-Za-z][A-Za-z_. -]{0,47}|\d{3,5}")


@dataclass(frozen=True, slots=True, repr=False)
class Request:
    """What the client asked for. It holds users' text, and lives in memory only."""

    model: str | None = None


@dataclass(slots=True, repr=False)
class ToolCall:
    name: str
    arguments: list[str] = field(default_factory=list)


@dataclass(slots=True, repr=False)
class Reply:
    """What came back, built up event by event. It holds users' text, and lives in memory only."""

    id: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    usage: Usage = field(default_factory=Usage)
    text_parts: list[str] = field(default_factory=list)
    tool_calls: dict[Hashable, ToolCall] = field(default_factory=dict)
    finish_reason: str | None = None
    refusal: bool = False
    reasoned: bool = False
    ended: bool = False
    error_code: str | None = None
    error_message: str = ""
    scratch: Json = field(default_factory=dict)
    """For a dialect's own notes between events."""

    @property
    def text(self) -> str:
        return "".join(self.text_parts)

    @property
    def has_output(self) -> bool:
        return bool(self.text_parts or self.tool_calls or self.reasoned or self.refusal)

    def add_text(self, text: Any) -> None:
        if isinstance(text, str) and text:
            self.text_parts.append(text)

    def finish(self, reason: Any) -> None:
        # DashScope and some relays spell an absent reason as the string "null".
        if (label := as_label(reason)) and label != "null":
            self.finish_reason = label
            self.ended = True

    def fail(self, error: Any) -> None:
        """Note an error. Only its code is fit to store: messages echo keys and prompts."""
        codes = (str(dig(error, key) or "") for key in ("code", "type", "status"))
        usable = sorted(filter(_ERROR_CODE.fullmatch, codes), key=str.isdigit)
        self.error_code = usable[0] if usable else "error"
        self.error_message = as_text(error) or as_text(dig(error, "message"))


class Dialect(ABC):
    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    """Found in the URL path of this dialect's inference requests."""

    @abstractmethod
    def recognises(self, event: Json) -> bool:
        """Whether a response, or an event of one, has this dialect's shape."""

    @abstractmethod
    def read_request(self, path: str, body: Json) -> Request: ...

    @abstractmethod
    def read_event(self, event: Json, reply: Reply) -> None:
        """Fold in one event of a stream, or a whole unstreamed response."""


@dataclass(frozen=True, slots=True)
class Question:
    """One single-turn request of ours."""

    prompt: str
    system: str | None
    max_tokens: int
    temperature: float


@dataclass(frozen=True, slots=True)
class Quirks:
    """How a model needs to be asked. Learnt from its own errors and answers."""

    takes_temperature: bool = True
    takes_max_tokens: bool = True
    effort: str | None = None
    reasoning_allowance: int = 0


class ProbeDialect(Dialect):
    """A dialect that our probes can speak."""

    probe_path: ClassVar[str]

    def probe_headers(self, api_key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"} if api_key else {}

    @abstractmethod
    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        """Keys whose value is None are left out of the request."""
