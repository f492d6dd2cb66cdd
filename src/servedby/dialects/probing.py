"""Requests of our own: what we ask, and the dialects that can ask."""

import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar
from urllib.parse import quote, urlsplit

from servedby.dialects.base import Dialect
from servedby.dialects.fields import Json, as_list
from servedby.dialects.quirks import LessThinking, Manner, Quirks

_SETTINGS = ("generationConfig", "inferenceConfig", "options", "parameters")

PROBE_SCHEMA: Json = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
PROBE_TOOL: Json = {"name": "get_forecast", "description": "The weather forecast for a city."}


class Feature(StrEnum):
    LOGPROBS = "logprobs"
    STREAM = "stream"
    TOOL = "tool"
    SCHEMA = "schema"
    THINKING = "thinking"
    PICTURE = "picture"


@dataclass(frozen=True, slots=True)
class Question:
    """One request, most often of a single turn."""

    prompt: str
    system: str | None
    max_tokens: int
    temperature: float
    feature: Feature | None = None
    wants_answer: bool = True
    """False if the model's effort is to be left alone, even where it uses up the limit."""
    compose: Callable[[str, Quirks], Json] | None = None
    """Builds the whole request for a model, in place of the prompt."""
    picture: str | None = None
    """A PNG file in base 64."""

    @property
    def picture_url(self) -> str:
        return f"data:image/png;base64,{self.picture}"

    @property
    def may_use_tools(self) -> bool:
        return self.feature is Feature.TOOL or self.compose is not None

    def applicable(self, quirks: Quirks) -> Quirks:
        if self.compose:  # The user's own request goes as the app's would.
            own = quirks.thinking_like(Quirks())
            return replace(own, provider=None, pins_provider=False, padding=0)
        # An effort can change the chat template, and with it the count of tokens.
        if not (self.wants_answer or quirks.reasons_past_limit or quirks.must_not_think):
            quirks = replace(quirks, effort=None, switch=None)
        return quirks if self.temperature else replace(quirks, padding=0)

    def manner(self, quirks: Quirks) -> Manner:
        manner = self.applicable(quirks).manner
        is_only_counted = not (self.wants_answer or self.compose)
        return Manner(manner.effort, provider=manner.provider) if is_only_counted else manner

    def limit(self, quirks: Quirks) -> int | None:
        wanted = self.max_tokens + quirks.reasoning_allowance
        if not (self.wants_answer or self.compose):
            wanted = max(self.max_tokens, quirks.counting_limit)
        least = max(wanted, quirks.least_limit)
        return least + quirks.padding if quirks.takes_a_limit else None

    def sent_temperature(self, quirks: Quirks) -> float | None:
        return self.temperature if quirks.takes_temperature else None

    def is_streamed(self, quirks: Quirks) -> bool:
        return quirks.must_stream or self.feature in (Feature.STREAM, Feature.THINKING)

    def wants_logprobs(self, quirks: Quirks) -> bool:
        return quirks.takes_logprobs and self.feature is Feature.LOGPROBS


class ProbeDialect(Dialect):
    probe_path: ClassVar[str]
    """What follows the base URL. It may have a `{model}`."""
    list_path: ClassVar[str | None] = "/models"
    """The same for its list of models, if it has one there."""
    usual_base_path: ClassVar[str] = "/v1"
    features: ClassVar[frozenset[Feature]] = frozenset()

    def base_url(self, url: str) -> str:
        """Of a request's URL, or of a base URL however a user writes it."""
        parts = urlsplit(url)
        tail = re.escape(self.probe_path.partition("{")[0])
        path = re.sub(tail + (".+$" if "{" in self.probe_path else "$"), "", parts.path.rstrip("/"))
        is_bare = not parts.path.strip("/")
        return f"{parts.scheme}://{parts.netloc}{self.usual_base_path if is_bare else path}"

    def probe_url(self, base_url: str, model: str, *, stream: bool) -> str:
        return base_url + self.probe_path.format(model=quote(model, safe=""))

    def probe_headers(self, api_key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"} if api_key else {}

    def ways_to_think_less(self, vendor: str | None) -> list[LessThinking]:
        """The least thinking first."""
        return [LessThinking("none"), LessThinking("minimal"), LessThinking("low")]

    @abstractmethod
    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        """Keys whose value is None are left out of the request."""

    def fork_body(self, body: Json, prompt: str, limit: int, *, bar_tools: bool) -> Json | None:
        """An app's request with our question appended; None if it cannot be forked.

        All that comes before stays as it is, so that the provider's cache of it still serves.
        """
        return None


def chat_messages(question: Question) -> list[Json]:
    system = [{"role": "system", "content": question.system}] if question.system else []
    picture = {"type": "image_url", "image_url": {"url": question.picture_url}}
    parts = [picture, {"type": "text", "text": question.prompt}]
    return [*system, {"role": "user", "content": parts if question.picture else question.prompt}]


def function_tool() -> Json:
    return {"type": "function", "function": PROBE_TOOL | {"parameters": PROBE_SCHEMA}}


def appended(messages: object, prompt: str | list[Json]) -> list[object]:
    earlier = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return [*as_list(earlier), {"role": "user", "content": prompt}]


def without_nones(fields: Json) -> Json:
    return {
        key: without_nones(value) if key in _SETTINGS and isinstance(value, dict) else value
        for key, value in fields.items()
        if value is not None
    }
