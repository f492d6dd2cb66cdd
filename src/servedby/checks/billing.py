"""Tokens that the request or its answer cannot explain."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from servedby.checks.base import ParsedExchange, found, not_found
from servedby.checks.memory import Memory
from servedby.core.exchange import Usage
from servedby.core.findings import Signal
from servedby.core.phrases import Phrase, phrase
from servedby.core.recent import remember
from servedby.core.words import Kind
from servedby.identity.names import parse_name
from servedby.identity.rules import mapped_to
from servedby.text.tokens import most_tokens, typical_tokens

# Makers' own templates, with their standing instructions and tool preambles, reach about 700.
_TEMPLATE_TOKENS = 1000
_SEARCHES_BY_ITSELF = re.compile(r"search|sonar|compound|online|-web\b|@preset", re.IGNORECASE)

_MAX_COMPARED_BYTES = 20_000
_MAX_COUNTS = 200
_MIN_INFLATION = 1.5
_MIN_EXTRA_TOKENS = 10


@dataclass(slots=True)
class _Surplus:
    tokens: int = 0


def check_hidden_prompt(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if (billed := _billed_for_the_request_alone(seen)) is None:
        return
    reading = seen.reading
    surplus = memory.own(seen.target, "hidden_prompt:surplus", _Surplus)
    is_dense = billed > reading.request_bytes // 2  # This spares most the cost of the next test.
    if is_dense and billed > most_tokens(reading.request_json) + _TEMPLATE_TOKENS:
        surplus.tokens = billed - typical_tokens(reading.request_json)
        what = phrase(
            "billing.hidden_prompt",
            unexplained_tokens=surplus.tokens,
            input_tokens=billed,
            cached_tokens=seen.exchange.usage.cached_tokens,
        )
        finding = seen.finding("hidden_prompt", Kind.HIDDEN_PROMPT, what)
        yield found(seen.exchange, memory, finding)
    elif billed < surplus.tokens * 0.9 or not surplus.tokens:  # A larger request could hide it.
        yield from not_found(seen.target, memory, "hidden_prompt")


@dataclass(slots=True)
class _Counts:
    by_request: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The reference count of each request, and the host that gave it."""

    def __copy__(self) -> "_Counts":
        return _Counts(dict(self.by_request))

    def merged(self, base: "_Counts", theirs: "_Counts") -> "_Counts":
        """If both have a new count of a request, the lower is the reference."""
        counts = dict(theirs.by_request)
        for key, ours in self.by_request.items():
            # By identity, since a request that was only seen again must still count as recent.
            if ours is not (old := base.by_request.get(key)):
                changed = {ours, counts.get(key, ours)} - {old}
                remember(counts, key, min(changed, default=ours), _MAX_COUNTS)
        return _Counts(counts)


def check_inflated_usage(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    """The same request, counted higher than it was elsewhere or earlier."""
    billed, request = _billed_for_the_request_alone(seen), seen.reading.request
    size = seen.reading.request_bytes
    if not billed or size > _MAX_COMPARED_BYTES or request.has_tools:
        return
    # A JSON schema is billed, and is no part of the text.
    if b"chema" in seen.reading.request_json:
        return
    host = seen.target.host
    is_mapped = mapped_to(seen.target.model, seen.setting.hosts.at(host))
    name = parse_name((is_mapped and seen.exchange.served_model) or seen.target.model)
    model = f"{name.family} {name.generation} {name.tier}" if name.vendor else str(seen.target)
    counts = memory.of_all_hosts(model, "token_counts", _Counts).by_request
    key = seen.setting.hasher(f"{seen.lineage.request_id} {request.effort}")
    reference, source = counts.get(key, (billed, host))
    # Hosts wrap open models in templates of their own, so their counts prove nothing.
    is_closed = name.is_closed
    by_maker, is_from_maker = (
        is_closed and seen.setting.hosts.at(each).maker == name.vendor for each in (host, source)
    )
    is_known = key in counts
    if by_maker or (billed < reference and not is_from_maker):
        reference, source = billed, host
    remember(counts, key, (reference, source), _MAX_COUNTS)

    extra = billed - reference
    is_multiple = not billed % reference and (is_closed or not name.vendor)
    is_inflated = billed >= _MIN_INFLATION * reference if is_from_maker else is_multiple
    if is_inflated and _MIN_EXTRA_TOKENS <= extra <= size + _TEMPLATE_TOKENS:
        what = phrase(
            "billing.inflated", input_tokens=billed, reference_tokens=reference, reference=source
        )
        finding = seen.finding("usage_inflated", Kind.USAGE_INFLATED, what)
        yield found(seen.exchange, memory, finding)
    elif is_known:
        yield from not_found(seen.target, memory, "usage_inflated")


def overbilled(seen: ParsedExchange, wasted_tokens: int) -> Phrase:
    """Words the fault `output_overbilled`, which `protocol` counts with the others."""
    exchange = seen.exchange
    names = [exchange.served_model, exchange.target.model]
    with_them, without = (
        seen.setting.prices.cost_usd(
            exchange.target.host, names, Usage(0, tokens), exchange.time, seen.reading.extras
        )
        for tokens in (wasted_tokens, 0)
    )
    return phrase(
        "billing.overbilled",
        output_tokens=exchange.usage.output_tokens,
        text_chars=exchange.text_chars,
        extra_usd=with_them and with_them - (without or 0),
    )


def _billed_for_the_request_alone(seen: ParsedExchange) -> int | None:
    request, exchange = seen.reading.request, seen.exchange
    if not (seen.is_own_answer and request.is_self_contained and request.turns):
        return None
    is_searching = _searches_by_itself(exchange.target.model, exchange.served_model)
    return None if is_searching else exchange.usage.input_tokens


@lru_cache(maxsize=4096)
def _searches_by_itself(requested: str, served: str | None) -> bool:
    return _SEARCHES_BY_ITSELF.search(f"{requested} {served}") is not None
