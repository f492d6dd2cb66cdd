"""Probe baselines: how often each answer came, shared by the accounts of a host and model."""

import secrets
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, select

from servedby.store.schema import baselines, probe_rounds, targets
from servedby.store.upserts import matching, upsert

_IN_USE = baselines.c.retired_at.is_(None)


@dataclass(frozen=True, slots=True)
class BaselineKey:
    host: str
    model: str
    probe: str
    version: str
    """Changes with the questions and the way they are sent."""


@dataclass(frozen=True, slots=True)
class Baseline:
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    rounds: int = 0
    pinned_at: float | None = None


def get(db: Connection, key: BaselineKey) -> Baseline:
    row = db.execute(select(baselines).where(matching(baselines, asdict(key)))).first()
    return Baseline(row.counts, row.rounds, row.pinned_at) if row else Baseline()


def put(db: Connection, key: BaselineKey, baseline: Baseline) -> None:
    upsert(db, baselines, asdict(key), put=asdict(baseline))


def listed(db: Connection) -> dict[BaselineKey, Baseline]:
    return {
        BaselineKey(row.host, row.model, row.probe, row.version): Baseline(
            row.counts, row.rounds, row.pinned_at
        )
        for row in db.execute(select(baselines).where(_IN_USE).order_by(*baselines.primary_key))
    }


def pinned_versions(db: Connection) -> set[tuple[str, str, str]]:
    """Each with its host and model."""
    query = select(baselines.c.host, baselines.c.model, baselines.c.version)
    rows = db.execute(query.where(_IN_USE, baselines.c.pinned_at.is_not(None)))
    return {(host, model, version) for host, model, version in rows}


def retire(db: Connection, host: str, model: str, time: float) -> None:
    """They move to a version of their own with their rounds, which can then still be explained."""
    of_model = {"host": host, "model": model}
    accounts = select(targets.c.id).where(matching(targets, of_model))
    for key in listed(db):
        if (key.host, key.model) == (host, model):
            version = f"{key.version}-{secrets.token_hex(3)}"
            own = matching(probe_rounds, {"probe": key.probe, "version": key.version})
            own &= probe_rounds.c.target_id.in_(accounts)
            db.execute(probe_rounds.update().where(own).values(version=version))
            retired = {"version": version, "retired_at": time}
            db.execute(baselines.update().where(matching(baselines, asdict(key))).values(retired))
