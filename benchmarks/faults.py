"""Broken answers: the CPU that looking for them takes, and how soon a rate of them is reported."""

import random
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

from servedby.checks.fault_rates import Tally
from servedby.checks.memory import Memory
from servedby.checks.output_cap import check_output_cap
from servedby.checks.protocol import _TEST_WEIGHT, check_protocol
from servedby.config import Config
from servedby.dialects.demands import read_demands
from servedby.dialects.fields import parse_json
from servedby.store import Store
from servedby.upstream.faults import faults_of
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.scenes import CHINESE, Scene
from tests.support.traffic import WORDS

MEGABYTE = 10**6
PROSE = " ".join(random.Random(1).choices(WORDS, k=MEGABYTE // 6))[:MEGABYTE]
ROWS = {"type": "array", "items": {"type": "object", "properties": {"a": {"type": "integer"}}}}
SCENES = {
    "2 KB of prose": Scene(text=PROSE[:2000], tokens=(26, 500)),
    "A tool call": Scene(has_tools=True, call="read"),
    "1 MB of prose": Scene(text=PROSE, tokens=(26, 250_000)),
    "1 MB of a loop in Chinese": Scene(text=CHINESE * (MEGABYTE // 30), is_cut_off=True),
    "1 MB of JSON with a schema": Scene(
        text=f"[{'{"a": 1}, ' * (MEGABYTE // 10)}{{}}]", schema=ROWS
    ),
    "1 MB of unclosed markup": Scene(has_tools=True, text='<|a "`<b' * (MEGABYTE // 8) + "<|end|>"),
}
RUNS, ANSWERS, ANSWERS_A_DAY = 40, 10_000, 1000


def cpu_ms(scene):
    """The least of several tries, since other programs share the machine."""
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "db"))) as store:
        [seen] = Ingest(store, wire.HASHER, Config())([scene.capture()]).parsed
        body, repeats, tries = parse_json(seen.reading.request_json), 2000 // len(scene.text), []
        with store.read() as db:
            memory = Memory(db)
            for _ in range(7):
                began = time.process_time()
                for _ in range(repeats + 5):
                    read_demands(body, seen.exchange.dialect)
                    judged = replace(seen, faults=faults_of(seen.reading))
                    list(check_protocol(judged, memory))
                    list(check_output_cap(judged, memory))
                tries.append((time.process_time() - began) * 1000 / (repeats + 5))
    return min(tries)


def answers_to_alarm(rate, seed):
    rng, tally = random.Random(seed), Tally()
    for number in range(1, ANSWERS + 1):
        now = number * 86_400 / ANSWERS_A_DAY
        threshold = tally.pace.log_threshold("protocol", now, _TEST_WEIGHT)
        if rng.random() >= rate:
            tally.add_clean()
            continue
        tally.add_fault(str(number), now, 0)
        if tally.is_too_frequent(threshold):
            return number
    return None


def main():
    print("| Answer | CPU, ms |\n|---|---|")
    for name, scene in SCENES.items():
        print(f"| {name} | {cpu_ms(scene):.2f} |", flush=True)
    print(f"\n| Broken from the start | Reported within {ANSWERS:,} | Median answers |")
    for rate in (0.5, 0.2, 0.1, 0.03, 0.01, 0.002):
        caught = list(filter(None, (answers_to_alarm(rate, seed) for seed in range(RUNS))))
        print(f"| {rate:.1%} | {len(caught)} of {RUNS} | {median(caught) if caught else ''} |")


if __name__ == "__main__":
    main()
