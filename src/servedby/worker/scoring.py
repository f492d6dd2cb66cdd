"""Finds the exchanges of the scores that users have sent, and has the scores checked.

A score may come before its exchange, and a trace's calls may come one by one. So this is a job that
looks again, ever less often. It adds nothing to the ingest of an exchange.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from servedby.checks.scores import check_scores
from servedby.core.scores import Score
from servedby.core.times import DAY_S
from servedby.metrics.live import Metrics
from servedby.store import Connection, Store, incidents, locks, scores
from servedby.store.scores import Scored, Waiting
from servedby.verdicts.judge import SIGNS_OF_A_SWAP
from servedby.verdicts.ledger import News, record
from servedby.worker.jobs import surviving

_POLL_S = 1.0
_LONGEST_PAUSE_S = 3600.0
_WAIT_FOR_AN_EXCHANGE_S = DAY_S
_WAIT_FOR_MORE_OF_A_TRACE_S = 600.0


@dataclass(slots=True)
class Settled:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By name and outcome."""
    news: list[News] = field(default_factory=list)


def settle(db: Connection, now: float, lower_is_better: Collection[str] = ()) -> Settled:
    """A batch of the scores that are due."""
    settled, batch = Settled(), scores.due(db, now)
    found = scores.scored_by(db, [each.score for each in batch])
    by_target: dict[int, list[tuple[Score, Scored]]] = {}
    for each in batch:
        was_matched = bool(each.counted_for)
        for scored in found.get(each.score, ()):
            if (whose := f"{scored.target_id} {scored.app or ''}") not in each.counted_for:
                each.counted_for.append(whose)
                by_target.setdefault(scored.target_id, []).append((each.score, scored))
        each.due_at = _next_look(each, now)
        if not was_matched and (each.counted_for or each.due_at is None):
            settled.counts[each.score.name, "matched" if each.counted_for else "unmatched"] += 1
    scores.put_back(db, batch)

    for scope in sorted({locks.of_target(own[0][1].target) for own in by_target.values()}):
        locks.hold(db, scope)
    for target_id, own in by_target.items():
        target, since = own[0][1].target, _suspect_since(db, target_id)
        signals = check_scores(
            db, target, own, now, lower_is_better=lower_is_better, suspect_since=since
        )
        settled.news += [news for each in signals for news in record(db, target_id, each, now)]
    return settled


def _next_look(waiting: Waiting, now: float) -> float | None:
    patience_s = _WAIT_FOR_AN_EXCHANGE_S
    if waiting.counted_for:
        patience_s = _WAIT_FOR_MORE_OF_A_TRACE_S if waiting.score.scope == "trace" else -math.inf
    age_s = now - waiting.received_at
    return now + min(max(age_s, _POLL_S), _LONGEST_PAUSE_S) if age_s < patience_s else None


def _suspect_since(db: Connection, target_id: int) -> float | None:
    """Another model's scores must not become the normal. A swap is seldom of one app alone."""
    standing = (each.finding for each in incidents.standing(db, target_id))
    return min((f.onset.time for f in standing if f.kind in SIGNS_OF_A_SWAP), default=None)


def settle_due(store: Store, lower_is_better: Collection[str]) -> Settled | None:
    with store.read() as db:
        if not scores.is_any_due(db, time.time()):
            return None
    # It begins again only if the batch is about more models than there are locks for.
    with suppress(locks.BeginAgainError), store.write([locks.SCORES]) as db:
        return settle(db, time.time(), lower_is_better)
    with store.write() as db:
        return settle(db, time.time(), lower_is_better)


async def keep_scoring(
    store: Store,
    lower_is_better: Collection[str],
    metrics: Metrics,
    on_news: Callable[[News], None],
) -> None:
    while True:
        with surviving("Scoring", metrics):
            while settled := await asyncio.to_thread(settle_due, store, lower_is_better):
                for (name, outcome), count in settled.counts.items():
                    metrics.count_scores(name, outcome, count)
                for news in settled.news:
                    on_news(news)
                await asyncio.sleep(0.1)  # Other writers get their turn.
        await asyncio.sleep(_POLL_S)
