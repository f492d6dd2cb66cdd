"""Counts a call once, however many have seen it: the proxy, and any number of instrumentations.

The first sighting to be stored stands for the call, and later ones add their app and trace id. One
that shows more than a span did takes its place.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from servedby.checks.base import ParsedExchange
from servedby.core.exchange import Exchange
from servedby.core.lacks import SPANS
from servedby.spans.matching import AT_ONCE_S, CLOCKS_DIFFER_S, PROXY, distance, end_of, shows_more
from servedby.store import Connection, locks, sightings
from servedby.store.sightings import Like, Sighted

# A call of an hour must not have us look at every exchange of that hour.
_LONGEST_RETRIES_S = 60.0


@dataclass(slots=True, eq=False)
class _Call:
    exchange: Exchange
    seen_by: list[Sighted] = field(default_factory=list)
    unstored: ParsedExchange | None = None

    @property
    def observers(self) -> set[str]:
        by_proxy = {PROXY} if self.exchange.target.account != SPANS else set()
        return by_proxy | {each.observer for each in self.seen_by}


def seen_before(
    db: Connection,
    batch: Mapping[str, ParsedExchange],
    known: set[str],
    completed: list[ParsedExchange],
) -> set[str]:
    """The uids to leave out: those `known` to the log, and second sightings of a call.

    Stored exchanges that have gained an app or a trace id are added to `completed`.
    """
    has_spans = any(each.reading.span for each in batch.values())
    if not has_spans and not sightings.are_any(db):
        return known
    models = (each.exchange.rerouted_from or each.target.model for each in batch.values())
    for scope in sorted(set(map(locks.of_sightings, models))):
        locks.hold(db, scope)
    known = known | sightings.known_uids(db, batch)
    fresh = sorted((each for uid, each in batch.items() if uid not in known), key=_fullest_first)
    exchanges = [each.exchange for each in fresh]
    if not (has_spans or _stored_calls(db, exchanges, only_spans=True)):
        return known
    stored = _stored_calls(db, exchanges, only_spans=False)
    calls, added = _Calls(stored, fresh), list[tuple[_Call, ParsedExchange]]()
    for seen in fresh:
        if call := calls.find(seen):
            known.add(_join(db, call, seen, completed))
            added.append((call, seen))
        else:
            calls.add(call := _Call(seen.exchange, unstored=seen))
            added += [(call, seen)] if seen.reading.span else []
        call.seen_by.append(_sighted(seen, call))
    sightings.add(db, [_sighted(seen, call) for call, seen in added])
    return known & batch.keys()


class _Calls:
    """Finds the one that a sighting is of."""

    def __init__(self, stored: Sequence[_Call], fresh: Sequence[ParsedExchange]) -> None:
        self._by_time: list[_Call] = []
        self._without_id: list[_Call] = []
        self._by_name: dict[str, list[_Call]] = defaultdict(list)
        """By response id, and by trace id."""
        for call in sorted(stored, key=_start):
            self.add(call)
        uses = Counter((_observer(each), each.exchange.response_id) for each in fresh)
        uses.update((one, call.exchange.response_id) for call in stored for one in call.observers)
        self._reused_ids = {name for (_, name), count in uses.items() if count > 1}

    def add(self, call: _Call) -> None:
        insort(self._by_time, call, key=_start)
        if not call.exchange.response_id:
            insort(self._without_id, call, key=_start)
        for name in filter(None, (call.exchange.response_id, call.exchange.trace_id)):
            self._by_name[name].append(call)

    def find(self, seen: ParsedExchange) -> _Call | None:
        exchange, observer = seen.exchange, _observer(seen)
        parent = seen.reading.span and seen.reading.span.parent_uid
        is_id_reused = exchange.response_id in self._reused_ids
        near = self._without_id if exchange.response_id and not is_id_reused else self._by_time
        first, last = (bisect_left(near, at, key=_start) for at in _period(exchange))
        names = (exchange.trace_id, None if is_id_reused else exchange.response_id)
        named = (call for name in names for call in self._by_name.get(name or "", ()))
        found = []
        for call in dict.fromkeys([*named, *near[first:last]]):
            # A span stands for one call: its other children are further calls.
            is_nested = any(each.parent_uid == exchange.uid for each in call.seen_by) or (
                any(each.uid == parent for each in call.seen_by)
                and not any(each.parent_uid == parent for each in call.seen_by)
            )
            if is_nested or observer not in call.observers:
                far = distance(
                    exchange, call.exchange, is_nested=is_nested, is_id_reused=is_id_reused
                )
                found += [(far, call)] if far else []
        return min(found, key=lambda each: each[0])[1] if found else None


def _join(
    db: Connection, call: _Call, seen: ParsedExchange, completed: list[ParsedExchange]
) -> str:
    """Return the uid of the sighting that gives way."""
    kept, other = call.exchange, seen.exchange
    if kept.target.account == SPANS and not call.unstored and shows_more(other, kept):
        sightings.hand_over(db, kept, other.uid)
        kept, other, call.unstored, seen.is_counted = other, kept, seen, True
    call.exchange = replace(
        kept, app=kept.app or other.app, trace_id=kept.trace_id or other.trace_id
    )
    if call.unstored:
        call.unstored.exchange = call.exchange
        call.unstored.reading = replace(call.unstored.reading, exchange=call.exchange)
    elif call.exchange != kept:
        completed.append(replace(seen, reading=replace(seen.reading, exchange=call.exchange)))
    return other.uid


def _stored_calls(db: Connection, fresh: Sequence[Exchange], *, only_spans: bool) -> list[_Call]:
    with_ids = [each for each in fresh if each.response_id]
    searches = (
        (None, (_period(each) for each in fresh if not each.response_id)),
        (Like(traces={e.trace_id for e in with_ids if e.trace_id}), map(_period, with_ids)),
        (
            Like({each.response_id or "" for each in with_ids}),
            ((e.time - CLOCKS_DIFFER_S, end_of(e) + CLOCKS_DIFFER_S) for e in with_ids),
        ),
    )
    found = [
        exchange
        for like, periods in searches
        for period in _merged(periods)
        for exchange in sightings.exchanges_between(db, period, like, only_spans=only_spans)
    ]
    calls = {each.uid: _Call(each) for each in found}
    for each in sightings.of_exchanges(db, list(calls)):
        calls[each.exchange_uid].seen_by.append(each)
    return list(calls.values())


def _period(exchange: Exchange) -> tuple[float, float]:
    """When another sighting of it can have begun."""
    latest = min(end_of(exchange), exchange.time + _LONGEST_RETRIES_S)
    return exchange.time - AT_ONCE_S, max(latest, exchange.time + AT_ONCE_S)


def _merged(periods: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(periods):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _fullest_first(seen: ParsedExchange) -> tuple[bool, bool, bool, int]:
    exchange, lacks = seen.exchange, seen.reading.lacks
    return bool(lacks), not exchange.identity.is_mismatch, not exchange.served_model, len(lacks)


def _start(call: _Call) -> float:
    return call.exchange.time


def _observer(seen: ParsedExchange) -> str:
    return seen.reading.span.instrumentation if seen.reading.span else PROXY


def _sighted(seen: ParsedExchange, call: _Call) -> Sighted:
    parent = seen.reading.span.parent_uid if seen.reading.span else None
    return Sighted(seen.exchange.uid, call.exchange.uid, _observer(seen), parent)
