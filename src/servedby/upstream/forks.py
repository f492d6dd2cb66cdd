"""A fork asks our question inside a copy of an app's conversation. The app never sees it."""

from dataclasses import dataclass, replace

from servedby.core.exchange import Extras, Usage
from servedby.dialects.client import CONVERSATION_FIELDS, names_a_conversation
from servedby.dialects.fields import Json, as_object, parse_json
from servedby.dialects.probing import Question
from servedby.dialects.quirks import LessThinking, Quirks
from servedby.dialects.reading import Reading
from servedby.upstream.borrowing import lasting_headers
from servedby.upstream.routes import UNLIMITED_OUTPUT_TOKENS, ApiRoute

# LiteLLM takes a key for its cache of answers from the body. A prompt's cache is left alone.
_CACHE_FIELDS = ("cache", "caching", "cache_key", "preset_cache_key", "ttl")


@dataclass(frozen=True, repr=False, kw_only=True)
class ForkRoute(ApiRoute):
    context: tuple[bytes, ...]
    """The app's request, in memory only."""
    context_tokens: int
    bar_tools: bool
    tier: str | None
    is_anonymous: bool = False

    @property
    def ways_to_think_less(self) -> list[LessThinking]:
        """The app's own settings are known to work, and are part of the test."""
        return []

    @property
    def extras(self) -> Extras:
        return Extras(self.tier)

    @property
    def is_possible(self) -> bool:
        return self._forked("") is not None

    def anonymous(self) -> "ForkRoute":
        """The same context with nothing that names the conversation, as a control."""
        headers = {k: v for k, v in self.headers.items() if not names_a_conversation(k)}
        return replace(self, headers=headers, is_anonymous=True)

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        return Usage(self.context_tokens + len(_text(question).encode()), UNLIMITED_OUTPUT_TOKENS)

    def _fields(self, question: Question, quirks: Quirks) -> Json:
        fields = self._forked(_text(question)) or {}
        dropped = (*_CACHE_FIELDS, *(CONVERSATION_FIELDS if self.is_anonymous else ()))
        return {name: value for name, value in fields.items() if name not in dropped}

    def _forked(self, prompt: str) -> Json | None:
        body = as_object(parse_json(b"".join(self.context)))
        limit = UNLIMITED_OUTPUT_TOKENS
        return self.dialect.fork_body(body, prompt, limit, bar_tools=self.bar_tools)


def fork_of(reading: Reading, route: ApiRoute) -> ForkRoute:
    """`route` must be borrowed from this very request, so that its key goes where it went."""
    return ForkRoute(
        route.target,
        route.dialect,
        route.base_url,
        lasting_headers(reading.capture),
        route.query,
        route.pin,
        route.gateway,
        tier=reading.extras.tier,
        context=tuple(each.data for each in reading.request_pieces),
        context_tokens=reading.exchange.usage.input_tokens or reading.request_bytes,
        # Our own process runs no tool, but the provider would run its own.
        bar_tools=reading.request.has_server_tools,
    )


def _text(question: Question) -> str:
    return "\n\n".join(filter(None, (question.system, question.prompt)))
