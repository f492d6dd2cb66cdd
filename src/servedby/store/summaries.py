"""Totals over exchanges, for the panel and for reports. The panel's look at a bounded number."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from servedby.core.exchange import Usage
from servedby.core.words import Identity, Outcome
from servedby.store.exchanges import newest_id
from servedby.store.schema import exchanges

RECENT_EXCHANGES = 10_000
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


@dataclass(frozen=True, slots=True)
class Served:
    """The answers of one target that named the same model."""

    served_model: str | None
    identity: Identity
    count: int
    first_at: float
    last_at: float
    mean_usage: Usage
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class TrafficMeans:
    exchanges: int
    error_rate: float
    latency_s: float | None
    first_token_s: float | None
    output_tokens: float | None
    cost_usd: float | None


def served(db: Connection, target_id: int, since: float, until: float) -> list[Served]:
    query = (
        select(
            exchanges.c.served_model,
            exchanges.c.identity,
            func.count(),
            func.min(exchanges.c.time),
            func.max(exchanges.c.time),
            func.sum(exchanges.c.cost_usd),
            *(func.avg(func.coalesce(exchanges.c[name], 0)) for name in _TOKENS),
        )
        .where(_answers(target_id, since, until))
        .group_by(exchanges.c.served_model, exchanges.c.identity)
        .order_by(func.min(exchanges.c.time))
    )
    return [
        Served(model, Identity(identity), count, first, last, Usage(*map(round, means)), usd)
        for model, identity, count, first, last, usd, *means in db.execute(query)
    ]


def request_ids(
    db: Connection,
    target_id: int,
    since: float,
    until: float,
    *,
    only_mismatched: bool,
    each_end: int,
) -> list[tuple[float, str, str | None]]:
    """The first and the last few, with their times and served models."""
    identities = [each for each in Identity if each.is_mismatch or not only_mismatched]
    query = select(exchanges.c.time, exchanges.c.request_id, exchanges.c.served_model).where(
        _answers(target_id, since, until),
        exchanges.c.identity.in_(identities),
        exchanges.c.request_id.is_not(None),
    )
    ends = (query.order_by(o).limit(each_end) for o in (exchanges.c.time, exchanges.c.time.desc()))
    rows = {(time, name, model) for end in ends for time, name, model in db.execute(end)}
    return sorted(rows, key=lambda row: row[0])


def _answers(target_id: int, since: float, until: float) -> ColumnElement[bool]:
    is_answer = (exchanges.c.target_id == target_id) & (exchanges.c.outcome == Outcome.OK)
    return is_answer & exchanges.c.time.between(since, until)


def paces(db: Connection) -> dict[int, TrafficMeans]:
    """Each target's means, among the latest exchanges of all."""
    newest = newest_id(db)
    is_ok, has_failed = (
        exchanges.c.outcome == Outcome.OK,
        exchanges.c.outcome.in_(["error", "failed"]),
    )
    means = ("latency_s", "first_token_s", "output_tokens", "cost_usd")
    query = (
        select(
            exchanges.c.target_id,
            func.count(),
            func.count().filter(has_failed),
            *(func.avg(exchanges.c[name]).filter(is_ok) for name in means),
        )
        .where(exchanges.c.id > newest - RECENT_EXCHANGES)
        .group_by(exchanges.c.target_id)
    )
    return {
        target_id: TrafficMeans(count, errors / count, *(each and float(each) for each in rest))
        for target_id, count, errors, *rest in db.execute(query)
    }
