"""Counts of traffic that went unobserved."""

from sqlalchemy import Connection, select

from servedby.core.capture import Gap
from servedby.core.words import GapReason
from servedby.store import locks
from servedby.store.schema import gaps
from servedby.store.upserts import upsert


def add(db: Connection, gap: Gap) -> None:
    locks.hold(db, locks.of_gaps(gap.host))
    key = {"reason": gap.reason, "host": gap.host}
    upsert(db, gaps, key, put={"last_at": gap.time}, add={"count": gap.count})


def listed(db: Connection, since: float) -> list[Gap]:
    """Totals of the gaps that last occurred after `since`."""
    rows = db.execute(select(gaps).where(gaps.c.last_at >= since).order_by(*gaps.primary_key))
    return [
        Gap(GapReason(row.reason), row.host, row._mapping["count"], row.last_at) for row in rows
    ]
