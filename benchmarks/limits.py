"""Whether cost grows linearly: each kind of input at a usual size, and at ten times that."""

import json
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from servedby.config import Config
from servedby.probes.canary.suite import load_suite
from servedby.processes.speed import calm_the_collector
from servedby.recordings.files import read_recording
from servedby.store import Store
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.chats import recorded

# Linear is 10, and quadratic 100.
MAX_RATIO = 20
RUNS = 5
TEXT = "\n".join(row["answers"]["gpt-4#1"] for row in recorded("chat_en")) * 12
serial = count()


def text(size):
    start = next(serial) * 997  # So that no cache has seen it.
    return TEXT[start : start + size]


def call(number):
    return {"index": number, "id": str(number), "function": {"name": "f", "arguments": "{}"}}


def messages(*contents, first_role="user"):
    roles = (first_role, *("assistant", "user") * len(contents))
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]}


def stream(deltas):
    return wire.sse(*map(wire.chat_chunk, deltas), wire.chat_chunk({}, "stop"))


EXCHANGES = {
    "A prompt of 1 MB": lambda n: (messages(text(n * 2**20)), None),
    "1,000 turns": lambda n: (messages(*["Go on."] * (n * 1000 + 1)), None),
    "A system prompt of 50 KB": lambda n: (
        messages(text(n * 50_000), "Hi", first_role="system"),
        None,
    ),
    "100 tools": lambda n: ({"tools": [call(each) for each in range(n * 100)]}, None),
    "An answer of 50 KB": lambda n: ({}, wire.chat_answer(text=text(n * 50_000))),
    "One with stray letters": lambda n: ({}, wire.chat_answer(text=text(n * 50_000) + " สวัส")),
    "5,000 chunks": lambda n: ({}, stream({"content": "word "} for _ in range(n * 5000))),
    "50 tool calls": lambda n: ({}, stream({"tool_calls": [call(i)]} for i in range(n * 50))),
}


def cases(folder, ingest):
    def exchange(make):
        def prepare(n):
            request, response = make(n)
            request = wire.chat_request(f"model-{next(serial)}") | request
            capture = wire.capture(request, response)
            return lambda: ingest([capture])

        return prepare

    def har(n):
        path = wire.write_har(folder / "a.har", [wire.capture() for _ in range(n * 500)])
        return lambda: list(read_recording(path, wire.HASHER))

    def suite(n):
        items = [{"id": str(each), "prompt": "Hi", "keywords": ["a"]} for each in range(n * 200)]
        (path := folder / "suite.json").write_text(json.dumps(items))
        return lambda: load_suite(path, wire.HASHER)

    files = {"A HAR of 500 entries": har, "A suite of 200 questions": suite}
    return {title: exchange(make) for title, make in EXCHANGES.items()} | files


def least_ms(prepare, size):
    times = []
    for _ in range(RUNS):
        work, started = prepare(size), time.process_time()
        work()
        times.append(time.process_time() - started)
    return 1000 * min(times)


def main():
    ratios = []
    calm_the_collector()  # As in the worker.
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "db"))) as store:
        print("| Input | CPU, ms | At ten times the size | Ratio |\n|---|---|---|---|")
        for title, prepare in cases(Path(folder), Ingest(store, wire.HASHER, Config())).items():
            usual, large = least_ms(prepare, 1), least_ms(prepare, 10)
            ratios.append(large / usual)
            print(f"| {title} | {usual:.0f} | {large:.0f} | {ratios[-1]:.1f} |", flush=True)
    return max(ratios) <= MAX_RATIO


if __name__ == "__main__":
    sys.exit(0 if main() else "MISSED")
