"""Keeps halts and reroutes in step with the incidents that call for them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from servedby.actions.triggers import covers
from servedby.config.actions import Action
from servedby.core.findings import Finding, Incident
from servedby.core.lacks import SPANS
from servedby.core.steering import Directive
from servedby.store import Connection, actions, incidents
from servedby.store.actions import ActionRecord, State
from servedby.verdicts import halts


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
    causes = list(_causes(db, rules)) if rules else []
    wanted = {
        each.key: each
        for cause, findings in causes
        for scope in halts.scopes_to_begin(cause.action, findings)
        for each in [replace(cause, conversation=scope)]
    }
    known = {each.key: each for each in actions.steering_of(db, [c.incident.id for c, _ in causes])}

    def goes_on(record: ActionRecord) -> bool:
        return any(
            replace(cause, conversation=record.conversation).key == record.key
            and halts.goes_on(cause.action, findings, record.conversation)
            for cause, findings in causes
            if cause.incident.id == record.incident_id
        )

    return Changes(
        [each for key, each in wanted.items() if key not in known],
        [each for key, each in known.items() if key in wanted and each.state is State.ENDED],
        [each for each in actions.in_state(db, State.ACTIVE) if not goes_on(each)],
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


def _causes(db: Connection, rules: Sequence[Action]) -> Iterator[tuple[_Wanted, list[Finding]]]:
    """Each rule with each live incident that it is meant for, and its standing findings."""
    standing = defaultdict(list)
    for record in incidents.standing(db, only_live=True):
        standing[record.incident_id].append(record)
    for incident in incidents.listed(db, only_open=True):
        own = standing[incident.id]
        # Calls that we know only from spans do not pass through us.
        for rule in rules if own and incident.target.account != SPANS else ():
            if covers(rule, incident.target) and incident.severity.rank >= rule.min_severity.rank:
                yield _Wanted(rule, incident, own[0].target_id, None), [r.finding for r in own]
