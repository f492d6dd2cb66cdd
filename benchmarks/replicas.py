"""Workers that ingest into one PostgreSQL as fast as they can: how long they wait for each other.

The server is asked about a hundred times a second which of them waits for a lock of any kind.
"""

import multiprocessing
import os
import random
import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, nullcontext
from statistics import fmean

import psycopg

from benchmarks.scale import without_drift
from servedby.config import Config
from servedby.processes.speed import calm_the_collector
from servedby.store import Store, leases, locks
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.chats import sentence, vocabulary
from tests.support.postgres import Postgres

BATCH, ACCOUNTS, SECONDS = 100, 3, 4
MAX_WAITING, AIM = 0.10, 1.7
OPENAI, RELAY = "api.openai.com", "relay.example.com"
FIRST, SECOND = ("gpt-4o", "gpt-4.1", "gpt-5"), ("gpt-4o-mini", "gpt-4.1-mini", "gpt-5-mini")
ALONE, DISTINCT = "One worker", "Two, on distinct models"
HOSTS = "Two, on the same models at distinct hosts"
# For each worker, its host and models; and whether all share a single lock.
CASES = {
    ALONE: ([(OPENAI, FIRST)], False),
    DISTINCT: ([(OPENAI, FIRST), (OPENAI, SECOND)], False),
    "The same, under a single lock": ([(OPENAI, FIRST), (OPENAI, SECOND)], True),
    HOSTS: ([(OPENAI, FIRST), (RELAY, FIRST)], False),
    "Two, on the same targets": ([(OPENAI, FIRST), (OPENAI, FIRST)], False),
}
WORDS = vocabulary("replicas")
WAITS = "SELECT wait_event_type FROM pg_stat_activity WHERE application_name = 'worker'"


class SingleLock(Store):
    def write(self, scopes=None):
        return super().write()


def capture(rng, host, models):
    model = rng.choice(models)
    prompt, answer = sentence(rng, WORDS, 20), sentence(rng, WORDS, 40)
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(answer) // 4}
    return wire.capture(
        wire.chat_request(model, prompt),
        wire.chat_answer(model, answer, usage=usage, id=uuid.uuid4().hex),
        f"https://{host}/v1/chat/completions",
        key=f"sk-account-{rng.randrange(ACCOUNTS)}",
        uid=uuid.uuid4().hex,
        time=time.time(),
    )


def work(url, host, models, has_single_lock, is_sampled, ready):
    """Return the exchanges stored in a second. It renews leases too, as a probing worker does."""
    rng, holder = random.Random(), uuid.uuid4().hex
    sampling = nullcontext() if is_sampled else without_drift()
    with sampling, closing((SingleLock if has_single_lock else Store)(url)) as store:
        ingest = Ingest(store, wire.HASHER, Config())
        for _ in range(2):
            ingest([capture(rng, host, models) for _ in range(BATCH)])
        calm_the_collector()
        ready.wait(60)
        stored, started = 0, (renewed := time.monotonic())
        while (now := time.monotonic()) - started < SECONDS:
            result = ingest([capture(rng, host, models) for _ in range(BATCH)])
            assert not result.gaps
            stored += len(result.parsed)
            if now - renewed > 2:
                with store.write([locks.LEASES]) as db:
                    leases.renew(db, holder, [result.parsed[0].target], time.time())
                renewed = now
        return stored / (now - started)


def measure(postgres, pool, manager, workers, has_single_lock, is_sampled):
    """The share of the workers' time spent waiting, and their exchanges a second."""
    url, ready = postgres.new_database(), manager.Barrier(len(workers) + 1)
    named = f"{url}?application_name=worker"
    running = [
        pool.submit(work, named, *each, has_single_lock, is_sampled, ready) for each in workers
    ]
    waiting = []
    with psycopg.connect(url, autocommit=True) as db:
        ready.wait(60)
        while not any(each.done() for each in running):
            waiting.append(db.execute(WAITS).fetchall().count(("Lock",)) / len(workers))
            time.sleep(random.uniform(0.005, 0.015))
    return fmean(waiting), sum(each.result() for each in running)


def main():
    spawn, worst = multiprocessing.get_context("spawn"), 0.0
    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} before the start.")
    with (
        closing(Postgres()) as postgres,
        spawn.Manager() as manager,
        ProcessPoolExecutor(2, spawn) as pool,
    ):
        for heading, is_sampled in (("While drift samples", True), ("Once it has its fill", False)):
            print(f"\n| {heading} | Waiting for locks | Exchanges a second | Times one worker |")
            print("|---|---|---|---|")
            rates = {}
            for title, case in CASES.items():
                share, rates[title] = measure(postgres, pool, manager, *case, is_sampled)
                worst = max(worst, share) if title in (DISTINCT, HOSTS) else worst
                ratio = rates[title] / rates[ALONE]
                print(f"| {title} | {share:.1%} | {rates[title]:,.0f} | {ratio:.2f} |", flush=True)
    print(
        f"\nOn distinct targets, waiting must be under {MAX_WAITING:.0%}. The aim is {AIM} times."
    )
    return worst >= MAX_WAITING


if __name__ == "__main__":
    sys.exit(main())
