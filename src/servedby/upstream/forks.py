"""A fork asks our question inside a copy of an app's conversation. The app never sees it."""

from dataclasses import dataclass, replace

import aiohttp
import orjson

from servedby.core.capture import Capture
from servedby.core.exchange import Usage
from servedby.dialects.client import CONVERSATION_FIELDS, names_a_conversation
from servedby.dialects.fields import Json, as_object, parse_json
from servedby.dialects.probing import Question, Quirks, without_nones
from servedby.dialects.reading import Reading
from servedby.upstream.routes import UNLIMITED_OUTPUT_TOKENS, ApiRoute, lasting_headers
from servedby.upstream.transport import post


@dataclass(frozen=True, repr=False, kw_only=True)
class ForkRoute(ApiRoute):
    context: bytes
    """The app's request, in memory only."""
    context_tokens: int
    bar_tools: bool
    is_anonymous: bool = False

    @property
    def is_possible(self) -> bool:
        return self._fields("") is not None

    def anonymous(self) -> "ForkRoute":
        """The same context with nothing that names the conversation, as a control."""
        headers = {k: v for k, v in self.headers.items() if not names_a_conversation(k)}
        return replace(self, headers=headers, is_anonymous=True)

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        return Usage(self.context_tokens + len(_text(question).encode()), UNLIMITED_OUTPUT_TOKENS)

    async def send(
        self, session: aiohttp.ClientSession, question: Question, quirks: Quirks
    ) -> Capture:
        # Quirks do not apply: the app's own settings are known to work, and are part of the test.
        fields = self._fields(_text(question)) or {}
        if self.is_anonymous:
            fields = {k: v for k, v in fields.items() if k not in CONVERSATION_FIELDS}
        return await post(session, self.url(stream=False), self.headers, orjson.dumps(fields))

    def _fields(self, prompt: str) -> Json | None:
        body = as_object(parse_json(self.context))
        fields = self.dialect.fork_body(
            body, prompt, UNLIMITED_OUTPUT_TOKENS, bar_tools=self.bar_tools
        )
        return fields and without_nones(fields)


def fork_of(reading: Reading, route: ApiRoute) -> ForkRoute:
    """`route` must be borrowed from this very request, so that its key goes where it went."""
    return ForkRoute(
        route.target,
        route.dialect,
        route.base_url,
        lasting_headers(reading.capture),
        route.query,
        context=reading.request_json,
        context_tokens=reading.exchange.usage.input_tokens or len(reading.request_json),
        # Our own process runs no tool, but the provider would run its own.
        bar_tools=reading.request.has_server_tools,
    )


def _text(question: Question) -> str:
    return "\n\n".join(filter(None, (question.system, question.prompt)))
