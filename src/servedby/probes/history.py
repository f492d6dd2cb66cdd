"""Files a round: it joins the baseline while that is forming, and is judged against it after."""

from collections import Counter
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from servedby.core.findings import Recovery, Signal
from servedby.core.words import ProbeOutcome
from servedby.probes.asking import Asked
from servedby.probes.battery import Battery
from servedby.probes.judging import judge
from servedby.stats.alarms import Pace
from servedby.stats.splits import WINDOWS, Answers
from servedby.store import Connection, baselines, rounds, states
from servedby.store.baselines import Baseline, BaselineKey
from servedby.store.rounds import Round
from servedby.upstream.routes import Route


@dataclass(slots=True)
class _Standing:
    version: str = ""
    outcome: ProbeOutcome = ProbeOutcome.MATCH
    rounds: int = 0
    """Judged rounds since the outcome last changed."""
    pace: Pace = field(default_factory=Pace)


@dataclass(frozen=True, slots=True)
class Filed:
    round: Round
    signals: list[Signal]
    rounds_unchanged: int = 0


def file_round(
    db: Connection, route: Route, target_id: int, battery: Battery, asked: Asked, time: float
) -> Filed:
    target = route.target
    key = BaselineKey(
        target.host, target.model, battery.name, battery.version(urlsplit(route.url).path)
    )
    round_ = Round(
        target_id=target_id,
        probe=battery.name,
        version=key.version,
        time=time,
        outcome=ProbeOutcome.INVALID,
        transcript=tuple(asked.turns),
        problem=asked.problem,
    )
    if len(asked.turns) * 2 < len(battery.cells):
        rounds.add(db, round_)
        return Filed(round_, [])

    signals: list[Signal] = []
    state_name = f"standing:{battery.name}"
    standing = states.load(db, target, state_name, _Standing)
    if standing.version != key.version:
        # What other questions found can be neither confirmed nor cleared by these.
        standing, signals = _Standing(key.version), [Recovery(battery.name)]

    round_ = replace(round_, outcome=ProbeOutcome.LEARNING, score=battery.score(round_.answers))
    baseline = baselines.get(db, key)
    if baseline.pinned_at is None:
        baselines.put(db, key, _extended(baseline, round_.answers, battery, time))
    else:
        earlier = rounds.latest_judged(
            db, target_id, battery.name, min(standing.rounds, WINDOWS[-1])
        )
        threshold = standing.pace.log_threshold(battery.name, time)
        window = [each.answers for each in (*earlier, round_)]
        judgement = judge(battery, baseline.counts, window, standing.outcome, threshold)
        round_ = replace(round_, outcome=judgement.outcome, change_score=judgement.change_score)
        standing.rounds = standing.rounds + 1 if judgement.outcome is standing.outcome else 0
        standing.outcome = judgement.outcome
        signals += [judgement.signal] if judgement.signal else []
    rounds.add(db, round_)
    states.save(db, target, state_name, standing)
    return Filed(round_, signals, standing.rounds)


def _extended(baseline: Baseline, answers: Answers, battery: Battery, time: float) -> Baseline:
    counts = dict(baseline.counts)
    for cell, category in answers.items():
        counts[cell] = dict(Counter(counts.get(cell)) + Counter([category]))
    is_full = baseline.rounds + 1 >= battery.baseline_rounds
    return Baseline(counts, baseline.rounds + 1, pinned_at=time if is_full else None)
