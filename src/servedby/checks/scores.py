"""Whether the user's own scores have got worse, for each target, app and name.

Its input is no exchange, so `worker/scoring.py` runs it, and it is not among the registered checks.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal
from zlib import crc32

from servedby.core.exchange import Target
from servedby.core.findings import Finding, Onset, Recovery, Signal, Strength
from servedby.core.phrases import phrase
from servedby.core.scores import Score, ScoreStanding
from servedby.core.words import Cause, Kind
from servedby.stats.alarms import Pace
from servedby.stats.ratings import NEEDED, Fall, Ratings
from servedby.store import Connection, acceptances, states
from servedby.store.scores import STANDINGS, Scored, Standings

_PACE = "scores_pace"
_MAX_WATCHES_OF_A_TARGET = 200
_REMEMBERED_GROUPS = 4000


@dataclass(slots=True)
class Watch:
    ratings: Ratings = field(default_factory=Ratings)
    groups: list[int] = field(default_factory=list)
    """Hashes of the latest conversations and traces that have counted."""
    is_lower_better: bool = False

    @property
    def sign(self) -> int:
        return -1 if self.is_lower_better else 1


def check_scores(
    db: Connection,
    target: Target,
    batch: Sequence[tuple[Score, Scored]],
    now: float,
    *,
    lower_is_better: Collection[str] = (),
    suspect_since: float | None = None,
) -> list[Signal]:
    """All of a target's names and apps share its one part of the budget."""
    pace = states.load(db, target, _PACE, Pace)
    standings = states.load(db, target, STANDINGS, Standings)
    series: dict[tuple[str, str | None], list[tuple[float, Scored]]] = {}
    accepted_at = acceptances.get(db, target).at
    for score, scored in sorted(batch, key=lambda pair: pair[1].time):
        # What was answered before the user accepted a change says nothing of the new normal.
        if scored.stored_at > max(accepted_at, standings.accepted_at.get(scored.app or "", 0.0)):
            series.setdefault((score.name, scored.app), []).append((score.value, scored))
    signals: list[Signal] = []
    for (name, app), own in series.items():
        detector, known = f"scores:{name}@{app or ''}", standings.by_detector
        if detector not in known and len(known) >= _MAX_WATCHES_OF_A_TARGET:
            continue
        watch = states.load(db, target, detector, Watch)
        if watch.is_lower_better != (name in lower_is_better):
            watch = Watch(is_lower_better=name in lower_is_better)
            signals.append(Recovery(detector))
        watch.ratings.suspect(suspect_since)
        for turn in _turns(watch, own, pace, now):
            signals.append(
                _finding(detector, name, app, turn, watch) if turn else Recovery(detector)
            )
        known[detector] = _standing(name, app, watch)
        states.save(db, target, detector, watch)
    states.save(db, target, _PACE, pace)
    states.save(db, target, STANDINGS, standings)
    return signals


def rearm(db: Connection, target: Target, detector: str) -> None:
    watch = states.load(db, target, detector, Watch)
    standings = states.load(db, target, STANDINGS, Standings)
    watch.ratings.rearm()
    if old := standings.by_detector.get(detector):
        standings.by_detector[detector] = _standing(old.name, old.app, watch)
    states.save(db, target, detector, watch)
    states.save(db, target, STANDINGS, standings)


def _turns(
    watch: Watch, batch: Sequence[tuple[float, Scored]], pace: Pace, now: float
) -> Iterator[Fall | None]:
    """Each fall, and None for each recovery.

    The scores of a conversation or a trace are alike, so only its first counts. Their mean would
    not do: conversations that are still going have fewer scores, and so more extreme means.
    """
    ratings, seen = watch.ratings, dict.fromkeys(watch.groups)
    for value, scored in batch:
        groups = [crc32(each.encode()) for each in (scored.conversation, scored.trace_id) if each]
        is_first = not any(each in seen for each in groups)
        for each in groups:
            seen.pop(each, None)
            seen[each] = None
        if not is_first or not ratings.add((scored.time, watch.sign * value)):
            continue
        if ratings.fall:
            if ratings.has_recovered():
                yield None
        elif fall := ratings.has_fallen(pace.log_threshold("scores", now)):
            yield fall
    watch.groups = list(seen)[-_REMEMBERED_GROUPS:]


def _finding(detector: str, name: str, app: str | None, fall: Fall, watch: Watch) -> Finding:
    what = phrase(
        "scores.worse",
        name=name,
        is_lower_better=watch.is_lower_better,
        cut=watch.sign * fall.cut + 0.0,
        bad=fall.low,
        of=fall.count,
        mean=watch.sign * fall.mean + 0.0,
        usual_bad=fall.usual_low,
        usual_of=fall.usual_count,
        usual_mean=watch.sign * fall.usual_mean + 0.0,
    )
    return Finding(
        detector=detector,
        kind=Kind.SCORE_DROP,
        what=what,
        onset=Onset(fall.began_at, is_estimate=True, bad=fall.low, of=fall.count),
        cause=Cause.UNKNOWN,
        strength=Strength.MEASURED,
        app=app,
    )


def _standing(name: str, app: str | None, watch: Watch) -> ScoreStanding:
    ratings = watch.ratings
    learnt = ratings.usable()
    calm: Literal["retesting", "steady"] = "retesting" if ratings.is_retesting else "steady"
    usual, recent = (None if m is None else watch.sign * m + 0.0 for m in ratings.means())
    return ScoreStanding(
        name=name,
        app=app,
        state="worse" if ratings.fall else "learning" if learnt < NEEDED else calm,
        scores=ratings.added,
        learnt=learnt,
        needed=NEEDED,
        baseline_mean=usual if learnt == NEEDED else None,
        recent_mean=recent,
    )
