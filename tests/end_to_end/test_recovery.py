"""Under steady traffic something breaks. No request fails, and the product recovers by itself."""

import asyncio
import itertools
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from tests.support import wire
from tests.support.long_sessions import Session, tool
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.steady import Saboteur, Steady
from tests.support.waiting import eventually

DAY_S = 86_400


def blind(installation):
    return [each["state"] for each in installation.rows("incidents") if each["kind"] == "blind"]


def unobserved(proxy, reason):
    return proxy.metric("servedby_unobserved_total", reason=reason)


@contextmanager
def worker_killed(installation, proxy, postgres):
    os.kill(worker := proxy.worker_pid(), signal.SIGSTOP)
    yield
    os.kill(worker, signal.SIGKILL)


@contextmanager
def database_locked(installation, proxy, postgres):
    with closing(sqlite3.connect(installation.data_dir / "servedby.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield
        eventually(lambda: proxy.metric("servedby_store_failures_total"))


@contextmanager
def disk_full(installation, proxy, postgres):
    """Each write fails as on a full disk, with no need to be root."""
    worker, unlimited = proxy.worker_pid(), resource.RLIM_INFINITY
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (0, unlimited))
    yield
    eventually(lambda: proxy.metric("servedby_store_failures_total"))
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (unlimited, unlimited))


@contextmanager
def postgres_stopped(installation, proxy, postgres):
    postgres().stop()
    try:
        yield
        eventually(lambda: proxy.metric("servedby_store_failures_total"))
    finally:
        postgres().start()


@pytest.mark.parametrize("fault", [worker_killed, database_locked, disk_full, postgres_stopped])
def test_every_exchange_is_logged_or_counted(request, installation, watching, upstream, fault):
    def postgres():
        return request.getfixturevalue("postgres")

    database = postgres().new_database() if fault is postgres_stopped else None
    installation.configure({"max_queue_mb": 0.4, "database": database})
    proxy = installation.serve(*watching)
    with Steady(proxy, upstream) as traffic:
        installation.logged(1)
        with fault(installation, proxy, postgres):
            traffic.goes_on(120)  # The queue holds about 90.
        eventually(lambda: blind(installation))
        logged_by_then = len(installation.rows("log"))
        installation.logged(logged_by_then + 20)

    eventually(
        lambda: len(installation.rows("log")) + unobserved(proxy, "queue_full") == len(traffic)
    )
    assert eventually(lambda: proxy.metric("servedby_incidents_open", kind="blind")) == 1
    assert [row["verdict"] for row in installation.rows("status")] == ["match"]
    assert "db-secret" not in proxy.output


def test_long_turns_are_read_whole_by_the_worker_that_follows_a_killed_one(
    installation, proxy, upstream
):
    steps = [(f"Step {n}.", f"{n}.py", f"line {n} " * 500) for n in range(70)]

    def take_turns(turns):
        for turn, task in itertools.product(turns, ["Fix it.", "Review it."]):
            session = Session("chat", "Be careful. " * 4000, [tool("t", "")], task, steps[:turn])
            body = session.body() | {"model": f"gpt-4o-2024-08-{turn - 50}"}
            assert proxy.chat(upstream, body, key=f"{wire.KEY}{len(task)}").status_code == 200

    take_turns([60, 61])
    installation.logged(4)
    with worker_killed(installation, proxy, None):
        take_turns([62, 63])
    take_turns([64, 65])

    rows = installation.logged(12)
    assert {row["outcome"] for row in rows} == {"ok"}
    assert len({(row["requested_model"], row["account"]) for row in rows}) == 12


def test_a_detector_that_raises_costs_neither_requests_nor_the_others(
    installation, watching, upstream
):
    saboteur = Saboteur(installation)
    proxy = installation.serve(*watching)
    with Steady(proxy, upstream) as traffic, saboteur.detector_raising():
        eventually(lambda: unobserved(proxy, "analysis_failed"))
        upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
        eventually(lambda: len(installation.rows("incidents")) == 2)

    assert len(installation.logged(len(traffic))) == len(traffic)
    assert blind(installation) == ["open"]
    assert wire.KEY not in proxy.output
    saboteur.set_clock(120)
    eventually(lambda: blind(installation) == ["resolved"])


