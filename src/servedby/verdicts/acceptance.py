"""The user accepts a change: what is there now becomes the normal."""

from dataclasses import replace

from servedby.core.exchange import Target
from servedby.core.findings import Recovery
from servedby.store import Connection, baselines, drift, incidents, states, targets
from servedby.verdicts.ledger import News, record

_MIN_ROUNDS_TO_PIN = 2


def pin(db: Connection, host: str, model: str, time: float) -> list[str]:
    """End the forming of the model's baselines, and return their probes."""
    forming = {
        key: baseline
        for key, baseline in baselines.listed(db).items()
        if (key.host, key.model, baseline.pinned_at) == (host, model, None)
        if baseline.rounds >= _MIN_ROUNDS_TO_PIN
    }
    for key, baseline in forming.items():
        baselines.put(db, key, replace(baseline, pinned_at=time))
    return [key.probe for key in forming]


def accept(db: Connection, host: str, model: str, time: float) -> list[News]:
    """Resolve the model's incidents on every account, and let its baselines form anew."""
    baselines.forget(db, host, model)
    states.forget(db, host, model)
    drift.forget(db, Target(host, model, ""))
    target_ids = {
        each.id
        for each in targets.listed(db)
        if (each.target.host, each.target.model) == (host, model)
    }
    news = [
        record(db, each.target_id, Recovery(each.finding.detector), time)
        for each in incidents.standing(db)
        if each.target_id in target_ids
    ]
    return [each for each in news if each]


def acknowledge(db: Connection, incident_id: int, time: float) -> None:
    """It was the user's own doing. The baselines stay as they are."""
    incidents.acknowledge(db, incident_id, time)
    for each in incidents.standing(db):
        if each.incident_id == incident_id:
            record(db, each.target_id, Recovery(each.finding.detector), time)
