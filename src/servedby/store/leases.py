"""Which process probes each target. A lease that is not renewed passes to another."""

from collections.abc import Collection
from dataclasses import asdict

from sqlalchemy import Connection, select

from servedby.core.exchange import Target
from servedby.store.schema import leases
from servedby.store.targets import target_of

LEASE_S = 10.0


def renew(db: Connection, holder: str, wanted: Collection[Target], now: float) -> set[Target]:
    """Hold those of the wanted targets that are free, and no others."""
    db.execute(leases.delete().where((leases.c.holder == holder) | (leases.c.expires_at < now)))
    held = set(wanted) - probed(db, now)
    if held:
        terms = {"holder": holder, "expires_at": now + LEASE_S}
        db.execute(leases.insert(), [asdict(target) | terms for target in held])
    return held


def probed(db: Connection, now: float) -> set[Target]:
    return set(map(target_of, db.execute(select(leases).where(leases.c.expires_at >= now))))
