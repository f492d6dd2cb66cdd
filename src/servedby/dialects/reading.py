"""An exchange as it was read, from a capture or a span."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from servedby.core.capture import Capture
from servedby.core.exchange import Exchange, Extras
from servedby.core.lacks import Lack
from servedby.dialects import served
from servedby.dialects.client import Client
from servedby.dialects.credentials import Credential
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request
from servedby.dialects.runs import Run, searcher

_LONG_CONTEXT = re.compile(rb'"context-1m')
_SHAPING_LACKS = frozenset((Lack.BODIES, Lack.TEXT, Lack.TOKENS, Lack.REASONING_TOKENS))


@dataclass(frozen=True, slots=True)
class SpanOrigin:
    instrumentation: str
    span_id: str
    parent_uid: str | None
    is_azure: bool


@dataclass(frozen=True, slots=True, repr=False)
class Reading:
    """An exchange, with the text and the credential that it is never stored with."""

    capture: Capture
    """That of a span is empty, so checks do not read it."""
    exchange: Exchange
    request: Request
    request_pieces: Sequence[Run]
    """Its unpacked body. Long requests share most of theirs."""
    reply: Reply
    client: Client
    credential: Credential
    _: KW_ONLY
    lacks: frozenset[Lack] = frozenset()
    span: SpanOrigin | None = None

    @property
    def request_json(self) -> bytes:
        """A copy, if it is long."""
        return b"".join([each.data for each in self.request_pieces])

    @property
    def request_bytes(self) -> int:
        return sum([len(each.data) for each in self.request_pieces])

    def first_in_request(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """The pattern must match within a message or a setting."""
        search = searcher(pattern)
        return next(filter(None, (each.recall(search) for each in self.request_pieces)), None)

    @property
    def view(self) -> str:
        """Empty for the wire. Spans are like each other only if they leave out the same things."""
        if self.span is None:
            return ""
        return " ".join([self.span.instrumentation, *sorted(self.lacks & _SHAPING_LACKS)])

    @property
    def user_agent(self) -> str:
        return self.capture.request_headers.get("user-agent", "")

    @property
    def has_exact_times(self) -> bool:
        return self.capture.has_arrival_times

    @property
    def is_to_chatgpt(self) -> bool:
        return "/backend-api/" in self.capture.url

    @property
    def names_a_deployment(self) -> bool:
        is_azure = self.span is not None and self.span.is_azure
        return is_azure or served.names_a_deployment(self.exchange.target.host, self.capture.url)

    @property
    def asks_for_long_context(self) -> bool | None:
        """Anthropic's is asked for in a header or, on Bedrock, in the body. No span says."""
        if self.span:
            return None
        return "context-1m" in self.capture.request_headers.get("anthropic-beta", "") or (
            "bedrock" in self.exchange.dialect and bool(self.first_in_request(_LONG_CONTEXT))
        )

    @property
    def extras(self) -> Extras:
        tier = self.exchange.served_tier or self.exchange.requested_tier
        return replace(self.reply.extras, tier=tier.lower()) if tier else self.reply.extras

    @property
    def may_have_met_a_stop_sequence(self) -> bool:
        """Most dialects say `stop` for that, as they do when the model has finished."""
        return self.request.demands.has_stop_sequences and self.reply.finish_reason != "end_turn"

    @property
    def size_bytes(self) -> int:
        """Roughly, and unpacked."""
        calls = self.reply.tool_calls.values()
        texts = (*self.reply.text_parts, *(part for call in calls for part in call.arguments))
        request_bytes = sum([each.cost_bytes for each in self.request_pieces])
        return request_bytes + sum(map(len, texts)) + len(self.reply.error_message)
