"""Finding conversations. A call looks at a bounded number of exchanges, and says where to go on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, or_, select

from servedby.store.periods import Period
from servedby.store.schema import exchanges, targets

_MAX_SCANNED = 20_000
_MIN_NAME_CHARS = 4
"""Fewer, such as the 4 of "opus 4", would match names by chance."""

_OWN = select(exchanges.c.id).where(exchanges.c.conversation == bindparam("name"))
_TIMES = _OWN.with_only_columns(exchanges.c.time).limit(1)
_EXTENT = select(
    _TIMES.order_by(exchanges.c.id).scalar_subquery(),
    _TIMES.order_by(exchanges.c.id.desc()).scalar_subquery(),
    select(func.count()).select_from(_OWN.limit(bindparam("most")).subquery()).scalar_subquery(),
)


@dataclass(frozen=True, slots=True)
class Search:
    """It finds the conversations that have an exchange in the period with all of the words."""

    period: Period
    words: Sequence[str] = ()
    covers_names: bool = True

    def conditions(self) -> list[ColumnElement[bool]]:
        return [self._has(word) for word in self.words]

    def _has(self, word: str) -> ColumnElement[bool]:
        def within(*columns: ColumnElement[str]) -> ColumnElement[bool]:
            return or_(*(each.icontains(word, autoescape=True) for each in columns))

        asked = select(targets.c.id).where(within(targets.c.model, targets.c.host))
        places = [
            exchanges.c.target_id.in_(asked),
            within(exchanges.c.client, exchanges.c.served_model),
            exchanges.c.request_id == word,
        ]
        if self.covers_names and len(word) >= _MIN_NAME_CHARS:
            places.append(exchanges.c.conversation.startswith(word.lower(), autoescape=True))
        return or_(*places)


def found(
    db: Connection, search: Search, before: float | None, limit: int
) -> tuple[list[str], float | None]:
    """The most recently active first; and the `before` to go on with, if there may be more."""
    since, until, time = search.period.since, search.period.until, exchanges.c.time
    left = Period(since, until if before is None else min(before, until))
    newest_first = select(time).where(left.holds(time)).order_by(time.desc())
    edge = db.scalar(newest_first.offset(_MAX_SCANNED).limit(1))
    scanned = Period(since if edge is None else edge, left.until)
    query = select(exchanges.c.conversation, time).where(scanned.holds(time), *search.conditions())
    names, reached = _first_names(db, query.order_by(time.desc()), limit)
    listed = _listed_earlier(db, search, names, left.until) if before is not None else ()
    return [each for each in names if each not in listed], edge if reached is None else reached


def _first_names(
    db: Connection, query: Select[str | None, float], limit: int
) -> tuple[list[str], float | None]:
    names: dict[str, None] = {}
    reached = None
    with db.execute(query) as rows:
        while page := list(islice(rows, 500)):
            for name, time in page:
                if name and name not in names and len(names) >= limit and time != reached:
                    return list(names), reached
                names |= {name: None} if name else {}
                reached = time
    return list(names), None


def _listed_earlier(
    db: Connection, search: Search, names: Collection[str], before: float
) -> set[str]:
    # The sum keeps the planner to the index of conversations.
    is_later = Period(before, search.period.until).holds(exchanges.c.time + 0)
    query = select(exchanges.c.conversation).distinct()
    is_among = exchanges.c.conversation.in_(names)
    return set(db.scalars(query.where(is_among, is_later, *search.conditions())))


def extent(db: Connection, name: str, at_most: int) -> tuple[float, float, int]:
    """When it began, when it was last active, and the number of its exchanges."""
    first, last, size = db.execute(_EXTENT, {"name": name, "most": at_most}).one()
    return min(first, last), max(first, last), size  # They are stored in the order that they end.
