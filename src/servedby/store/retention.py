"""Keeps the database bounded. Baselines in use, and whatever is still open, are never dropped."""

from sqlalchemy import Connection, Select, func, select, tuple_

from servedby.config.schema import Retention
from servedby.core.times import utc_day
from servedby.core.words import ProbeOutcome
from servedby.store import captures
from servedby.store.actions import State
from servedby.store.exchanges import newest_id
from servedby.store.schema import (
    actions,
    baselines,
    events,
    exchanges,
    findings,
    incidents,
    orders,
    probe_rounds,
    scores,
    sightings,
    spend,
    states,
    targets,
)

_BATCH = 5000
_LOST_AFTER_S = 600


def drop_some_exchanges(db: Connection, settings: Retention, now: float) -> bool:
    """A batch, so that other writers need not wait long. Return whether there may be more."""
    newest = newest_id(db)
    oldest = select(exchanges.c.id).order_by(exchanges.c.id).limit(_BATCH)
    # By when they were stored, so that an old recording is not dropped as soon as it is imported.
    is_old = exchanges.c.stored_at < now - settings.exchanges_s
    is_surplus = exchanges.c.id <= newest - settings.max_exchanges
    is_due = exchanges.c.id.in_(oldest) & (is_old | is_surplus)
    due_uids = select(exchanges.c.uid).where(is_due)
    db.execute(sightings.delete().where(sightings.c.exchange_uid.in_(due_uids)))
    dropped = db.execute(exchanges.delete().where(is_due))
    return dropped.rowcount == _BATCH


def drop_some_scores(db: Connection, settings: Retention, now: float) -> bool:
    """They are kept as long as exchanges, and as many. Return whether there may be more."""
    newest = db.scalar(select(func.max(scores.c.id))) or 0
    oldest = select(scores.c.id).order_by(scores.c.id).limit(_BATCH)
    is_old = scores.c.received_at < now - settings.exchanges_s
    is_surplus = scores.c.id <= newest - settings.max_exchanges
    dropped = db.execute(scores.delete().where(scores.c.id.in_(oldest), is_old | is_surplus))
    return dropped.rowcount == _BATCH


def drop_history(db: Connection, settings: Retention, now: float) -> None:
    before = now - settings.history_s
    captures.prune(db, now)
    is_over = actions.c.state.not_in([State.ACTIVE, State.PENDING, State.RESUMED])
    db.execute(
        actions.delete().where(
            is_over, actions.c.incident_id.is_(None), actions.c.updated_at < before
        )
    )
    is_lost = (actions.c.state == State.RUNNING) & (actions.c.updated_at < now - _LOST_AFTER_S)
    lost = {"state": State.FAILED, "detail": "servedby stopped while it ran"}
    db.execute(actions.update().where(is_lost).values(lost))
    db.execute(events.delete().where(events.c.time < before))
    old = select(incidents.c.id).where(incidents.c.resolved_at < before)
    db.execute(
        actions.delete().where(actions.c.incident_id.in_(old), actions.c.updated_at < before)
    )
    db.execute(findings.delete().where(findings.c.incident_id.in_(old)))
    db.execute(incidents.delete().where(incidents.c.id.in_(old)))
    # The rounds that formed a baseline hold the answers that later ones are likened to.
    is_judged = probe_rounds.c.outcome != ProbeOutcome.LEARNING
    db.execute(probe_rounds.delete().where(is_judged, probe_rounds.c.time < before))
    db.execute(baselines.delete().where(baselines.c.retired_at < before))
    db.execute(spend.delete().where(~spend.c.enrolling, spend.c.day < utc_day(max(before, 0))))
    _drop_idle_targets(db, now - settings.exchanges_s)


def _drop_idle_targets(db: Connection, before: float) -> None:
    users = (exchanges, incidents, probe_rounds, spend, orders, actions, events)
    is_unused = (targets.c.id.not_in(select(table.c.target_id).distinct()) for table in users)
    is_idle = [targets.c.last_seen_at < before, *is_unused]
    names: Select[str, str, str] = select(targets.c.host, targets.c.model, targets.c.account)
    owner = tuple_(states.c.host, states.c.model, states.c.account)
    db.execute(states.delete().where(owner.in_(names.where(*is_idle))))
    db.execute(targets.delete().where(*is_idle))
