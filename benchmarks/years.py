"""False alarms on long stretches of unchanged traffic, at a low and at a high rate."""

import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

from benchmarks.passive import fresh_pipeline
from servedby.core.times import DAY_S
from servedby.dialects.reading import read_capture
from servedby.drift.baseline import Fitted, pin
from servedby.drift.observation import observe
from servedby.drift.watch import Paces, Watch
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
        return Agent(rng, clock, at_once=40 if per_day > SAMPLED_A_DAY else 1 + seed % 3)
    sources = [("chat_en", "gpt-4#1"), ("chat_ko", "gpt-4.1-2025-04-14")]
    return Spliced(rng, clock, *sources[seed % 2])


def through_ingest(kind, per_day, days, seed):
    source = traffic(kind, per_day, seed)
    with fresh_pipeline() as pipeline:
        for _ in range(per_day * days // BATCH):
            pipeline.feed(*source.captures(BATCH))
        return Counter(each.kind for each in pipeline.incidents())


def drift_alone(kind, per_day, days, seed):
    """The answers that the sampler would take. They are drawn from a pool, for speed."""
    source, rng = traffic(kind, SAMPLED_A_DAY, seed), random.Random(seed)
    talks = {}
    for each in (capture for _ in range(POOL // BATCH) for capture in source.captures(BATCH)):
        name = each.request_headers.get("session-id", each.uid)
        seen = observe(read_capture(each, wire.HASHER), name, wire.HASHER, is_garbled=False)
        talks.setdefault(name, []).append(seen)
    pool = list(talks.values())
    fitted = Fitted(pin(list(islice((seen for talk in pool for seen in talk[:70]), 200))))
    watch, paces, alarms, step = Watch(), Paces(), Counter(), 0
    while step < SAMPLED_A_DAY * days:
        name = str(step)
        for seen in rng.choice(pool):
            before, step = (watch.output.is_alarmed, watch.inputs.is_alarmed), step + 1
            watch.see(replace(seen, conversation=name), fitted, paces, step * DAY_S / SAMPLED_A_DAY)
            alarms["output_drift"] += watch.output.is_alarmed > before[0]
            alarms["input_drift"] += watch.inputs.is_alarmed > before[1]
    return +alarms


def main():
    plans = [
        ("Every passive detector", through_ingest, 100, 365, 3),
        ("Every passive detector", through_ingest, 100_000, 2, 1),
        ("Drift alone", drift_alone, 100_000, 365, 1),
    ]
    print("| Detectors | Traffic | Answers a day | Targets, days each | Incidents |")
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
