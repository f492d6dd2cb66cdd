"""How a target's probes are sent. A route binds a key to one origin, and lives in memory only."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import aiohttp
import orjson

from servedby.core.capture import Capture, Headers
from servedby.core.exchange import NO_EXTRAS, Extras, Target, Usage
from servedby.core.urls import with_query
from servedby.dialects.fields import Json
from servedby.dialects.probing import Feature, ProbeDialect, Question, without_nones
from servedby.dialects.quirks import Gateway, LessThinking, Quirks
from servedby.dialects.registry import PROBE_DIALECTS
from servedby.identity.names import parse_name
from servedby.text.tokens import most_tokens
from servedby.upstream.caches import skipping_fields, skipping_headers
from servedby.upstream.transport import post

_SECRET_HEADER = re.compile(r"key|token|auth|secret")
# Some APIs raise a smaller limit to this.
_MIN_OUTPUT_TOKENS = 16
# GPT-4o mini bills 8,500 for one tile.
_MOST_PICTURE_TOKENS = 8500
_TEMPLATE_TOKENS = 1000
UNLIMITED_OUTPUT_TOKENS = 4096
"""What is reserved for an answer whose length we cannot limit."""


@dataclass(frozen=True, repr=False)
class Route(ABC):
    target: Target
    bills_by_the_token: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def sent_via(self) -> str:
        """Answers to one question are comparable only if it was sent the same way."""
        return self.name

    @property
    def ways_to_think_less(self) -> list[LessThinking]:
        """None where the request is not ours to adapt."""
        return []

    @property
    def extras(self) -> Extras:
        return NO_EXTRAS

    @property
    def features(self) -> frozenset[Feature]:
        return frozenset()

    @property
    def list_request(self) -> tuple[str, Headers] | None:
        """The URL and headers that fetch the endpoint's list of models."""
        return None

    @abstractmethod
    def worst_case(self, question: Question, quirks: Quirks) -> Usage: ...

    @abstractmethod
    async def send(
        self, session: aiohttp.ClientSession, question: Question, quirks: Quirks
    ) -> Capture: ...


@dataclass(frozen=True, repr=False)
class ApiRoute(Route):
    dialect: ProbeDialect
    base_url: str
    headers: Headers
    query: str = ""
    pin: Json = field(default_factory=dict)
    """The app's choice among a router's providers."""
    gateway: Gateway | None = None
    bills_by_the_token = True

    @property
    def name(self) -> str:
        return self.dialect.name

    @property
    def features(self) -> frozenset[Feature]:
        return self.dialect.features

    @property
    def list_request(self) -> tuple[str, Headers] | None:
        path = self.dialect.list_path
        return (with_query(self.base_url + path, self.query), self.headers) if path else None

    @property
    def credentials(self) -> str:
        """All that may say who pays. Where no header does, the key may be in the URL."""
        in_headers = sorted(v for k, v in self.headers.items() if _SECRET_HEADER.search(k))
        return " ".join(in_headers).replace("Bearer ", "") or f"{self.base_url} {self.query}"

    @property
    def sent_via(self) -> str:
        return f"{self.name} {json.dumps(self.pin, sort_keys=True)}" if self.pin else self.name

    @property
    def ways_to_think_less(self) -> list[LessThinking]:
        return self.dialect.ways_to_think_less(parse_name(self.target.model).vendor)

    def url(self, *, stream: bool) -> str:
        url = self.dialect.probe_url(self.base_url, self.target.model, stream=stream)
        return with_query(url, self.query)

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        output = question.limit(quirks) or UNLIMITED_OUTPUT_TOKENS
        body = self._taken(question, quirks)._body(question, quirks)
        # In a short request, the JSON's own bytes cover the chat template.
        input_ = min(len(body), most_tokens(body) + _TEMPLATE_TOKENS)
        input_ += _MOST_PICTURE_TOKENS if question.picture else 0
        return Usage(input_, max(output, _MIN_OUTPUT_TOKENS))

    async def send(
        self, session: aiohttp.ClientSession, question: Question, quirks: Quirks
    ) -> Capture:
        route = self._taken(question, quirks)
        url = route.url(stream=question.is_streamed(quirks))
        headers = self.headers | skipping_headers(quirks.gateway or self.gateway)
        return await post(session, url, headers, route._body(question, quirks))

    def _taken(self, question: Question, quirks: Quirks) -> "ApiRoute":
        if quirks.takes_tools_on_chat or not question.may_use_tools:
            return self
        # On Azure, only Chat has the deployment in its path.
        base_url = re.sub(r"/deployments/[^/]+$", "", self.base_url)
        return replace(self, dialect=PROBE_DIALECTS["openai-responses"], base_url=base_url)

    def _fields(self, question: Question, quirks: Quirks) -> Json:
        if question.compose:
            return question.compose(self.target.model, quirks)
        return self.dialect.probe_body(self.target.model, question, quirks)

    def _body(self, question: Question, quirks: Quirks) -> bytes:
        fields = self._fields(question, quirks) | skipping_fields(quirks.gateway or self.gateway)
        if quirks.pins_provider:
            fields["provider"] = self.pin | {"order": [quirks.provider], "allow_fallbacks": False}
        elif self.pin:
            fields["provider"] = self.pin
        try:
            return orjson.dumps(without_nones(fields))
        except orjson.JSONEncodeError:  # Other people's text may hold lone surrogates.
            return json.dumps(without_nones(fields)).encode()
