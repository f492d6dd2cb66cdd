"""Lets write transactions on PostgreSQL run side by side, each within the scopes that it holds.

A transaction names its scopes when it begins, and may take more as it meets them. It waits only
for a scope that sorts after all that it holds, so no two can wait for each other. If any other is
taken, it has to begin again. In a transaction that excludes all others, nothing here has an effect.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum, auto
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, text

from servedby.core.exchange import EVERY, Target

# By default PostgreSQL has room for 6,400 locks among all its connections.
_MAX_SCOPES = 500
MAX_FIRST_SCOPES = 150
"""A transaction that begins with more excludes all others. Each model may bring two more scopes."""

_WAIT = text("SELECT pg_advisory_xact_lock(key) FROM unnest(CAST(:keys AS bigint[])) AS key")
_TRY = text("SELECT pg_try_advisory_xact_lock(CAST(:key AS bigint))")


class Rank(IntEnum):
    """In the order in which a batch of exchanges comes to need them."""

    SCORES = auto()
    """The table of the user's own. Whoever judges them goes on to their models."""
    MODEL = auto()
    """All accounts of a model at a host: their targets, exchanges, states and incidents."""
    SIGHTINGS = auto()
    """Who has seen the calls of a model. A span may lack its host and its vendor's prefix."""
    NEW_TARGETS = auto()
    WIDE_STATES = auto()
    """Those of all an account's models at a host."""
    POOLED_STATES = auto()
    """Those of one model at all hosts."""
    GAPS = auto()
    """Of a host, with its `blind` incident."""
    CAPTURES = auto()
    OLD_EXCHANGES = auto()
    LEASES = auto()
    SPEND = auto()


class Scope(NamedTuple):
    rank: Rank
    host: str = ""
    model: str = ""

    @property
    def key(self) -> int:
        name = f"{self.rank.name} {self.host} {self.model}".encode(errors="replace")
        return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


SCORES = Scope(Rank.SCORES)
NEW_TARGETS = Scope(Rank.NEW_TARGETS)
CAPTURES = Scope(Rank.CAPTURES)
OLD_EXCHANGES = Scope(Rank.OLD_EXCHANGES)
LEASES = Scope(Rank.LEASES)
SPEND = Scope(Rank.SPEND)


class BeginAgainError(Exception):
    """The transaction cannot have a scope now, and should begin with these."""

    def __init__(self, scopes: set[Scope]) -> None:
        self.scopes = scopes


@dataclass(slots=True)
class _Holdings:
    held: set[Scope]
    used: set[Scope] = field(default_factory=set)


def of_model(host: str, model: str) -> Scope:
    if host == EVERY:
        return Scope(Rank.POOLED_STATES, host, model)
    return Scope(Rank.WIDE_STATES if model == EVERY else Rank.MODEL, host, model)


def of_sightings(model: str) -> Scope:
    return Scope(Rank.SIGHTINGS, model=model.rpartition("/")[2])


def of_gaps(host: str) -> Scope:
    return Scope(Rank.GAPS, host)


def of_target(target: Target) -> Scope:
    return of_gaps(target.host) if target.account == EVERY else of_model(target.host, target.model)


@contextmanager
def holding(db: Connection, scopes: Collection[Scope]) -> Iterator[None]:
    """For the whole of a transaction that does not exclude all others."""
    if scopes:
        db.execute(_WAIT, {"keys": [each.key for each in sorted(scopes)]})
    info = db.info  # It outlives the transaction, and cannot be reached once a connection is lost.
    info[__name__] = _Holdings(set(scopes))
    try:
        yield
    finally:
        info.pop(__name__, None)


def held(db: Connection) -> set[Scope] | None:
    """None if the transaction excludes all others."""
    return own.held if (own := _holdings(db)) else None


def used(db: Connection) -> set[Scope]:
    """Those that `hold` was asked for."""
    return own.used if (own := _holdings(db)) else set()


def hold(db: Connection, scope: Scope) -> None:
    """Until the transaction ends. Call it before reading what a write will depend on."""
    if not (own := _holdings(db)):
        return
    own.used.add(scope)
    if scope in own.held:
        return
    if len(own.held) >= _MAX_SCOPES:
        raise BeginAgainError(own.held | {scope})
    if all(each < scope for each in own.held):
        db.execute(_WAIT, {"keys": [scope.key]})
    elif not db.scalar(_TRY, {"key": scope.key}):
        raise BeginAgainError(own.held | {scope})
    own.held.add(scope)


def _holdings(db: Connection) -> _Holdings | None:
    own: _Holdings | None = db.info.get(__name__)
    return own
