"""A probe's rounds before the judge, as the round runner brings them, but with no store."""

from servedby.core.findings import Finding, Recovery
from servedby.core.rounds import Round
from servedby.core.words import ProbeOutcome
from servedby.probes.history import alarm_of
from servedby.verdicts.rounds import Source, judge_round

UNJUDGED = Round(
    target_id=0, probe="", version="", time=0, outcome=ProbeOutcome.LEARNING, transcript=()
)


def outcomes(kind, baseline, later_rounds, log_threshold):
    standing, window, seen = None, [], []
    for answers in later_rounds:
        window = [*window, answers][-kind.rounds_recalled :]
        latest = kind.compare(baseline, window, log_threshold)
        alarm = standing and alarm_of(kind, baseline, window, standing)
        judged = judge_round(UNJUDGED, latest, Source(kind.name, range(len(window))), alarm)
        signal, before = judged.signal, standing and standing.strength
        if isinstance(signal, Finding | Recovery):
            standing = signal if isinstance(signal, Finding) else None
        window = window if before == (standing and standing.strength) else []
        seen.append(judged.round.outcome)
    return seen
