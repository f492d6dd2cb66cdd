"""When something of ours runs out or breaks, we say so, with a remedy, and blame no provider."""

import asyncio
import os
import resource
import shutil
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.product import NO_TRIALS
from tests.support.uploading import ANSWER, End, head, request_of
from tests.support.waiting import eventually

CLIENTS = 300
OURS = "servedby has run out of file descriptors"
BODY = request_of(10)


def limited(soft, hard):
    return (
        f"{NO_TRIALS}import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft}, {hard}))"
    )


def all_at_once(proxy, upstream):
    """No answer is sent until every client has been turned away or has reached the upstream."""
    may_answer = []

    async def later(_):
        while not may_answer:
            await asyncio.sleep(0.05)
        return web.Response(body=ANSWER)

    upstream.answer = lambda _: later
    with ExitStack() as cleanup:
        clients = []
        for _ in range(CLIENTS):
            clients.append(cleanup.enter_context(closing(End.to(proxy.port))))
            clients[-1].send(head(len(BODY)) + BODY)
        eventually(lambda: len(upstream.seen) + sum(c.has_news for c in clients) == CLIENTS)
        may_answer.append(True)
        return [client.read_answer() for client in clients]


def assert_no_provider_is_blamed(installation, proxy):
    assert OURS in proxy.output
    assert {each["kind"] for each in eventually(lambda: installation.rows("incidents"))} == {
        "blind"
    }
    assert proxy.metric("servedby_requests_total", outcome="failed") == 0
    assert "failed" not in {row["outcome"] for row in installation.rows("log")}


@pytest.mark.slow
def test_a_low_soft_limit_is_raised(installation, plain_upstream):
    proxy = installation.serve("--upstream", plain_upstream.url, after=limited(256, 4096))

    assert all_at_once(proxy, plain_upstream) == [(200, ANSWER)] * CLIENTS
    assert len(installation.logged(CLIENTS)) == CLIENTS
    assert installation.rows("incidents") == []


@pytest.mark.slow
@needs.patches
def test_past_a_hard_limit_clients_are_told_and_counted(installation, plain_upstream):
    proxy = installation.serve("--upstream", plain_upstream.url, after=limited(256, 256))

    answers = all_at_once(proxy, plain_upstream)

    refused = [each for each in answers if each != (200, ANSWER)]
    assert 0 < len(refused) < 200
    assert all(status == 503 and OURS in body.decode() for status, body in refused)
    eventually(
        lambda: proxy.metric("servedby_unobserved_total", reason="out_of_resources") == len(refused)
    )
    assert len(installation.logged(CLIENTS - len(refused))) == CLIENTS - len(refused)
    assert_no_provider_is_blamed(installation, proxy)


@pytest.mark.slow
@pytest.mark.parametrize("spare", [0, 1])
def test_a_connection_that_we_cannot_make_is_not_the_upstreams_failure(
    installation, upstream, upstream_ca, spare
):
    """With one descriptor to spare, it is the trusted roots that cannot be opened."""
    proxy = installation.serve(
        "--upstream", upstream.url, "--upstream-ca", upstream_ca, after=NO_TRIALS
    )
    pid = proxy.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    with closing(End.to(proxy.port)) as client:
        ours, connections = client.socket.getsockname(), psutil.Process(pid).net_connections
        eventually(lambda: ours in [each.raddr for each in connections()])
        used = set(map(int, os.listdir(f"/proc/{pid}/fd")))  # noqa: PTH208
        free = sorted(set(range(1000)) - used)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
        client.send(head(len(BODY)) + BODY)
        status, page = client.read_answer()
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    assert status == 502
    assert OURS in page.decode() or (spare and os.environ.get("SERVEDBY_PATCHES") == "false")
    [row] = installation.logged(1)
    assert (row["requested_model"], row["error"]) == ("gpt-4o", "servedby_out_of_files")
    assert_no_provider_is_blamed(installation, proxy)


@pytest.mark.slow
def test_a_worker_that_cannot_be_started_is_started_later(installation, proxy, upstream):
    pid = proxy.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    os.kill(proxy.worker_pid(), 9)
    eventually(lambda: f"The worker stopped ({OURS}" in proxy.output)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    assert proxy.chat(upstream).status_code == 200
    installation.logged(1)
    assert_no_provider_is_blamed(installation, proxy)


@pytest.mark.slow
def test_runs_program_gets_the_users_own_limit(installation):
    script = (
        "import os, resource as r;"
        "print(*(r.prlimit(p, r.RLIMIT_NOFILE)[0] for p in (0, os.getppid())))"
    )

    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 4096))

    script = f"import time; time.sleep(1); {script}"
    result = installation.run("run", "--", sys.executable, "-c", script, preexec_fn=lower)

    assert result.stdout.split() == ["256", "4096"]


@pytest.mark.slow
def test_a_damaged_database_stops_no_traffic_and_its_remedy_works(
    installation, store, watching, upstream, tmp_path
):
    database = installation.data_dir / "servedby.db"
    database.write_bytes(b"damaged" * 1000)
    proxy = installation.serve(*watching)

    assert proxy.chat(upstream).json() == wire.chat_answer()
    remedy = "move servedby.db, servedby.db-wal and servedby.db-shm out of their folder"
    eventually(lambda: remedy in proxy.output)
    assert remedy in proxy.api("overview").json()["message"]

    proxy.stop()
    for file in installation.data_dir.glob("servedby.db*"):
        shutil.move(file, tmp_path)
    installation.serve(*watching).chat(upstream)
    assert len(installation.logged(1)) == 1
