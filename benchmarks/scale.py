"""Ingest with ten times the rows and targets, and the panel with a million exchanges stored."""

import random
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import batched, cycle
from pathlib import Path
from unittest.mock import patch

from servedby.config import Config
from servedby.core.rounds import ProbeTurn, Round
from servedby.core.words import ProbeOutcome
from servedby.processes.speed import calm_the_collector
from servedby.store import Store, rounds, schema
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.chats import recorded
from tests.support.product import Installation

ACCOUNTS = 10
# As the worker has them at 1,000 requests a second.
BATCH, BATCHES_BETWEEN_SAVES = 200, 50
MAX_RATIO, MAX_PAGE_MS = 1.2, 200
PROBED_TARGETS, ROUNDS_EACH = 10, 5000


class Deployment:
    def __init__(self, folder, rows, targets):
        self.installation, self.targets, self.rng = Installation(folder), targets, random.Random(1)
        self.installation.data_dir.mkdir(parents=True)
        self.store = Store(self.installation.data_dir / "servedby.db")
        self.ingest, self.batches = Ingest(self.store, wire.HASHER, Config()), 0
        # Drift skips a prompt that a model had lately, which would favour the side with few models.
        chats = recorded("chat_en")
        self.rows = defaultdict(lambda: cycle(self.rng.sample(chats, len(chats))))
        with without_drift():
            for some in batched(range(20 * targets), BATCH):
                self.ingest([self.capture(number % targets) for number in some])
        self._multiply(rows // (20 * targets))

    def capture(self, number):
        model = f"model-{number // ACCOUNTS}"
        row = next(self.rows[model])
        usage = {"prompt_tokens": len(row["prompt"]) // 4, "completion_tokens": 900}
        usage["reasoning_tokens"] = round(self.rng.lognormvariate(6, 0.8))
        return wire.capture(
            wire.chat_request(model, row["prompt"]),
            wire.chat_answer(model, row["answers"]["gpt-4#1"], usage=usage, id=uuid.uuid4().hex),
            key=f"sk-account-{number % ACCOUNTS}",
            uid=f"{int(time.time()):x}-{uuid.uuid4()}",
            time=time.time(),
            latency_s=1.0,
        )

    def _multiply(self, times):
        """Earlier copies of the rows, in conversations of their own, all within the last day."""
        fresh = {"uid": "'0-' || hex(randomblob(16))", "time": "time - 80000.0 * :part"}
        fresh["conversation"] = "lower(hex(randomblob(6)))"
        names = [each.name for each in schema.exchanges.c if each.name != "id"]
        copy = f"SELECT {', '.join(fresh.get(name, name) for name in names)} FROM exchanges"
        with self.store.write() as db:
            db.exec_driver_sql("PRAGMA cache_size = -300000")
            for number in range(1, times):
                db.exec_driver_sql(
                    f"INSERT INTO exchanges ({', '.join(names)}) {copy} WHERE id <= :last",
                    {"part": number / times, "last": 20 * self.targets},
                )
        self.store.flush()
        self.store.close()

    def begin_drift(self):
        """Return what each target's first answer costs. It creates states, and begins a cohort."""
        captures = list(map(self.capture, range(self.targets)))
        started = time.perf_counter()
        for some in batched(captures, BATCH):
            self.ingest(some)
        return (time.perf_counter() - started) / self.targets

    def time_a_batch(self):
        batch = [self.capture(self.rng.randrange(self.targets)) for _ in range(BATCH)]
        self.batches += 1
        started = time.perf_counter()
        saves_memory = not self.batches % BATCHES_BETWEEN_SAVES
        self.ingest.file(self.ingest.parse(batch), saves_memory=saves_memory)
        return time.perf_counter() - started


def without_drift():
    return patch("servedby.checks.drift.sampler._ANSWERS_A_DAY", 0)


def ingest_holds(title, small, large, batches):
    pairs = [(small.time_a_batch(), large.time_a_batch()) for _ in range(batches)]
    before, after = (1e6 * sum(side) / batches / BATCH for side in zip(*pairs, strict=True))
    print(f"Ingest, {title}: {before:.0f} and {after:.0f} µs an exchange, {after / before:.2f}×")
    return after / before <= MAX_RATIO


def panel_holds(large):
    turns = tuple(ProbeTurn(str(cell), "Name any colour.", "Teal", "teal") for cell in range(20))
    words = Round(
        target_id=1,
        probe="words",
        version="1",
        time=0,
        outcome=ProbeOutcome.MATCH,
        transcript=turns,
    )
    with large.store.write() as db:
        for target_id in range(1, PROBED_TARGETS + 1):
            round_ = replace(words, target_id=target_id, time=time.time())
            first = schema.probe_rounds.c.id == rounds.add(db, round_).id
            row = db.execute(schema.probe_rounds.select().where(first)).one()._asdict()
            del row["id"]
            db.execute(schema.probe_rounds.insert(), [row] * (ROUNDS_EACH - 1))
        assert rounds.get(db, 1)
    proxy = large.installation.serve()
    listing = proxy.api("conversations").json()
    paths = ["overview", "targets/1", "rounds/p1", "conversations", "comparison", "settings"]
    paths += [f"conversations/{listing['conversations'][0]['id']}"]
    paths += [f"conversations?before={time.time() - 40_000:.0f}"]
    paths += ["conversations?limit=50&since=0", "conversations?limit=50&q=nothing+matches"]
    paths += [
        f"periods?since={time.time() - 40_000:.0f}",
        f"periods?since={time.time() - 3600:.0f}",
    ]
    slowest = 0
    for path in paths:
        answers = [proxy.api(path).raise_for_status() for _ in range(21)]
        times = sorted(1000 * each.elapsed.total_seconds() for each in answers)
        print(f"Panel, /api/{path}: median {times[10]:.0f} ms, slowest {times[-1]:.0f} ms")
        slowest = max(slowest, times[-1])
    return slowest <= MAX_PAGE_MS


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        small = Deployment(Path(folder, "small"), 100_000, 100)
        large = Deployment(Path(folder, "large"), 1_000_000, 1000)
        cleanup.enter_context(closing(large.installation))
        calm_the_collector()  # As in the worker.
        with without_drift():
            held = [ingest_holds("with drift's sample used up", small, large, 100)]
        before, after = (1e6 * each.begin_drift() for each in (small, large))
        print(f"A target's first answer under drift: {before:.0f} and {after:.0f} µs")
        # So few that no baseline is complete, and both sides do the same work.
        held.append(ingest_holds("while drift learns from every answer", small, large, 8))
        held.append(panel_holds(large))
        size_mb = (large.installation.data_dir / "servedby.db").stat().st_size / 2**20
        print(f"The large store takes {size_mb:.0f} MB.")
    return all(held)


if __name__ == "__main__":
    sys.exit(0 if main() else "MISSED")
