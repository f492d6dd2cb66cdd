"""Files a round: it joins the baseline while that is forming, and is judged against it after."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from servedby.core.exchange import Target
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.words import Evidence, ProbeOutcome
from servedby.probes.asking import Asked
from servedby.probes.judging import is_alarming, judge
from servedby.probes.kinds.base import Assessment, Battery
from servedby.stats.alarms import SHARES, Pace
from servedby.stats.splits import Answers
from servedby.store import Connection, baselines, rounds, states
from servedby.store.baselines import Baseline, BaselineKey
from servedby.store.rounds import Round

_LOG_E_TO_STOP_ENROLLING = math.log(1000)


@dataclass(frozen=True, slots=True)
class Subject:
    """Whose round it is."""

    target: Target
    target_id: int
    sent_via: str
    trusted: Target | None = None
    """An endpoint that is known to serve the same model."""

    def key(self, battery: Battery, target: Target | None = None) -> BaselineKey:
        target = target or self.target
        return BaselineKey(target.host, target.model, battery.name, battery.version(self.sent_via))


@dataclass(frozen=True, slots=True)
class Filed:
    round: Round
    signals: list[Signal] = field(default_factory=list)
    rounds_unchanged: int = 0
    assessment: Assessment | None = None
    """None if the round was not held against a baseline."""
    log_threshold: float = 0.0


@dataclass(slots=True)
class _Standing:
    basis: str = ""
    outcome: ProbeOutcome = ProbeOutcome.MATCH
    rounds: int = 0
    """Judged rounds since the outcome last changed."""


def new_round(subject: Subject, battery: Battery, asked: Asked, time: float) -> Round:
    return Round(
        target_id=subject.target_id,
        probe=battery.name,
        version=battery.version(subject.sent_via),
        time=time,
        outcome=ProbeOutcome.LEARNING if asked.is_valid else ProbeOutcome.INVALID,
        transcript=tuple(asked.turns),
        problem=asked.problem,
        score=battery.score(asked.answers) if asked.is_valid else None,
    )


def comparator(db: Connection, subject: Subject, battery: Battery) -> tuple[Baseline, Evidence]:
    """The trusted endpoint's baseline once that is pinned, and until then the target's own."""
    if subject.trusted and battery.baseline_rounds:
        trusted = baselines.get(db, subject.key(battery, subject.trusted))
        if trusted.pinned_at is not None:
            return trusted, Evidence.REFERENCE
    return baselines.get(db, subject.key(battery)), Evidence.PROBES


def judge_round(db: Connection, subject: Subject, battery: Battery, round_: Round) -> Filed:
    """Updates the baseline and the standing. Storing the round is left to the caller."""
    if round_.outcome is ProbeOutcome.INVALID:
        return Filed(round_)
    baseline, evidence = comparator(db, subject, battery)
    state_name = f"standing:{battery.detector}"
    standing = states.load(db, subject.target, state_name, _Standing)
    signals: list[Signal] = []
    if standing.basis != (basis := f"{round_.version} {evidence}"):
        # What another comparison found can be neither confirmed nor cleared by this one.
        standing, signals = _Standing(basis), [Recovery(battery.detector)]

    if baseline.pinned_at is None and battery.baseline_rounds:
        baseline, has_joined = enrol(baseline, round_.answers, battery, round_.time)
        baselines.put(db, subject.key(battery), baseline)
        if has_joined:
            states.save(db, subject.target, state_name, standing)
            detail = f"Round {baseline.rounds} of {battery.baseline_rounds} for the baseline"
            return Filed(replace(round_, detail=detail), signals)

    count = min(standing.rounds, battery.windows[-1] - 1)
    earlier = rounds.latest_judged(db, round_, count)
    threshold = _log_threshold(db, subject.target, battery, round_.time)
    window = [each.answers for each in (*earlier, round_)]
    judgement = judge(battery, baseline.counts, window, standing.outcome, threshold)
    standing.rounds = standing.rounds + 1 if judgement.outcome is standing.outcome else 0
    standing.outcome = judgement.outcome
    states.save(db, subject.target, state_name, standing)

    signal = judgement.signal
    if isinstance(signal, Finding) and subject.trusted and evidence is Evidence.REFERENCE:
        summary = f"Compared with {subject.trusted.host}: {signal.summary}"
        signal = replace(
            signal, summary=summary, evidence={**signal.evidence, "rests_on": evidence}
        )
    round_ = replace(
        round_,
        outcome=judgement.outcome,
        detail=judgement.detail,
        change_score=judgement.change_score,
        # Only a probe that identifies the model can verify it.
        evidence=evidence if battery.identifies else None,
    )
    signals += filter(None, [signal])
    return Filed(round_, signals, standing.rounds, judgement.assessment, threshold)


def _log_threshold(db: Connection, target: Target, battery: Battery, time: float) -> float:
    if battery.name not in SHARES:
        return 1.0
    pace = states.load(db, target, f"pace:{battery.name}", Pace)
    threshold = pace.log_threshold(battery.name, time)
    states.save(db, target, f"pace:{battery.name}", pace)
    return threshold


def enrol(
    baseline: Baseline, answers: Answers, battery: Battery, time: float
) -> tuple[Baseline, bool]:
    """Add the round, unless it already stands out: then the baseline is pinned as it is."""
    usable_after = battery.usable_after_rounds
    if usable_after is not None and baseline.rounds >= usable_after:
        assessment = battery.assess(baseline.counts, [answers])
        if is_alarming(battery, assessment, _LOG_E_TO_STOP_ENROLLING):
            return replace(baseline, pinned_at=time), False
    counts = dict(baseline.counts)
    for cell, category in answers.items():
        counts[cell] = dict(Counter(counts.get(cell)) + Counter([category]))
    is_full = baseline.rounds + 1 >= battery.baseline_rounds
    return Baseline(counts, baseline.rounds + 1, pinned_at=time if is_full else None), True
