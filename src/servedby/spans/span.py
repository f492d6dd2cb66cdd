"""The span of a model call, decoded and not yet read. It holds users' text, and is never stored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from servedby.core.urls import Address
from servedby.dialects.fields import Json, as_count, as_label, as_text

OPENINFERENCE_KIND = "openinference.span.kind"
_OPERATION = "gen_ai.operation.name"
_OLD_OPERATION = "llm.request.type"
SIGNS_OF_A_CALL = frozenset(
    (OPENINFERENCE_KIND, _OPERATION, "gen_ai.request.model", "gen_ai.response.model")
)
"""A span with none of these attributes need not be decoded."""
HOST_OVERRIDE = "servedby.host"

_CALLS = (
    "llm",
    "chat",
    "completion",
    "text_completion",
    "generate_content",
    "embedding",
    "embeddings",
)
_NO_CALL = re.compile("agent|tool|workflow|chain|task|step|retriev|fetch|evaluat")
_URL_KEYS = ("gen_ai.openai.api_base", "openai.api_base", "url.full", "http.url")
_PROVIDER_KEYS = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")


class Event(NamedTuple):
    name: str
    time: float
    attributes: Json


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    time: float
    end_time: float
    attributes: Json
    events: list[Event]
    has_dropped_any: bool
    """An SDK keeps 128 attributes and 128 events, and a long conversation takes more."""
    has_failed: bool
    status_message: str
    resource: Json
    scope: str
    """The instrumentation that made it."""
    scope_version: str

    @property
    def uid(self) -> str:
        return uid_of(self.trace_id, self.span_id)

    @property
    def is_embedding(self) -> bool:
        return "embed" in _operation(self.attributes)

    @property
    def provider(self) -> str:
        """Often only the maker of the client library, whatever that was pointed at."""
        name = (self.label(*_PROVIDER_KEYS) or "").lower()
        return re.sub(r"[^a-z0-9]+", "-", name)[:40].strip("-") or "unknown"

    @property
    def address(self) -> Address | None:
        host, port = as_text(self.attributes.get("server.address")), self.count("server.port")
        if host.count(":") > 1 and "/" not in host and "[" not in host:
            host = f"[{host}]"
        stated = [self.resource.get(HOST_OVERRIDE), host and port and f"{host}:{port}", host]
        return next(filter(None, map(_address, [*stated, *self.values(_URL_KEYS)])), None)

    @property
    def url(self) -> str:
        return f"https://{self.address or self.provider}"

    def values(self, keys: Iterable[str]) -> list[Any]:
        return [self.attributes[key] for key in keys if key in self.attributes]

    def label(self, *keys: str) -> str | None:
        return as_label(*self.values(keys))

    def count(self, *keys: str) -> int | None:
        """Some instrumentations write every value as text."""
        return as_count(*map(_as_number, self.values(keys)))

    def listed(self, prefix: str) -> list[Json]:
        return listed(self.attributes, prefix)


def uid_of(trace_id: str, span_id: str) -> str:
    return f"span-{trace_id}-{span_id}"


def is_a_call(attributes: Json) -> bool:
    """The spans of agents, chains and tools only enclose calls, and may add up their tokens."""
    operation = _operation(attributes)
    if operation in _CALLS or not operation:
        return True
    # The conventions allow names of one's own, such as `chat.completions` or `responses`.
    has_answer = "gen_ai.response.model" in attributes and OPENINFERENCE_KIND not in attributes
    return has_answer and not _NO_CALL.search(operation)


def listed(attributes: Json, prefix: str) -> list[Json]:
    """The objects of a list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Json] = {}
    start = f"{prefix}."
    for key, value in attributes.items():
        if key.startswith(start):
            index, _, rest = key.removeprefix(start).partition(".")
            if index.isdecimal() and len(index) < 9:
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def _operation(attributes: Json) -> str:
    keys = (OPENINFERENCE_KIND, _OPERATION, _OLD_OPERATION)
    return (as_label(*map(attributes.get, keys)) or "").lower()


def _as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 11 else value


def _address(stated: Any) -> Address | None:
    if not (text := as_text(stated)):
        return None
    try:
        address = Address.of_url(text if "://" in text else f"https://{text}")
    except ValueError:
        return None
    return address if _HOST.fullmatch(address.host) else None
