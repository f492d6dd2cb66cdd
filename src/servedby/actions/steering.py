"""Keeps halts and reroutes in step with the incidents that call for them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from servedby.actions.triggers import is_set_off
from servedby.config.actions import Action
from servedby.core.findings import Finding, Incident
from servedby.core.steering import Directive
from servedby.core.words import Cause, Verdict
from servedby.store import Connection, actions, incidents
from servedby.store.actions import ActionRecord, State


@dataclass(frozen=True, slots=True)
class _Wanted:
    action: Action
    incident: Incident
    target_id: int
    conversation: str | None

    @property
    def key(self) -> str:
        dry = " dry" * self.action.dry_run
        return f"{self.action.do} {self.action.name} {self.incident.id} {self.conversation}{dry}"


@dataclass(frozen=True, slots=True)
class Changes:
    start: list[_Wanted]
    restart: list[ActionRecord]
    end: list[ActionRecord]

    def __bool__(self) -> bool:
        return bool(self.start or self.restart or self.end)


def changes(db: Connection, rules: Sequence[Action]) -> Changes:
    rules = [rule for rule in rules if rule.do in actions.STEERING_KINDS]
    called_for = list(_called_for(db, rules)) if rules else []
    wanted = {each.key: each for each in called_for}
    known = {
        each.key: each for each in actions.steering_of(db, [w.incident.id for w in called_for])
    }
    causes = {
        (each.action.name, each.incident.id) for each in called_for if not each.action.dry_run
    }
    return Changes(
        # An incident names only its latest conversation, which may have no id of its own.
        [each for key, each in wanted.items() if key not in known and each.conversation != ""],
        [each for key, each in known.items() if key in wanted and each.state is State.ENDED],
        [
            each
            for each in actions.in_state(db, State.ACTIVE)
            if each.key not in wanted
            if not (each.conversation and (each.name, each.incident_id) in causes)
        ],
    )


def apply(db: Connection, due: Changes, now: float) -> None:
    for each in due.start:
        actions.add(
            db,
            each.key,
            now,
            target_id=each.target_id,
            incident_id=each.incident.id,
            kind=each.action.do,
            name=each.action.name,
            conversation=each.conversation,
            state=State.DRY_RUN if each.action.dry_run else State.ACTIVE,
            payload={"summary": each.incident.summary},
        )
    for state, records in ((State.ACTIVE, due.restart), (State.ENDED, due.end)):
        for record in records:
            actions.update(db, record.id, now, state=state)


def resume(db: Connection, in_force: Sequence[ActionRecord], now: float) -> None:
    for record in in_force:
        actions.update(db, record.id, now, state=State.RESUMED)


def directives(db: Connection) -> list[Directive]:
    return [
        Directive(a.target, a.conversation, a.name, a.incident_id or 0, a.payload["summary"])
        for a in actions.in_state(db, State.ACTIVE)
    ]


def _called_for(db: Connection, rules: Sequence[Action]) -> Iterator[_Wanted]:
    standing, target_ids = defaultdict(list), {}
    for record in incidents.standing(db, only_live=True):
        standing[record.incident_id].append(record.finding)
        target_ids[record.incident_id] = record.target_id
    for incident in incidents.listed(db, only_open=True):
        findings = standing[incident.id]
        if not findings or _is_upgrade(findings):
            continue
        for rule in rules:
            # By its findings: one that only the withheld traffic could clear must not prolong it.
            causes = [
                each
                for each in findings
                if each.cause is Cause.UPSTREAM
                and is_set_off(rule, replace(incident, kind=each.kind))
            ]
            is_narrow = rule.scope == "conversation" or all(c.detector == "fork" for c in causes)
            names = {
                each.evidence.get("conversation") or "" if is_narrow else None for each in causes
            }
            yield from (_Wanted(rule, incident, target_ids[incident.id], name) for name in names)


def _is_upgrade(findings: list[Finding]) -> bool:
    verdicts = {each.evidence.get("verdict") for each in findings}
    return Verdict.UPGRADED in verdicts and not verdicts & {Verdict.DOWNGRADED, Verdict.REROUTED}
