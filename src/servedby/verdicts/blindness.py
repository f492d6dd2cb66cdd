"""The `blind` incident: a host's traffic has passed unanalysed, by a fault of ours."""

from servedby.core.capture import Gap
from servedby.core.exchange import EVERY, Target
from servedby.core.findings import Finding, Onset, Recovery
from servedby.core.phrases import phrase
from servedby.core.words import Cause, GapReason, Kind
from servedby.store import Connection, gaps, incidents, locks, targets
from servedby.store.incidents import FindingRecord
from servedby.verdicts.ledger import News, record

CALM_S = 60.0
_OUR_FAULTS = (
    GapReason.QUEUE_FULL,
    GapReason.ANALYSIS_FAILED,
    GapReason.PROXY_DIED,
    GapReason.TOO_MANY_TARGETS,
    GapReason.NO_ROOM,
    GapReason.OUT_OF_RESOURCES,
)


def note_gap(db: Connection, gap: Gap, *, is_live: bool) -> list[News]:
    gaps.add(db, gap)
    if gap.reason not in _OUR_FAULTS:
        return []
    finding = Finding(
        detector=Kind.BLIND,
        kind=Kind.BLIND,
        what=phrase("blind", reason=gap.reason, why=gap.explanation),
        onset=Onset(gap.time),
        cause=Cause.UNKNOWN,
    )
    target_id = targets.ensure(db, Target(gap.host, EVERY, EVERY), gap.time)
    return record(db, target_id, finding, gap.time, is_live=is_live)


def note_calm(db: Connection, now: float) -> list[News]:
    news = []
    for each in _calm(db, now):
        locks.hold(db, locks.of_target(incidents.one(db, each.incident_id).target))
        # Another replica may have met a gap, or ended the incident, before we held its scope.
        if _calm(db, now, each.target_id):
            news += record(db, each.target_id, Recovery(Kind.BLIND), now)
    return news


def _calm(db: Connection, now: float, target_id: int | None = None) -> list[FindingRecord]:
    standing = incidents.standing(db, target_id, kind=Kind.BLIND)
    return [each for each in standing if abs(now - each.last_at) > CALM_S]
