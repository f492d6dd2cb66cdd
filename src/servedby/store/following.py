"""Gives each new exchange once, though replicas commit them out of the order of their ids."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from servedby.core.exchange import Exchange
from servedby.store import exchanges as log
from servedby.store.schema import exchanges

# A transaction that is open when we start has its ids among the latest so many.
_LOOK_BACK = 50_000
# The ids of a transaction that failed never come. By this time, any other has ended.
_PATIENCE_S = 600.0
_MAX_HOLES = 200


class _Hole(NamedTuple):
    first: int
    last: int
    since: float


class Follower:
    def __init__(self, db: Connection, now: float) -> None:
        """It starts after what this transaction can see."""
        self._next_id = max(log.newest_id(db) - _LOOK_BACK, 0) + 1
        self._holes: list[_Hole] = []
        self._pass_over(db, now)

    def news(self, db: Connection, now: float, **wanted: str | None) -> Iterator[Exchange]:
        unseen = self._unseen()
        self._pass_over(db, now)
        return log.in_stored_order(db, unseen, **wanted)

    def _unseen(self) -> ColumnElement[bool]:
        late = (exchanges.c.id.between(each.first, each.last) for each in self._holes)
        return or_(exchanges.c.id >= self._next_id, *late)

    def _pass_over(self, db: Connection, now: float) -> None:
        ids = sorted(db.scalars(select(exchanges.c.id).where(self._unseen())))
        holes = [each for each in self._holes if now - each.since < _PATIENCE_S]
        if ids and ids[-1] >= self._next_id:
            holes.append(_Hole(self._next_id, ids[-1], now))
            self._next_id = ids[-1] + 1
        self._holes = [rest for each in holes for rest in _without(each, ids)][-_MAX_HOLES:]


def _without(hole: _Hole, ids: Iterable[int]) -> Iterator[_Hole]:
    first = hole.first
    for each in ids:
        if first <= each <= hole.last:
            if each > first:
                yield _Hole(first, each - 1, hole.since)
            first = each + 1
    if first <= hole.last:
        yield hole._replace(first=first)
