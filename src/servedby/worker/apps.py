"""Bounds the number of a model's apps, since each has baselines of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.core.apps import MAX_APPS, OTHER_APPS
from servedby.core.exchange import Exchange, Target
from servedby.core.times import DAY_S
from servedby.store import locks, sightings, targets
from servedby.verdicts import acceptance
from servedby.verdicts.ledger import News, record_spread

_IDLE_DAYS_TO_GIVE_WAY = 30


@dataclass(slots=True)
class _Apps:
    last_day: dict[str, int] = field(default_factory=dict)


def admit_app(seen: ParsedExchange, memory: Memory) -> Exchange:
    """Rename the exchange's app if there is no room for it."""
    if (app := seen.exchange.app) is None or app == OTHER_APPS:
        return seen.exchange
    known, today = memory.shared(seen.target, "apps", _Apps).last_day, seen.exchange.time // DAY_S
    if app not in known and len(known) >= MAX_APPS:
        idlest = min(known, key=known.__getitem__)
        if today - known[idlest] <= _IDLE_DAYS_TO_GIVE_WAY:
            seen.exchange = replace(seen.exchange, app=OTHER_APPS)
            seen.reading = replace(seen.reading, exchange=seen.exchange)
            return seen.exchange
        del known[idlest]
        memory.save(seen.target)
        acceptance.accept_app(
            memory.db, seen.target.host, seen.target.model, idlest, seen.exchange.time
        )
        memory.resume(memory.db)
        known = memory.shared(seen.target, "apps", _Apps).last_day
    known[app] = max(known.get(app, 0), int(today))
    return seen.exchange


def admit_late(completed: Sequence[ParsedExchange], memory: Memory, *, is_live: bool) -> list[News]:
    """Spans come seconds after the proxy's sighting. Store the apps and traces that they add."""
    db, by_target = memory.db, dict[Target, list[Exchange]]()
    for seen in completed:
        locks.hold(db, locks.of_target(seen.target))
        sightings.complete(db, exchange := admit_app(seen, memory))
        by_target.setdefault(seen.target, []).append(exchange)
    return [
        news
        for target, own in by_target.items()
        for news in record_spread(
            db, targets.ensure(db, target, own[-1].time), own, is_live=is_live
        )
    ]
