"""Whether two sightings are of one call: the proxy's and a span, or two nested spans.

A response id alone does not say, since some servers give none, or one to every answer.
"""

from servedby.core.exchange import Exchange
from servedby.core.lacks import SPANS
from servedby.core.words import Outcome

PROXY = ""
"""The other observers are instrumentations. None sees a call twice, unless in spans that nest."""
CLOCKS_DIFFER_S = 300.0
"""How far apart two sightings with the same id may be."""
AT_ONCE_S = 2.0
"""And how far, where no id tells."""
_NESTING_S = 0.05


def distance(
    one: Exchange, other: Exchange, *, is_nested: bool, is_id_reused: bool
) -> tuple[int, float] | None:
    """None for two calls. Of several that could be the same call, the least is the likeliest."""
    is_traced_apart = one.trace_id and other.trace_id and one.trace_id != other.trace_id
    if is_traced_apart or _has_answer(one) != _has_answer(other):
        return None
    starts_s, ends_s = abs(one.time - other.time), abs(end_of(one) - end_of(other))
    counts = [
        (mine, theirs)
        for name in ("input_tokens", "output_tokens")
        if (mine := getattr(one.usage, name)) and (theirs := getattr(other.usage, name))
    ]
    equal = [mine == theirs for mine, theirs in counts]
    has_ids = bool(one.response_id and other.response_id)
    has_same_id = has_ids and one.response_id == other.response_id
    # Instrumentations differ in whether they count the cache, or reasoning. Not in both.
    is_counted_alike = any(equal) or not equal
    if has_same_id and not is_id_reused:
        return (0, ends_s) if is_counted_alike and ends_s <= CLOCKS_DIFFER_S else None
    if one.target.account == other.target.account == SPANS:
        # A framework makes up ids of its own, and may have its own name for the model.
        is_alike = all(equal) and _has_same_model(one, other)
        is_alike &= bool(equal) or has_same_id or not has_ids
        is_same = is_counted_alike if is_nested else is_alike and _nest(one, other)
        return (1 - is_nested, ends_s) if is_same else None
    if (has_ids and not has_same_id) or not all(equal) or not _has_same_model(one, other):
        return None
    # A span begins before the client's retries, and ends when the app has read the stream.
    return (1, starts_s + ends_s) if min(starts_s, ends_s) <= AT_ONCE_S else None


def shows_more(later: Exchange, first: Exchange) -> bool:
    """Whether to drop the later sighting would be to miss a fault, or the only served name."""
    return (
        (later.identity.is_mismatch and not first.identity.is_mismatch)
        or bool(later.served_model and not first.served_model)
        or not set(later.faults) <= set(first.faults)
    )


def end_of(exchange: Exchange) -> float:
    return exchange.time + (exchange.latency_s or 0)


def _has_answer(exchange: Exchange) -> bool:
    """An app that leaves a stream early has a span without an error."""
    return exchange.outcome not in (Outcome.ERROR, Outcome.FAILED, Outcome.HALTED) or bool(
        exchange.response_id
    )


def _has_same_model(one: Exchange, other: Exchange) -> bool:
    mine, theirs = (
        (each.rerouted_from or each.target.model).rpartition("/")[2] for each in (one, other)
    )
    return mine == theirs


def _nest(one: Exchange, other: Exchange) -> bool:
    return any(
        outer.time - _NESTING_S <= inner.time and end_of(inner) <= end_of(outer) + _NESTING_S
        for outer, inner in ((one, other), (other, one))
    )
