"""Faults of ours never reach a request."""

import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support import wire
from tests.support.upstream import Lockstep
from tests.support.waiting import eventually, fetch, free_port


def test_a_dead_worker_breaks_no_request_and_loses_none(installation, proxy, upstream):
    worker = proxy.worker_pid()
    os.kill(worker, signal.SIGSTOP)
    statuses = [proxy.chat(upstream).status_code for _ in range(5)]
    assert fetch(f"{proxy.admin_url}/healthz") == "ok\n"
    assert fetch(f"{proxy.admin_url}/readyz") == "ready\n"
    os.kill(worker, signal.SIGKILL)
    assert fetch(f"{proxy.admin_url}/readyz") == "ready\n"
    statuses += [proxy.chat(upstream).status_code for _ in range(5)]

    assert statuses == [200] * 10
    assert len(installation.logged(10)) == 10
    assert proxy.metric("servedby_worker_restarts_total") == 1


def test_a_locked_store_breaks_no_request_and_loses_none(installation, proxy, upstream):
    installation.rows("log")
    with closing(sqlite3.connect(installation.data_dir / "servedby.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert proxy.chat(upstream).status_code == 200
        eventually(lambda: proxy.metric("servedby_store_failures_total"))
        assert proxy.chat(upstream).status_code == 200

    assert len(installation.logged(2)) == 2


def test_a_damaged_store_breaks_no_request(installation, watching, upstream):
    installation.data_dir.mkdir()
    (installation.data_dir / "servedby.db").write_bytes(b"not a database" * 100)
    proxy = installation.serve(*watching)

    assert proxy.chat(upstream).status_code == 200

    assert "servedby_store_up 0" in fetch(f"{proxy.admin_url}/metrics")
    result = installation.invoke("status")
    assert result.exit_code == 3
    assert "servedby.db: file is not a database" in result.stderr
    proxy.process.kill()


def test_sigterm_lets_a_stream_finish_and_stores_it(installation, proxy, upstream):
    stream = Lockstep(wire.chat_stream())
    upstream.answer = lambda _: stream
    url, received = f"{upstream.url}/v1/chat/completions", []

    with proxy.client() as client, client.stream("POST", url, json=wire.chat_request()) as sent:
        proxy.process.terminate()
        eventually(lambda: not fetch(f"{proxy.admin_url}/readyz"))
        for chunk in sent.iter_raw():
            received.append(chunk)
            stream.next()

    assert received == wire.chat_stream()
    assert proxy.process.wait(60) == 0
    assert [row["outcome"] for row in installation.rows("log")] == ["ok"]


def test_the_worker_does_not_outlive_a_killed_proxy(proxy):
    def admin_port_is_free():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", proxy.admin_port)) != 0

    proxy.process.kill()

    eventually(admin_port_is_free)


@pytest.mark.parametrize(("busy", "free"), [("--listen", "--admin"), ("--admin", "--listen")])
def test_a_busy_port_is_named_with_its_flag(installation, busy, free):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = installation.run("serve", busy, f"127.0.0.1:{port}", free, free_port())

    assert result.returncode == 2
    assert result.stderr == (
        f"Error: Port {port} on 127.0.0.1 is already in use. "
        f"Choose another with {busy} HOST:PORT.\n"
    )


def test_listening_beyond_loopback_must_be_asked_for(installation):
    result = installation.run("serve", "--listen", f"0.0.0.0:{free_port()}")

    assert result.returncode == 2
    assert "--open-access" in result.stderr


def test_a_missing_key_variable_stops_the_start(installation):
    target = {"base_url": "http://127.0.0.1:1/v1", "model": "m", "api_key_env": "RELAY_KEY"}
    installation.configure({"targets": [target], "listen": 0, "admin": 0})

    result = installation.run("serve", "--probe")

    assert result.returncode == 2
    assert "RELAY_KEY does not hold a key" in result.stderr
