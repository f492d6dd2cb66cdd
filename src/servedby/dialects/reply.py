"""What came back, in no dialect's terms. It holds users' text, and is never stored."""

import json
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from servedby.core.exchange import NO_EXTRAS, Extras, Usage
from servedby.dialects.fields import (
    Json,
    as_count,
    as_label,
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    parse_json,
)

_ERROR_CODE = re.compile(r"[A-Za-z][A-Za-z_.-]{0,47}|\d{3,5}")
_CODE_KEYS = ("code", "type", "status", "status_code")
_CUT_OFF = re.compile("^max_|length|_window|cancel|incomplete|budget|contin")
_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens", "incomplete")
_OWN_ENDINGS = ("stop", "end_turn", "completed", "complete", "finish", "eos", "endoftext", "")
_MAX_WRAPPINGS = 4
_MAX_SIGNATURES, _SIGNATURE_START_CHARS = 4, 16


@dataclass(slots=True, repr=False)
class ToolCall:
    name: str
    arguments: list[str] = field(default_factory=list)
    """Fragments of JSON text. Empty where the wire has them as free text."""
    id: str | None = None

    @property
    def argument_names(self) -> list[str]:
        return list(as_object(parse_json("".join(self.arguments))))

    @classmethod
    def of(cls, name: Any, arguments: Any, call_id: Any = None) -> "ToolCall":
        """Some dialects send arguments as text, and others parsed."""
        is_parsed = isinstance(arguments, dict) and arguments
        text = json.dumps(arguments, ensure_ascii=False) if is_parsed else as_text(arguments)
        return cls(as_label(name) or "", [text], as_label(call_id))


@dataclass(slots=True, repr=False)
class Reply:
    """Built up event by event."""

    id: str | None = None
    model: str | None = None
    header_model: str | None = None
    """From headers that travel inside events."""
    system_fingerprint: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    provider: str | None = None
    usage: Usage = field(default_factory=Usage)
    extras: Extras = NO_EXTRAS
    text_parts: list[str] = field(default_factory=list)
    tool_calls: dict[Hashable, ToolCall] = field(default_factory=dict)
    thinking_signed: dict[Hashable, bool] = field(default_factory=dict)
    signature_starts: list[str] = field(default_factory=list)
    """How its signed or encrypted reasoning begins."""
    envelope: Json = field(default_factory=dict)
    """The fields around the answer, as `envelopes` lays them out."""
    top_logprobs: dict[str, float] = field(default_factory=dict)
    """Of the first token's likeliest candidates."""
    finish_reason: str | None = None
    refusal: bool = False
    reasoned: bool = False
    has_other_output: bool = False
    """Such as sound, a picture, a further choice, or the work of the provider's own tools."""
    ended: bool = False
    is_failure_as_success: bool = False
    error_code: str | None = None
    error_message: str = ""
    error_status: int | None = None
    """The HTTP status that the error itself states, as one inside an HTTP 200 does."""
    scratch: Json = field(default_factory=dict)
    """For a dialect's own notes between events."""

    @property
    def text(self) -> str:
        return "".join(self.text_parts)

    @property
    def has_output(self) -> bool:
        return bool(self.text_parts or self.tool_calls or self.reasoned or self.refusal)

    @property
    def is_cut_off(self) -> bool:
        return _CUT_OFF.search((self.finish_reason or "").lower()) is not None

    @property
    def has_met_the_output_limit(self) -> bool:
        return (self.finish_reason or "").lower() in _AT_THE_LIMIT

    @property
    def has_stopped_by_itself(self) -> bool:
        is_ordinary = (self.finish_reason or "").lower() in _OWN_ENDINGS
        return self.ended and is_ordinary and not self.refusal

    def add_text(self, text: Any) -> None:
        if isinstance(text, str) and text:
            self.text_parts.append(text)

    def add_tool_call(self, name: Any, arguments: Any = None) -> None:
        self.tool_calls[len(self.tool_calls)] = ToolCall.of(name, arguments)

    def note_signature(self, signature: Any) -> None:
        if as_text(signature) and len(self.signature_starts) < _MAX_SIGNATURES:
            self.signature_starts.append(signature[:_SIGNATURE_START_CHARS])

    def note_logprobs(self, tokens: Any) -> None:
        if tokens and not self.top_logprobs:
            first = next(iter(as_objects(tokens)), {})
            self.top_logprobs = {
                as_label(each.get("token")) or "": float(each["logprob"])
                for each in as_objects(first.get("top_logprobs"))
                if isinstance(each.get("logprob"), int | float) and -1e9 < each["logprob"] < 1
            }

    def finish(self, reason: Any) -> None:
        # DashScope and some relays spell an absent reason as the string "null".
        if (label := as_label(reason)) and label != "null":
            self.finish_reason = label
            self.ended = True
            if label.lower() in ("error", "failed"):
                self.error_code = self.error_code or "error"

    def fail(self, error: Any) -> None:
        """Note an error. Only its code is fit to store: messages echo keys and prompts."""
        layers = _unwrapped(error)[::-1]
        codes = (str(dig(each, key) or "") for each in layers for key in _CODE_KEYS)
        usable = sorted(filter(_ERROR_CODE.fullmatch, codes), key=str.isdigit)
        self.error_code = usable[0] if usable else "error"
        self.error_status = as_count(dig(error, "code"))
        self.error_message = next(filter(None, map(_message_of, layers)), "")


def _unwrapped(error: Any) -> list[Any]:
    """The error, then each one that a gateway has put inside it."""
    layers = [error]
    while len(layers) < _MAX_WRAPPINGS:
        inner = dig(layers[-1], "metadata", "raw") or dig(layers[-1], "message")
        parsed = parse_json(inner) if isinstance(inner, str) else inner
        parsed = next(iter(as_list(parsed)), parsed)  # Gemini puts a stream's error in a list.
        if not isinstance(parsed, dict):
            return [*layers, inner] if inner else layers
        layers.append(parsed.get("error") or parsed)
    return layers


def _message_of(error: Any) -> str:
    if faults := as_objects(dig(error, "detail")):  # As FastAPI lists them.
        places = (".".join(map(str, as_list(each.get("loc")))) for each in faults)
        return "; ".join(
            f"{at}: {each.get('msg')}" for at, each in zip(places, faults, strict=True)
        )
    texts = (dig(error, key) for key in ("message", "Message", "msg", "detail", "status_msg"))
    return as_text(error) or next(filter(None, map(as_text, texts)), "")
