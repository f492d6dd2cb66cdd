"""A context window that has shrunk: a size that was accepted is refused, or the limit is lower."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Onset, Recovery, Signal
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Cause, Kind, Outcome
from servedby.dialects.catalogue import Catalogue
from servedby.dialects.runs import Run
from servedby.text.tokens import most_halves, most_tokens

_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) (is )?too long|maximum prompt length"
    r"|input token count|input tokens exceed|model token limit|range of input length",
    re.IGNORECASE,
)
_STATED_LIMIT = re.compile(
    r"(?:> |maximum (?:context|prompt) length (?:is|of) |tokens allowed \(?|limit(?: of|:) "
    r"|context (?:size|window|length) (?:of |is |\()|should be \[1, )(\d[\d,]{3,9})(?![\d,]* -)",
    re.IGNORECASE,
)
_MIN_SHRINK = 0.9
# Bytes stand in for tokens only roughly: a table of numbers is three times as dense as prose.
_MIN_SHRINK_IN_BYTES = {"like text": 0.8, "denser text": 0.3}
_CUTS_TO_FIT = re.compile(rb'"truncation":\s*"auto"|"middle-out"')
_MAX_LISTED_MODELS = 4000


@dataclass(slots=True)
class _Known:
    accepted_tokens: int = 0
    accepted_bytes: int = 0
    accepted_density: float = 0.0
    stated_limit: int = 0


@dataclass(slots=True)
class _Refusal:
    limit_tokens: int | None = None
    size_bytes: int | None = None


def check_context(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    reading, request = seen.reading, seen.reading.request
    # The count of embeddings is that of a whole batch.
    if not (request.turns or (reading.span and seen.exchange.dialect != "embeddings")):
        return
    known = memory.shared(seen.target, f"context:{reading.asks_for_long_context}", _Known)
    refusal = memory.own(seen.target, "context_refusal", _Refusal)
    size_bytes = None if request.has_media or request.has_unseen_text else reading.request_bytes
    if seen.is_own_answer:
        # With the provider's own tools, usage adds up several passes over the context.
        tokens = (seen.exchange.usage.input_tokens or 0) * (not reading.request.has_server_tools)
        known.accepted_tokens = max(known.accepted_tokens, tokens)
        is_largest = (size_bytes or 0) > known.accepted_bytes
        if size_bytes and is_largest and not reading.first_in_request(_CUTS_TO_FIT):
            tokens_at_most = sum(each.recall(_halves) for each in reading.request_pieces) // 2
            known.accepted_bytes, known.accepted_density = size_bytes, tokens_at_most / size_bytes
        if (refusal.limit_tokens and tokens > refusal.limit_tokens) or (
            refusal.size_bytes and (size_bytes or 0) >= refusal.size_bytes
        ):
            refusal.limit_tokens = refusal.size_bytes = None
            yield Recovery("context")
    elif seen.exchange.outcome is Outcome.ERROR and seen.exchange.status != 429:
        message = f"{reading.reply.error_code} {reading.reply.error_message[:2000]}"
        if _TOO_LONG.search(message) and (
            what := _shrinkage(message, reading.request_json if size_bytes else b"", known, refusal)
        ):
            what = what.given(request_id=seen.exchange.request_id)
            # A span does not show whether the client has stopped asking for a long window.
            cause = Cause.UNKNOWN if reading.span else Cause.UPSTREAM
            yield seen.finding("context", Kind.CONTEXT_SHRANK, what, cause=cause)


def _halves(run: Run) -> int:
    return most_halves(run.data)


def _shrinkage(message: str, sent: bytes, known: _Known, refusal: _Refusal) -> Phrase | None:
    if stated := _STATED_LIMIT.search(message):
        limit = int(stated[1].replace(",", ""))
        known.stated_limit = max(known.stated_limit, limit)
        if limit >= _MIN_SHRINK * max(known.accepted_tokens, known.stated_limit):
            return None
        refusal.limit_tokens = limit
        if limit < _MIN_SHRINK * known.accepted_tokens:
            return phrase("context.refused", limit=limit, taken=known.accepted_tokens)
        return phrase("context.lowered", limit=limit, before=known.stated_limit)
    size_bytes = len(sent)
    is_denser = most_tokens(sent) > 1.05 * known.accepted_density * size_bytes
    least_shrink = _MIN_SHRINK_IN_BYTES["denser text" if is_denser else "like text"]
    if 0 < size_bytes < least_shrink * known.accepted_bytes:
        refusal.size_bytes = size_bytes
        return phrase("context.refused_bytes", size=size_bytes, taken=known.accepted_bytes)
    return None


@dataclass(slots=True)
class _Advertised:
    highest: int = 0


@dataclass(slots=True)
class _Listed:
    highest: dict[str, int] = field(default_factory=dict)


def check_catalogue(
    catalogue: Catalogue, used_models: set[str], memory: Memory
) -> Iterator[tuple[Target, Signal]]:
    """Limits are remembered for every listed model, and reported for those in use."""
    listed = memory.of_account(catalogue.host, catalogue.account, "advertised", _Listed).highest
    for model, limit in catalogue.context_limits.items():
        if model not in used_models:
            if model in listed or len(listed) < _MAX_LISTED_MODELS:
                listed[model] = limit
            continue
        # From here on it belongs to the model's baseline, which `baseline accept` resets.
        target = Target(catalogue.host, model, catalogue.account)
        advertised = memory.shared(target, "advertised", _Advertised)
        advertised.highest = max(advertised.highest, listed.pop(model, 0), limit)
        # It outlives the shared one, if the user accepts a change on another account.
        own = memory.own(target, "advertised_context", _Advertised)
        own.highest = max(own.highest, advertised.highest)
        if limit < _MIN_SHRINK * own.highest:
            finding = Finding(
                detector="advertised_context",
                kind=Kind.CONTEXT_SHRANK,
                what=phrase("context.advertised", before=own.highest, tokens=limit),
                onset=Onset(catalogue.time),
            )
            yield target, finding
        else:
            yield target, Recovery("advertised_context")
