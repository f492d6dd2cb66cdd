"""The passive checks, through the product's own ingest: how soon they notice, and false alarms."""

import gzip
import json
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from statistics import median

from servedby.store import Store
from servedby.text.scripts import stray_script
from tests.support.needs import ROOT
from tests.support.traffic import App, Pipeline

RUNS = 40
BEFORE, AFTER, UNCHANGED = 250, 100, 25_000
FAULTS = {
    "45% of reasoning past 516 stops there": ("reasoning_spike", {}, {"spike": 516}),
    "The same, counted in steps of 64": ("reasoning_spike", {"reasoning_step": 64}, {"spike": 516}),
    "The same, where only a fifth reach 516": (
        "reasoning_spike",
        {"typical_reasoning": 270},
        {"spike": 516},
    ),
    "Reasoning falls to 30%": ("effort_lowered", {}, {"typical_reasoning": 150}),
    "Reasoning falls to 50%": ("effort_lowered", {}, {"typical_reasoning": 250}),
    "Reasoning falls to 30%, in 25-turn conversations": (
        "effort_lowered",
        {"turns": 25},
        {"typical_reasoning": 150},
    ),
    "Cache hits fall from 90% to 18%": ("cache_collapse", {}, {"hit_rate": 0.18}),
    "The same, in 25-turn conversations": ("cache_collapse", {"turns": 25}, {"hit_rate": 0.18}),
    "Cache hits fall from 90% to 45%": ("cache_collapse", {}, {"hit_rate": 0.45}),
}
LONG_BEFORE, LONG_AFTER, LONG_TURNS = 60, 20, 25
"""Two numbers of conversations, and the length of each."""
LONG_PAUSE_S = 288  # Twelve conversations a day.
HEALTHY = [
    {"pause_s": 864},
    {"pause_s": 1},
    {"reasoning_step": 64},
    {"reasoning_step": 64, "typical_reasoning": 100},
    {"turns": 5, "hit_rate": 0.5},
    {"turns": 40},
]


@contextmanager
def fresh_pipeline():
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "db"))) as store:
        yield Pipeline(store)


def delay(name, seed):
    return delay_of(*FAULTS[name], seed)


def long_delay(seed):
    normal, fault = {"turns": LONG_TURNS, "pause_s": LONG_PAUSE_S}, {"typical_reasoning": 150}
    lengths = LONG_BEFORE * LONG_TURNS, LONG_AFTER * LONG_TURNS
    return delay_of("effort_lowered", normal, fault, seed, *lengths)


def delay_of(kind, normal, fault, seed, before=BEFORE, after=AFTER):
    """Exchanges from the fault's start to its incident; None if it was missed."""
    app = App(random.Random(seed), **normal)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*app.captures(before))
        vars(app).update(fault)
        times = [exchange.time for exchange in pipeline.feed(*app.captures(after))]
        opened = [each.opened_at for each in pipeline.incidents() if each.kind == kind]
    return times.index(opened[0]) + 1 if opened and opened[0] in times else None


def false_alarms(settings):
    app = App(random.Random(repr(settings)), **settings)
    with fresh_pipeline() as pipeline:
        for batch in batched(app.captures(UNCHANGED), 500):
            pipeline.feed(*batch)
        return [(settings, each.summary) for each in pipeline.incidents()]


def stray_scripts(name):
    path = ROOT.parent / f"shared/drift/{name}.jsonl.gz"
    if not path.exists():
        return f"{name}: not measured, since {path.name} is absent"
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    flagged = [
        model
        for row in rows
        for model, answer in row["answers"].items()
        if stray_script(answer, row["prompt"], row["prompt"])
    ]
    worst = max(map(flagged.count, flagged), default=0) / len(rows)
    answers = sum(len(row["answers"]) for row in rows)
    return f"{name}: {len(flagged)} of {answers} answers flagged; {worst:.1%} for the worst model"


def print_row(name, delays):
    caught = list(filter(None, delays))
    typical = f"{median(caught):.0f}" if caught else ""
    print(f"| {name} | {len(caught)} of {RUNS} | {typical} |", flush=True)


def main():
    with ProcessPoolExecutor() as pool:
        print(f"| Fault | Caught within {AFTER} | Median exchanges |\n|---|---|---|")
        for name in FAULTS:
            print_row(name, pool.map(delay, [name] * RUNS, range(RUNS)))
        name = f"Reasoning falls to 30% for {LONG_AFTER} long conversations, after {LONG_BEFORE}"
        print_row(name, pool.map(long_delay, range(RUNS)))
        alarms = [alarm for found in pool.map(false_alarms, HEALTHY) for alarm in found]
        print(
            f"{len(alarms)} incidents in {UNCHANGED * len(HEALTHY):,} unchanged exchanges", alarms
        )
        print(*pool.map(stray_scripts, ["chat_en", "chat_ko"]), sep="\n")


if __name__ == "__main__":
    main()
