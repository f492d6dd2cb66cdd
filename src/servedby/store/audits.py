"""What audits have found of each target. They open no incident, and still count in its verdict."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from servedby.core.exchange import Target
from servedby.core.findings import Finding
from servedby.core.phrases import Phrase, phrase
from servedby.core.rounds import Round
from servedby.core.words import ProbeOutcome
from servedby.store import states

STATE = "audit"


@dataclass(slots=True)
class AuditRecord:
    time: float = 0.0
    verdict: ProbeOutcome = ProbeOutcome.INVALID
    findings: list[Finding] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    not_checked: dict[str, Phrase] = field(default_factory=dict)
    """For each probe that gave no comparison, the reason."""

    @property
    def meaning(self) -> Phrase:
        return phrase("audit.meaning", verdict=self.verdict)

    @property
    def gaps(self) -> Phrase:
        return phrase("audit.not_checked", reasons=self.not_checked)


def put(db: Connection, target: Target, audit: AuditRecord, cleared: Collection[str]) -> None:
    """An earlier finding stands until an audit has looked again: its detector is then `cleared`."""
    superseded = {*cleared, *(each.detector for each in audit.findings)}
    earlier = states.load(db, target, STATE, AuditRecord).findings
    findings = [*audit.findings, *(each for each in earlier if each.detector not in superseded)]
    rounds = [replace(each, transcript=(), figures={}) for each in audit.rounds]
    states.save(db, target, STATE, replace(audit, findings=findings, rounds=rounds))


def of_all(db: Connection) -> dict[Target, AuditRecord]:
    return states.of_all(db, STATE, AuditRecord)
