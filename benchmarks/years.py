"""False alarms on long stretches of unchanged traffic, at a low and at a high rate."""

import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched, count, islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.passive import fresh_pipeline
from servedby.checks.base import ParsedExchange, Setting
from servedby.checks.drift.observation import observe
from servedby.checks.lineage import ConversationLinker
from servedby.checks.memory import Memory
from servedby.config.schema import Models
from servedby.core.times import DAY_S
from servedby.store import Store, incidents
from servedby.upstream.prices import Prices
from servedby.worker.inspection import Inspection
from servedby.worker.parsing import ExchangeParser
from tests.support import wire
from tests.support.agents import Agent
from tests.support.chats import Clock, chat, recorded

BATCH = 500
SAMPLED_A_DAY = 2000
POOL = 30_000


@dataclass
class Spliced:
    """Endless chat with real text: each exchange joins pieces of three recorded ones."""

    rng: random.Random
    clock: Clock
    source: str
    model: str

    def captures(self, count):
        return [self._capture() for _ in range(count)]

    def _capture(self):
        rng, rows = self.rng, recorded(self.source)
        topic = rng.choice(rows)["topic"]
        three = rng.sample([row for row in rows if row["topic"] == topic], 3)
        prompt = self._joined([row["prompt"].split(" ") for row in three], " ")
        answer = self._joined([row["answers"][self.model].split("\n") for row in three], "\n")
        reasoning = round(rng.lognormvariate(6, 0.8))
        usage = {
            "prompt_tokens": len(prompt) // 3 + 10,
            "completion_tokens": reasoning + round(len(answer) / rng.uniform(3, 4)),
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        }
        return chat(self.clock, prompt, answer, usage=usage)

    def _joined(self, texts, separator):
        thirds = (
            text[i * len(text) // 3 : (i + 1) * len(text) // 3 + 1] for i, text in enumerate(texts)
        )
        return separator.join(piece for third in thirds for piece in third)


def traffic(kind, per_day, seed):
    rng, clock = random.Random(f"{kind} {per_day} {seed}"), Clock(DAY_S / per_day)
    if kind == "agent":
        at_once = 40 if per_day > SAMPLED_A_DAY else 1 + seed % 3
        return Agent(rng, clock, at_once=at_once, cache_hit_rate=0.85)
    sources = [("chat_en", "gpt-4#1"), ("chat_ko", "gpt-4.1-2025-04-14")]
    return Spliced(rng, clock, *sources[seed % 2])


def through_ingest(kind, per_day, days, seed):
    source = traffic(kind, per_day, seed)
    with fresh_pipeline() as pipeline:
        for _ in range(per_day * days // BATCH):
            pipeline.feed(*source.captures(BATCH))
        return Counter(each.kind for each in pipeline.incidents())


def without_parsing(kind, per_day, days, seed):
    """Every check on every answer. To save hours, conversations are parsed once and then recur."""
    source, rng = traffic(kind, SAMPLED_A_DAY, seed), random.Random(seed)
    spot = ExchangeParser(
        Setting(Models(), Prices({}), wire.HASHER), ConversationLinker(wire.HASHER)
    )
    talks = {}
    for _ in range(POOL // BATCH):
        for seen in map(spot, source.captures(BATCH)):
            talks.setdefault(seen.lineage.conversation, []).append(seen)
    at_once = 40 if kind == "agent" else 1
    answers = recurring(list(talks.values()), at_once, Clock(DAY_S / per_day), rng)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(Path(folder, "db"))) as store,
        store.write() as db,
    ):
        inspection = Inspection(Memory(db))
        with patch("servedby.checks.drift.answers.observe", observing_once()):
            for batch in batched(islice(answers, per_day * days), BATCH):
                inspection.run(batch)
        assert not inspection.failures
        return Counter(each.kind for each in incidents.listed(db))


def observing_once():
    known = {}

    def look_up(subjects):
        [subject] = subjects
        if (key := id(subject.reading.reply)) not in known:
            [known[key]] = observe(subjects)
        return [replace(known[key], conversation=subject.conversation)]

    return look_up


def recurring(pool, at_once, clock, rng):
    """Draws from the pool, and gives each conversation and answer a new id and time."""
    serial = count()

    def lane():
        while True:
            name = f"{next(serial):012x}"
            for seen in rng.choice(pool):
                exchange = replace(seen.exchange, uid=f"{next(serial):016x}", time=clock())
                reading = replace(seen.reading, exchange=exchange)
                lineage = replace(seen.lineage, conversation=name)
                yield ParsedExchange(reading, lineage, seen.faults, seen.setting)

    lanes = [lane() for _ in range(at_once)]
    while True:
        yield next(rng.choice(lanes))


def main():
    plans = [
        ("Parsed once", without_parsing, 100_000, 365, 1),
        ("Through ingest", through_ingest, 100, 365, 3),
        ("Through ingest", through_ingest, 100_000, 2, 1),
    ]
    print("| Answers | Traffic | Answers a day | Targets, days each | Incidents |")
    with ProcessPoolExecutor() as pool:
        started = [
            (
                title,
                kind,
                rate,
                days,
                [pool.submit(run, kind, rate, days, n) for n in range(targets)],
            )
            for title, run, rate, days, targets in plans
            for kind in ("chat", "agent")
        ]
        for title, kind, rate, days, runs in started:
            found = dict(sum((run.result() for run in runs), Counter())) or 0
            print(f"| {title} | {kind} | {rate:,} | {len(runs)}, {days} | {found} |", flush=True)


if __name__ == "__main__":
    main()
