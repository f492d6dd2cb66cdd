"""The user's own scores, the exchanges that they are about, and how each name stands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, func, select

from servedby.core.exchange import Target
from servedby.core.scores import Score, ScoreStanding
from servedby.core.words import Outcome
from servedby.store import states
from servedby.store.schema import exchanges, scores, targets
from servedby.store.targets import NAME_COLUMNS, target_of

STANDINGS = "scores"
_BATCH = 1000
_UPDATE = scores.update().where(scores.c.id == bindparam("its_id"))
_ANY_DUE = select(scores.c.id).where(scores.c.due_at <= bindparam("now")).limit(1)


@dataclass(slots=True)
class Standings:
    by_detector: dict[str, ScoreStanding] = field(default_factory=dict)
    accepted_at: dict[str, float] = field(default_factory=dict)
    """Of apps whose change the user has accepted on its own."""


@dataclass(slots=True)
class Waiting:
    id: int
    score: Score
    received_at: float
    counted_for: list[str]
    due_at: float | None
    """When to look for its exchanges again, if ever."""


@dataclass(frozen=True, slots=True)
class Scored:
    """What a score is about: an answer, or all of a trace's answers from one target and app."""

    target_id: int
    target: Target
    app: str | None
    time: float
    stored_at: float
    conversation: str | None
    trace_id: str | None


def add(db: Connection, batch: Sequence[Score], now: float) -> int:
    """Return how many are new. One that is known takes the new value, and is not counted again."""
    latest = {(each.name, each.scope, each.scored_id): each for each in batch}
    rows = db.execute(select(scores).where(scores.c.scored_id.in_({key[2] for key in latest})))
    known = {(row.name, row.scope, row.scored_id): row for row in rows}
    new: list[dict[str, object]] = []
    changed: list[dict[str, object]] = []
    for key, each in latest.items():
        fresh = {"value": each.value, "received_at": now, "due_at": now}
        if (row := known.get(key)) is None:
            names = {"name": each.name, "scope": each.scope, "scored_id": each.scored_id}
            new.append(names | fresh | {"counted_for": []})
        else:
            kept = {"received_at": row.received_at, "due_at": row.due_at} if row.counted_for else {}
            changed.append(fresh | kept | {"its_id": row.id})
    if new:
        db.execute(scores.insert(), new)
    if changed:
        db.execute(_UPDATE, changed)
    return len(new)


def names(db: Connection) -> set[str]:
    """By stepping through the index: DISTINCT would read every score."""
    found, name = set(), ""
    while name := db.scalar(select(func.min(scores.c.name)).where(scores.c.name > name)) or "":
        found.add(name)
    return found


def is_any_due(db: Connection, now: float) -> bool:
    return db.scalar(_ANY_DUE, {"now": now}) is not None


def due(db: Connection, now: float) -> list[Waiting]:
    """A batch of them."""
    query = select(scores).where(scores.c.due_at <= now).order_by(scores.c.due_at, scores.c.id)
    return [
        Waiting(
            row.id,
            Score(row.name, row.value, row.scope, row.scored_id),
            row.received_at,
            row.counted_for,
            row.due_at,
        )
        for row in db.execute(query.limit(_BATCH))
    ]


def put_back(db: Connection, batch: Sequence[Waiting]) -> None:
    if rows := [{"its_id": w.id, "counted_for": w.counted_for, "due_at": w.due_at} for w in batch]:
        db.execute(_UPDATE, rows)


def scored_by(db: Connection, batch: Collection[Score]) -> dict[Score, list[Scored]]:
    """Of those whose exchanges are stored."""
    responses = {each.scored_id for each in batch if each.scope == "response"}
    answers = _scored(db, "response_id", responses)
    answers |= _scored(db, "request_id", responses - answers.keys())
    found = {
        # Some servers give an id more than once. The latest answer is the likeliest meant.
        "response": {name: [max(own, key=lambda s: s.time)] for name, own in answers.items()},
        "trace": _scored(db, "trace_id", {s.scored_id for s in batch if s.scope == "trace"}),
    }
    return {each: own for each in batch if (own := found[each.scope].get(each.scored_id))}


def _scored(db: Connection, column: str, ids: Collection[str]) -> dict[str, list[Scored]]:
    """An API error is never a bad answer, so a score for one is about nothing."""
    if not ids:
        return {}
    own = exchanges.c
    group = (own[column].label("wanted"), own.target_id, *NAME_COLUMNS, own.app)
    latest = (func.max(own[name]) for name in ("time", "stored_at", "conversation", "trace_id"))
    is_answer = own.outcome.in_([Outcome.OK, Outcome.ABORTED])
    query = select(*group, *latest).select_from(exchanges.join(targets))
    found: dict[str, list[Scored]] = {}
    for row in db.execute(query.where(own[column].in_(ids), is_answer).group_by(*group)):
        scored = Scored(row.target_id, target_of(row), row.app, *row[len(group) :])
        found.setdefault(row.wanted, []).append(scored)
    return found


def forget_app(db: Connection, host: str, model: str, app: str, time: float) -> None:
    """Let one app's baselines form anew, on every account."""
    for target, own in states.of_all(db, STANDINGS, Standings).items():
        if target.is_among(host, model):
            for detector in [key for key, each in own.by_detector.items() if each.app == app]:
                del own.by_detector[detector]
                states.save(db, target, detector, {})
            own.accepted_at[app] = time
            states.save(db, target, STANDINGS, own)


def standings(db: Connection) -> dict[Target, list[ScoreStanding]]:
    return {
        target: [own.by_detector[key] for key in sorted(own.by_detector)]
        for target, own in states.of_all(db, STANDINGS, Standings).items()
    }
