"""The apps that an incident has hit, and a few of their traces."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from servedby.core.traces import TraceRef
from servedby.store.schema import exchanges, incidents


def put(db: Connection, incident_id: int, apps: Sequence[str], traces: Sequence[TraceRef]) -> None:
    own = incidents.update().where(incidents.c.id == incident_id)
    db.execute(own.values(apps=list(apps), traces=list(traces)))


def apps_since(db: Connection, target_id: int, time: float) -> list[str]:
    is_wanted = (exchanges.c.target_id == target_id) & (exchanges.c.time >= time)
    return list(filter(None, db.scalars(select(exchanges.c.app).where(is_wanted).distinct())))
