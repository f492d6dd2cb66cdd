"""How a target's probes are sent. A route binds a key to one origin, and lives in memory only."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

import aiohttp
import orjson

from servedby.core.capture import Capture, Headers
from servedby.core.exchange import Target, Usage
from servedby.dialects.client import names_a_conversation
from servedby.dialects.probing import Feature, ProbeDialect, Question, Quirks, without_nones
from servedby.dialects.reading import Reading
from servedby.dialects.registry import PROBE_DIALECTS
from servedby.upstream.transport import post

# These belong to one connection, body or turn. All others are kept: gateways route by them.
_UNCOPIED_HEADERS = (
    *("host", "connection", "upgrade", "te", "expect", "cookie", "idempotency-key", "trace"),
    *("transfer-encoding", "content-", "accept", "proxy-", "sec-websocket-", "x-codex-turn-"),
)
_SECRET_HEADER = re.compile(r"key|token|auth|secret")
# Some APIs raise a smaller limit to this.
_MIN_OUTPUT_TOKENS = 16
UNLIMITED_OUTPUT_TOKENS = 4096
"""What is reserved for an answer whose length we cannot limit."""


@dataclass(frozen=True, repr=False)
class Route(ABC):
    target: Target

    @property
    @abstractmethod
    def name(self) -> str:
        """Answers to one question are comparable only if it was sent the same way."""

    @property
    def features(self) -> frozenset[Feature]:
        return frozenset()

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

    @property
    def name(self) -> str:
        return self.dialect.name

    @property
    def features(self) -> frozenset[Feature]:
        return self.dialect.features

    @property
    def credentials(self) -> str:
        """All that may say who pays. Where no header does, the key may be in the URL."""
        in_headers = sorted(v for k, v in self.headers.items() if _SECRET_HEADER.search(k))
        return " ".join(in_headers).replace("Bearer ", "") or f"{self.base_url} {self.query}"

    def url(self, *, stream: bool) -> str:
        url = self.dialect.probe_url(self.base_url, self.target.model, stream=stream)
        return f"{url}{'&' if '?' in url else '?'}{self.query}" if self.query else url

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        # A token is at least a byte, and the JSON's own bytes cover the chat template.
        output = quirks.limit(question) or UNLIMITED_OUTPUT_TOKENS
        return Usage(len(self._body(question, quirks)), max(output, _MIN_OUTPUT_TOKENS))

    async def send(
        self, session: aiohttp.ClientSession, question: Question, quirks: Quirks
    ) -> Capture:
        url = self.url(stream=quirks.streams(question))
        return await post(session, url, self.headers, self._body(question, quirks))

    def _body(self, question: Question, quirks: Quirks) -> bytes:
        if question.compose:
            # Its text is other people's, and may hold lone surrogates or very large numbers.
            return json.dumps(without_nones(question.compose(self.target.model, quirks))).encode()
        fields = self.dialect.probe_body(self.target.model, question, quirks)
        return orjson.dumps(without_nones(fields))


def lasting_headers(capture: Capture) -> Headers:
    return {k: v for k, v in capture.request_headers.items() if not k.startswith(_UNCOPIED_HEADERS)}


def borrowed_route(reading: Reading) -> ApiRoute | None:
    """The way that this request went, if our probes may and can go the same way."""
    capture, exchange = reading.capture, reading.exchange
    # Whatever model Bedrock serves through Invoke, it serves through Converse too.
    dialect = PROBE_DIALECTS.get(exchange.dialect.replace("-invoke", "-converse"))
    if not (dialect and exchange.target.model and reading.credential.borrowable):
        return None
    base_url, url = dialect.base_url(capture.url), urlsplit(capture.url)
    if urlsplit(base_url).path == url.path.rstrip("/"):
        return None  # A path that we do not know how to take apart.
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] in ("api-version", "key")])
    headers = {
        name: value
        for name, value in lasting_headers(capture).items()
        if not names_a_conversation(name) and not name.endswith("-beta")
    }
    return ApiRoute(exchange.target, dialect, base_url, headers, query)
