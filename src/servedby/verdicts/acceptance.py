"""The user accepts a change: what is there now becomes the normal."""

from servedby.core.findings import Recovery
from servedby.store import Connection, baselines, incidents, states, targets
from servedby.verdicts.ledger import News, record


def accept(db: Connection, host: str, model: str, time: float) -> list[News]:
    """Resolve the model's incidents on every account, and let its baselines form anew."""
    baselines.forget(db, host, model)
    states.forget(db, host, model)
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
