"""Gathers what is known against one target, for a report."""

from dataclasses import dataclass

from servedby.core.findings import Incident
from servedby.core.rounds import Round
from servedby.core.words import Kind
from servedby.dialects.credentials import NO_ACCOUNT
from servedby.reports.examples import Example, examples_of
from servedby.reports.overcharge import Estimator, Overcharge
from servedby.store import Connection, incidents, rounds, summaries
from servedby.store.incidents import FindingRecord
from servedby.store.summaries import Served
from servedby.upstream.prices import Prices
from servedby.verdicts.status import Status

_ROUNDS_SHOWN = 10
_IDS_AT_EACH_END = 5
_MAX_INCIDENTS = 20
_ROUNDS_SEARCHED = 200


@dataclass(frozen=True, slots=True)
class IncidentCase:
    incident: Incident
    findings: list[FindingRecord]
    request_ids: list[tuple[float, str, str | None]]
    began_before_the_period: bool
    examples: list[Example]


@dataclass(frozen=True, slots=True)
class Case:
    status: Status
    served: list[Served]
    episodes: list[IncidentCase]
    earlier_incidents: int
    """How many were left out."""
    overcharges: list[Overcharge]
    canary_trends: list[list[Round]]

    @property
    def private_names(self) -> set[str]:
        """Of its account and its conversations."""
        findings = (record.finding for each in self.episodes for record in each.findings)
        conversations = {each.conversation for each in (*findings, *self.status.findings)}
        names = {self.status.record.target.account, *conversations}
        return {name for name in names if name and name != NO_ACCOUNT}


def gather(db: Connection, status: Status, prices: Prices, since: float, now: float) -> Case:
    target_id = status.record.id
    listed = [i for i in incidents.of_target(db, target_id) if (i.resolved_at or now) >= since]
    findings = {each.id: incidents.findings_of(db, each.id) for each in listed}

    def episode(incident: Incident) -> IncidentCase:
        ids = summaries.request_ids(
            db,
            target_id,
            max(min(incident.onset.time, incident.opened_at), since),
            incident.resolved_at or now,
            only_mismatched=incident.kind is Kind.MODEL_MISMATCH,
            each_end=_IDS_AT_EACH_END,
        )
        own = findings[incident.id]
        examples = _examples(db, target_id, incident, own, now)
        return IncidentCase(incident, own, ids, incident.opened_at < since, examples)

    def served(start: float, end: float | None) -> list[Served]:
        return summaries.served(db, target_id, max(start, since), end or now)

    everything = served(since, None)
    all_findings = [each for own in findings.values() for each in own]
    estimator = Estimator(status.record.target, prices, since, served)
    return Case(
        status,
        everything,
        [episode(each) for each in listed[-_MAX_INCIDENTS:]],
        max(len(listed) - _MAX_INCIDENTS, 0),
        estimator.overcharges(everything, all_findings),
        [
            trend
            for probe in ("canary", "tasks")
            for trend in rounds.trends(db, target_id, probe, _ROUNDS_SHOWN)
        ],
    )


def _examples(
    db: Connection, target_id: int, incident: Incident, findings: list[FindingRecord], now: float
) -> list[Example]:
    """From the latest round of each probe that had a part in the incident."""
    start, probes = incident.onset.time, {each.finding.source for each in findings}
    during = rounds.during(db, target_id, start, incident.resolved_at or now, _ROUNDS_SEARCHED)
    latest = {each.probe: each for each in during if each.outcome.is_fault and each.probe in probes}
    return [
        example
        for changed in latest.values()
        for example in examples_of(changed, rounds.latest_before(db, changed, start, _ROUNDS_SHOWN))
    ]