@pytest.mark.slow
def test_a_detector_that_hangs_gets_its_worker_replaced(installation, watching, upstream):
    Saboteur(installation).hang_a_detector_once()
    proxy = installation.serve(*watching)

    with Steady(proxy, upstream) as traffic:
        installation.logged(1)

    assert len(installation.logged(len(traffic))) == len(traffic)
    assert proxy.metric("servedby_worker_restarts_total") == 1


def test_a_hung_webhook_holds_up_nothing_else(installation, watching, upstream, plain_upstream):
    async def hang(_):
        await asyncio.Event().wait()

    plain_upstream.answer = lambda seen: hang if seen.path == "/hung" else {}
    hooks = [{"to": "webhook", "url": f"{plain_upstream.url}/{name}"} for name in ("hung", "sound")]
    installation.configure({"notify": hooks})
    proxy = installation.serve(*watching)
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")

    with Steady(proxy, upstream) as traffic:
        eventually(lambda: len(plain_upstream.seen) == 2)
        eventually(
            lambda: [row["state"] for row in installation.rows("actions")] == ["pending", "done"]
        )
        traffic.goes_on()

    assert len(installation.logged(len(traffic))) == len(traffic)


@pytest.mark.slow
def test_a_clock_that_steps_stops_neither_traffic_nor_probes_nor_notifications(
    installation, watching, upstream, plain_upstream
):
    saboteur, endpoint = Saboteur(installation), Endpoint()
    hook = {"to": "webhook", "url": plain_upstream.url}
    installation.configure({"probes": only_probes(tokens={"every": "1s"}), "notify": [hook]})
    upstream.answer = endpoint
    proxy = installation.serve(*watching)

    def probes_go_on():
        so_far = proxy.metric("servedby_probe_rounds_total")
        eventually(lambda: proxy.metric("servedby_probe_rounds_total") >= so_far + 2)

    with Steady(proxy, upstream) as traffic:
        probes_go_on()
        saboteur.set_clock(DAY_S)
        probes_go_on()
        assert installation.rows("incidents") == []
        endpoint.claims = "gpt-4o-mini"
        eventually(lambda: plain_upstream.seen)
        saboteur.set_clock(-DAY_S / 2)
        probes_go_on()
        endpoint.claims = None
        eventually(lambda: installation.invoke("baseline", "accept", "gpt-4o").exit_code == 0)
        eventually(lambda: any(seen.json["event"] == "resolved" for seen in plain_upstream.seen))

    rows = installation.logged(len(traffic))
    assert all(0 <= row["latency_s"] < DAY_S / 4 for row in rows)


def test_sigterm_loses_no_exchange(installation, proxy, upstream):
    with Steady(proxy, upstream, until_refused=True) as traffic:
        assert proxy.stop() == 0

    assert sum(row["outcome"] == "ok" for row in installation.rows("log")) == len(traffic)
    assert list((installation.data_dir / "running").iterdir()) == []


def test_after_kill_9_the_store_is_whole_the_budget_stands_and_no_child_stays(
    installation, watching, upstream
):
    budget = {"target_tokens": 600, "enrolment_tokens": 0}
    installation.configure({"probes": only_probes(words={"every": "100ms"}) | {"budget": budget}})
    upstream.answer = Endpoint()
    proxy = installation.serve(*watching)
    with Steady(proxy, upstream, until_refused=True) as traffic:
        eventually(lambda: proxy.metric("servedby_probe_budget_stops_total"))
        traffic.goes_on(80)
        children = psutil.Process(proxy.process.pid).children(recursive=True)
        killed_at = time.monotonic()
        proxy.process.kill()

    eventually(
        lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    )
    with closing(sqlite3.connect(installation.data_dir / "servedby.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert len(installation.rows("log")) >= sum(at < killed_at - 1 for at in traffic.answered_at)

    [before], again = installation.rows("status"), installation.serve(*watching)
    again.chat(upstream)
    eventually(lambda: blind(installation) == ["open"])
    [ordered] = again.api("targets/1/probe", {"only": "words"}).json()["rounds"]
    assert unobserved(again, "proxy_died") == 1
    assert "budget" in ordered["problem"]
    assert (
        0
        < before["probe_tokens_today"]
        <= installation.rows("status")[0]["probe_tokens_today"]
        <= 600
    )
