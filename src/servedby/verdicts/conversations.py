"""A conversation's verdict: what the judge makes of the evidence that concerns it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from servedby.core.exchange import Exchange, Target
from servedby.core.findings import Incident, Onset
from servedby.core.rounds import FORK, Round
from servedby.core.times import DAY_S
from servedby.core.words import Evidence, Kind, ProbeOutcome, Verdict
from servedby.store import Connection, acceptances, actions, exchanges, incidents, rounds, targets
from servedby.store.actions import ActionRecord
from servedby.verdicts.judge import WORST_FIRST, judge
from servedby.verdicts.status import Status, statuses

LATEST_EXCHANGES = 30
_FORKS_RECALLED = 15
_NOTICED_WITHIN_S = 2 * DAY_S
_UNACCUSED = (Verdict.MATCH, Verdict.LEARNING)


@dataclass(frozen=True, slots=True)
class Strand:
    """A conversation's exchanges with one target. Side requests often go to another."""

    status: Status
    exchanges: Sequence[Exchange]
    verdict: Verdict | Literal["halted"]
    evidence: Evidence
    steering: Sequence[ActionRecord]
    changes: Sequence[Incident] = ()
    """What the client changed in the conversation, on whichever target. Oldest first."""

    @property
    def awaits_owning_up(self) -> bool:
        """The client changed something here, and the user has not said that it was them."""
        strays = (each for each in self.status.findings if each.kind is Kind.REQUEST_CHANGED)
        has_strayed = any(each.onset.time <= self.exchanges[-1].time for each in strays)
        return has_strayed or not all(each.is_acknowledged for each in self.changes)


def judged_conversations(db: Connection, names: Sequence[str], now: float) -> list[Strand]:
    """The main strand of each that is known."""
    steering = actions.in_state(db, actions.State.ACTIVE)
    by_name = {name: _latest_by_target(db, name, steering) for name in names}
    records = (targets.get(db, each) for each in {t for own in by_name.values() for t in own})
    known = statuses(db, now, [each.id for each in records if each])
    status_of = {each.record.target: each for each in known}
    changes = incidents.client_changes(db, names)

    def strand(name: str, status: Status, own: Sequence[Exchange]) -> Strand:
        has_forks = any(each.probe == FORK for each in status.last_rounds)
        forks = rounds.forks(db, status.record.id, name, _FORKS_RECALLED) if has_forks else []
        judged = [each for each in forks if each.outcome is not ProbeOutcome.INVALID]
        is_current = judged and judged[-1].time > acceptances.get(db, own[0].target).at
        fork = judged[-1] if is_current else None
        return replace(_judge_strand(status, own, fork), changes=changes[name])

    return [
        _main_strand(strand(name, status_of[target], own) for target, own in by_target.items())
        for name, by_target in by_name.items()
        if by_target
    ]


def is_long_after(onset: Onset, last: Exchange) -> bool:
    """Trouble is noticed late, but not so late that it could have touched this conversation."""
    return onset.time > last.time + _NOTICED_WITHIN_S


def _latest_by_target(
    db: Connection, name: str, steering: Sequence[ActionRecord]
) -> dict[Target, list[Exchange]]:
    grouped: dict[Target, list[Exchange]] = {}
    for each in exchanges.of_conversation(db, name, LATEST_EXCHANGES):
        grouped.setdefault(each.target, []).append(each)
    # No number of side requests may push a halted strand out of sight.
    for target in {each.target for each in steering if each.conversation == name}:
        if own := exchanges.of_conversation(
            db, name, LATEST_EXCHANGES, outcome="ok", **asdict(target)
        ):
            grouped[target] = own
    return grouped


def _judge_strand(status: Status, own: Sequence[Exchange], fork: Round | None) -> Strand:
    """`own` are its latest, oldest first, and `fork` is its last one with a result."""
    name = own[-1].conversation
    steering = [each for each in status.steering if each.conversation in (None, name)]
    is_halted = any(each.kind == "halt" for each in steering)
    named = [each for each in own if each.served_model]

    # While the incident is open, a later answer with the right name clears nobody.
    began = [each.onset.time for each in status.findings if each.kind is Kind.MODEL_MISMATCH]
    telling = [each for each in named if began and each.time >= min(began)] + named[-1:]
    if misnamed := [each.identity for each in telling if each.identity.is_mismatch]:
        return Strand(
            status,
            own,
            min(map(Verdict, misnamed), key=WORST_FIRST.index),
            Evidence.NAMES,
            steering,
        )

    findings = [
        each
        for each in status.findings
        if each.concerns(name)
        if each.is_confined or not is_long_after(each.onset, own[-1])
        # Other conversations' misnamed answers say nothing against this one.
        if each.kind is not Kind.MODEL_MISMATCH or not (named or is_halted)
    ]
    rounds = [each for each in status.current_rounds if each.conversation is None]
    identity = named[-1].identity if named else None
    ruling = judge(findings, [*rounds, *filter(None, [fork])], identity)
    is_innocent = is_halted and ruling.verdict in _UNACCUSED
    verdict: Verdict | Literal["halted"] = "halted" if is_innocent else ruling.verdict
    return Strand(status, own, verdict, ruling.evidence, steering)


def _main_strand(strands: Iterable[Strand]) -> Strand:
    """One in trouble; or else that with the most context, which no side request has.

    A model that the client has switched from does not count, however much context it had.
    """

    def weight(strand: Strand) -> tuple[bool, int, bool, int, float]:
        is_accused = strand.verdict in WORST_FIRST and strand.verdict not in _UNACCUSED
        gravity = -WORST_FIRST.index(Verdict(strand.verdict)) if is_accused else -len(WORST_FIRST)
        context = max(each.usage.input_tokens or 0 for each in strand.exchanges)
        last_at = strand.exchanges[-1].time
        is_in_use = all(each.onset.time <= last_at for each in strand.changes)
        return bool(strand.steering), gravity, is_in_use, context, last_at

    return max(strands, key=weight)
