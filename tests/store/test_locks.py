"""Real workers side by side on a real PostgreSQL."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from random import Random

import pytest
from sqlalchemy import func, select

from servedby.checks.memory import Memory
from servedby.checks.pooling import Pool
from servedby.config import Config
from servedby.config.probes import Budget
from servedby.config.schema import Retention
from servedby.core.capture import Gap
from servedby.core.exchange import Target
from servedby.core.scores import Score
from servedby.core.words import GapReason
from servedby.probes.schedule.leasing import Leases
from servedby.stats.recovery import Episode
from servedby.store import (
    Store,
    StoreUnavailableError,
    engines,
    exchanges,
    gaps,
    incidents,
    locks,
    retention,
    schema,
    scores,
    states,
    targets,
)
from servedby.store.following import Follower
from servedby.store.spend import Spend
from servedby.upstream.budget import BudgetSpentError, DailyWallet
from servedby.verdicts import acceptance, blindness
from servedby.worker.ingest import Ingest
from servedby.worker.scoring import settle_due
from tests.support import spans, wire
from tests.support.chats import Chatter
from tests.support.traffic import START
from tests.support.waiting import eventually

HOST, RELAY = "api.openai.com", "relay.example.com"


def call(model="gpt-4o", served=None, host=HOST, prompt="Hello", **more):
    url = f"https://{host}/v1/chat/completions"
    request = wire.chat_request(model, prompt)
    return wire.capture(request, wire.chat_answer(served or model, id=None), url, **more)


def target(model="gpt-4o"):
    return Target(HOST, model, wire.exchange().target.account)


class Worker(Store):
    """It has connections of its own, and can be held up just before it commits."""

    def __init__(self, url, config):
        super().__init__(url)
        self.ingest = Ingest(self, wire.HASHER, Config.model_validate(config))
        self.has_stopped, self.may_commit = threading.Event(), threading.Event()
        self.may_commit.set()
        self.beginnings = 0

    @contextmanager
    def write(self, scopes=None):
        self.beginnings += 1
        with super().write(scopes) as db:
            yield db
            self.has_stopped.set()
            self.may_commit.wait()


class Cluster:
    def __init__(self, url, cleanup):
        self._url, self._cleanup = url, cleanup
        self.store = cleanup.enter_context(closing(Store(url)))
        self.start = cleanup.enter_context(ThreadPoolExecutor(8)).submit

    def workers(self, count=2, **config):
        made = [Worker(self._url, config) for _ in range(count)]
        return [self._cleanup.enter_context(closing(each)) for each in made]

    @contextmanager
    def frozen(self, worker, *batch):
        worker.has_stopped.clear()
        worker.may_commit.clear()
        running = self.start(worker.ingest, batch)
        try:
            assert worker.has_stopped.wait(30), running.result(0)
            yield running
        finally:
            worker.may_commit.set()
            running.exception()

    def start_waiting(self, work, *arguments):
        """It returns once the server says that the work waits for a lock."""

        def waiters(db):
            return db.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar()

        before, running = self.read(waiters), self.start(work, *arguments)
        eventually(lambda: running.done() or self.read(waiters) > before)
        assert not running.done(), running.result()
        return running

    def read(self, query, *arguments):
        with self.store.read() as db:
            return query(db, *arguments)

    def kinds(self):
        return sorted((each.kind, each.state) for each in self.read(incidents.listed))

    def faults(self, model="gpt-4o"):
        return self.read(states.load, target(model), "names", Episode).faults

    def accept(self):
        with self.store.write() as db:
            acceptance.accept(db, HOST, "gpt-4o", time.time())


@pytest.fixture
def cluster(postgres):
    with ExitStack() as cleanup:
        yield Cluster(postgres.new_database(), cleanup)


def test_a_frozen_replica_holds_up_only_its_own_models(cluster):
    first, second = cluster.workers()
    first.ingest([call(), call("gpt-5")])

    with cluster.frozen(first, call(served="gpt-4o-mini")):
        opened = second.ingest([call("gpt-5", "gpt-5-mini"), call("o3")]).news
        Leases(second).renew({target()})
        DailyWallet(second, Budget(), 1).reserve(Spend(10, 0.01))(Spend(5, 0.01))
        with second.write([locks.OLD_EXCHANGES]) as db:
            retention.drop_some_exchanges(db, Retention(), time.time())
        behind = cluster.start_waiting(second.ingest, [call(served="gpt-4o-mini")])

    assert (len(opened), behind.result().news) == (1, [])
    assert cluster.kinds() == [("model_mismatch", "open")] * 2
    assert cluster.faults() == 2


def test_scores_wait_only_for_the_models_that_they_are_about(cluster):
    first, second = cluster.workers()
    first.ingest([call(), call("gpt-5")])
    for model in ("gpt-4o", "gpt-5"):
        first.ingest([wire.capture(wire.chat_request(model), wire.chat_answer(model, id=model))])

    def score(response_id):
        with second.write([locks.SCORES]) as db:
            scores.add(db, [Score("thumbs", 1, "response", response_id)], time.time())
        return settle_due(second, ()).counts

    with cluster.frozen(first, call()):
        assert cluster.start(score, "gpt-5").result(20) == {("thumbs", "matched"): 1}
        behind = cluster.start_waiting(score, "gpt-4o")

    assert behind.result() == {("thumbs", "matched"): 1}


def test_scores_of_more_models_than_there_are_locks_for_are_settled(cluster, monkeypatch):
    [worker] = cluster.workers(1)
    worker.ingest([wire.capture(response=wire.chat_answer(id="one"))])
    with worker.write() as db:
        scores.add(db, [Score("thumbs", 1, "response", "one")], time.time())
    monkeypatch.setattr(locks, "_MAX_SCOPES", 1)

    assert settle_due(worker, ()).counts == {("thumbs", "matched"): 1}


def test_the_server_ends_a_frozen_transaction_and_its_batch_can_be_given_again(
    cluster, monkeypatch
):
    [second] = cluster.workers(1)
    second.ingest([call()])
    monkeypatch.setattr(engines, "_FROZEN_AFTER_S", 1)
    [first] = cluster.workers(1)
    swapped = call(served="gpt-4o-mini")

    with cluster.frozen(first, swapped) as running:
        second.ingest([call(served="gpt-4o-mini")])

    assert isinstance(running.exception(), StoreUnavailableError)
    second.ingest([swapped])
    assert (cluster.faults(), cluster.kinds()) == (2, [("model_mismatch", "open")])


def test_an_accept_waits_for_a_batch_and_reaches_every_workers_memory(cluster):
    first, second = cluster.workers()
    second.ingest([call(served="gpt-4o-mini")])

    with cluster.frozen(first, call(served="gpt-4o-mini")):
        accepting = cluster.start_waiting(cluster.accept)
    accepting.result()
    for each in (first, second):
        each.ingest([call("gpt-5")])
        each.ingest([call()])

    assert (cluster.faults(), cluster.kinds()) == (0, [("model_mismatch", "resolved")])


def test_a_state_that_commits_after_a_later_stamp_is_not_missed(cluster):
    first, second = cluster.workers()
    second.ingest([call(served="gpt-4o-mini"), call("gpt-5")])

    with cluster.frozen(first, call(served="gpt-4o-mini")):
        second.ingest([call("gpt-5", "gpt-5-mini")])
    second.ingest([call(served="gpt-4o-mini")])

    assert cluster.faults() == 3


def test_a_state_of_all_an_accounts_models_has_one_writer_at_a_time(cluster):
    def count(memory):
        with cluster.store.write([locks.of_model(HOST, str(id(memory)))]) as db:
            memory.resume(db)
            memory.of_account(HOST, "account", "tally", Episode).fault()
            memory.save()

    memories = [cluster.read(Memory) for _ in range(3)]
    for each in [cluster.start(lambda m: [count(m) for _ in range(15)], m) for m in memories]:
        each.result()

    assert cluster.read(states.load, Target(HOST, "*", "account"), "tally", Episode).faults == 45


def test_a_scope_that_comes_out_of_order_makes_a_batch_begin_again(cluster):
    """An expectation is kept for all an account's models, and the relay's scope sorts last."""
    first, second = cluster.workers(models={"expect": [{"model": "gpt-5"}]})
    first.ingest([call("gpt-5", host=RELAY), call(), call("o3")])

    for beginnings in (2, 3):
        with cluster.frozen(first, call("o3")):
            behind = cluster.start_waiting(second.ingest, [call("gpt-5", host=RELAY), call()])
        assert (len(behind.result().parsed), behind.result().gaps) == (2, [])
        assert second.beginnings == beginnings

    assert cluster.read(states.load, target(), "expected_model", Episode).faults == 3
    assert cluster.kinds() == [("request_changed", "open")] * 2


def test_token_counts_of_two_hosts_are_merged_and_compared_without_taking_turns(cluster):
    def counted(prompt, tokens, host):
        answer = wire.chat_answer(usage={"prompt_tokens": tokens, "completion_tokens": 3}, id=None)
        url = f"https://{host}/v1/chat/completions"
        return wire.capture(wire.chat_request(prompt=prompt * 200), answer, url)

    def overtake():
        monkeypatch.undo()
        cluster.start(first.ingest, [counted(each, 200, HOST) for each in "ab"]).result()

    first, second = cluster.workers()
    first.ingest([call(), call(host=RELAY)])
    with pytest.MonkeyPatch.context() as monkeypatch:
        save = Pool.save
        monkeypatch.setattr(Pool, "save", lambda *own: (overtake(), save(*own)))
        second.ingest([counted("b", 400, RELAY), counted("c", 200, RELAY)])

    [counts] = cluster.read(states.of_all, "token_counts", dict).values()
    expected = [[11, HOST], [200, HOST], [200, HOST], [200, RELAY]]
    assert (sorted(counts["by_request"].values()), cluster.kinds()) == (expected, [])
    first.ingest([counted("d", 200, HOST)])
    second.ingest([counted("d", 400, RELAY)])
    assert cluster.kinds() == [("usage_inflated", "open")]


def test_a_call_that_two_replicas_hear_of_under_two_hosts_counts_once(cluster):
    def traced(response_id):
        attributes = {"gen_ai.response.id": response_id, "server.address": RELAY}
        return spans.decoded(spans.span(spans.chat(attributes), time=START))[0]

    first, second = cluster.workers()
    first.ingest([traced("earlier"), call()])
    with cluster.frozen(first, traced("a")):
        proxied = wire.capture(response=wire.chat_answer(id="a"), time=START)
        behind = cluster.start_waiting(second.ingest, [proxied])
    assert (behind.result().duplicates, behind.result().parsed) == (1, [])


def test_a_write_of_very_many_scopes_excludes_all_others(cluster):
    with cluster.store.write([locks.of_model(HOST, str(n)) for n in range(20_000)]) as db:
        assert locks.held(db) is None


def test_two_workers_do_not_both_take_the_last_room_for_a_target(cluster, monkeypatch):
    monkeypatch.setattr(targets, "MAX_TARGETS", 1)
    first, second = cluster.workers()

    with cluster.frozen(first, call()):
        behind = cluster.start_waiting(second.ingest, [call("gpt-5")])

    assert [gap.reason for gap in behind.result().gaps] == [GapReason.TOO_MANY_TARGETS]
    assert [each.target.model for each in cluster.read(targets.listed)] == ["gpt-4o", "other"]


def test_gaps_add_up_in_one_incident(cluster):
    first, second = cluster.workers()
    gap = Gap(GapReason.QUEUE_FULL, HOST, 3, time.time())

    with cluster.frozen(first, gap):
        behind = cluster.start_waiting(second.ingest, [gap])
    behind.result()

    assert [each.count for each in cluster.read(gaps.listed, 0)] == [6]
    assert cluster.kinds() == [("blind", "open")]


def test_calm_is_not_declared_over_another_workers_new_gap(cluster):
    def declare_calm():
        with cluster.store.write([]) as db:
            return blindness.note_calm(db, time.time())

    [worker] = cluster.workers(1)
    worker.ingest([Gap(GapReason.QUEUE_FULL, HOST, 1, time.time() - 2 * blindness.CALM_S)])

    with ExitStack() as transaction:
        db = transaction.enter_context(worker.write([]))
        blindness.note_gap(db, Gap(GapReason.QUEUE_FULL, HOST, 1, time.time()), is_live=True)
        behind = cluster.start_waiting(declare_calm)

    assert (behind.result(), cluster.kinds()) == ([], [("blind", "open")])


def test_captures_stay_within_their_size(cluster):
    first, second = cluster.workers(capture={"enabled": True, "sample": 1, "max_mb": 0.002})
    cluster.workers(1)[0].ingest([call(), call("gpt-5")])

    with cluster.frozen(first, *(call() for _ in range(10))):
        behind = cluster.start_waiting(second.ingest, [call("gpt-5") for _ in range(10)])
    behind.result()

    size = select(func.sum(schema.captures.c.size_bytes))
    assert 1000 < cluster.read(lambda db: db.scalar(size)) <= 2000


def test_reservations_from_many_threads_stop_at_the_budget(cluster):
    def spend_all(target_id):
        wallet, calls = DailyWallet(cluster.store, Budget(total_tokens=300), target_id), 0
        while True:
            try:
                wallet.reserve(Spend(10, 0))
            except BudgetSpentError:
                return calls
            calls += 1

    cluster.workers(1)[0].ingest([call(), call("gpt-5")])

    assert sum(each.result() for each in [cluster.start(spend_all, n) for n in (1, 2) * 3]) == 30


def test_a_follower_gets_an_exchange_that_commits_after_a_later_one_once(cluster):
    def models(follower):
        return cluster.read(lambda db: [each.target.model for each in follower.news(db, 0)])

    first, second = cluster.workers()
    first.ingest([call(), call("gpt-5")])
    early = cluster.read(Follower, 0)

    with cluster.frozen(first, call(), call()):
        second.ingest([call("gpt-5")])
        late = cluster.read(Follower, 0)
        assert (models(early), models(late)) == (["gpt-5"], [])

    assert models(early) == models(late) == ["gpt-4o"] * 2
    assert models(early) == models(late) == []


def test_workers_with_mixed_batches_lose_nothing_and_double_nothing(cluster):
    pairs = [(host, model) for host in (HOST, RELAY) for model in ("gpt-4o", "gpt-4.1", "gpt-5")]
    # Right answers also take the token counts that both hosts share, in any order.
    right, sent = ("o3", "gpt-4o-mini", "gpt-5-mini"), []

    def work(worker, rng):
        for _ in range(8):
            some = rng.sample(pairs, rng.randint(1, 3))
            batch = [
                call(model, "gpt-4o-mini", host, key=rng.choice(["sk-one", "sk-two"]))
                for host, model in some
            ]
            batch += [call(model, host=some[0][0]) for model in rng.sample(right, 2)]
            gap = Gap(GapReason.QUEUE_FULL, rng.choice([HOST, RELAY]), 1, time.time())
            sent.extend(each.target for each in worker.ingest([*batch, gap]).parsed)

    workers = cluster.workers(3)
    for each in [cluster.start(work, worker, Random(n)) for n, worker in enumerate(workers)]:
        each.result()

    expected = {each: sent.count(each) for each in sent}
    episodes = cluster.read(states.of_all, "names", Episode)
    swapped = {each: count for each, count in expected.items() if each.model not in right}
    assert {owner: each.faults for owner, each in episodes.items() if each.faults} == swapped
    assert {each.target: each.exchanges for each in cluster.read(targets.listed)} == expected
    assert cluster.read(lambda db: len(list(exchanges.listed(db)))) == len(sent)
    assert sum(each.count for each in cluster.read(gaps.listed, 0)) == 24
    opened = [("model_mismatch", "open")] * len(swapped)
    assert cluster.kinds() == [("blind", "open")] * 2 + opened


@pytest.mark.slow
@pytest.mark.parametrize("changes", [False, True])
def test_workers_learn_one_baseline_together_and_report_a_drift_once(cluster, changes):
    def share_out(captures):
        for at in range(0, len(captures), 10):
            halves = captures[at : at + 5], captures[at + 5 : at + 10]
            running = [cluster.start(w.ingest, h) for w, h in zip(workers, halves, strict=True)]
            assert [each.result().gaps for each in running] == [[], []]

    workers, users = cluster.workers(), Chatter()
    share_out(users.captures(220))
    users.sentences = 3 if changes else users.sentences
    share_out(users.captures(120))

    assert cluster.kinds() == [("output_drift", "open")] * changes
