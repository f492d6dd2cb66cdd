"""`/readyz` and `/healthz` of the real proxy."""

import os
import signal
import socket
from contextlib import ExitStack

import httpx2
import psutil
import pytest

from tests.support.waiting import eventually, fetch

QUICKLY = """
from servedby.proxy import health, trial
health.TRIAL_EVERY_S = health._RETRY_S = 0.05
"""
# As a mitmproxy would that has changed in a way that no check saw.
SWALLOWS_CHUNKS_ON_A_SIGNAL = """
import signal
from mitmproxy.proxy.layers.http import HttpStream
from servedby.patches.lanes import Lane
def swallow(*_):
    trial.PATIENCE_S = 0.3
    Lane.forward = lambda *_: None
    HttpStream.state_stream_response_body = lambda *_: iter([])
signal.signal(signal.SIGUSR1, swallow)
"""
FREEZES_ON_A_SIGNAL = """
import signal, time
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(10))
"""


def ask(proxy, path):
    answer = httpx2.get(proxy.admin_url + path, trust_env=False, timeout=30)
    return answer.status_code, answer.text.strip()


def test_our_request_is_no_traffic_and_fails_when_streams_hang(installation, upstream):
    installation.env["SERVEDBY_PROXY_LOGIN"] = "user:password"
    proxy = installation.serve(
        "--upstream", upstream.url, after=QUICKLY + SWALLOWS_CHUNKS_ON_A_SIGNAL
    )
    assert eventually(lambda: proxy.metric("servedby_ready")) == 1

    proxy.process.send_signal(signal.SIGUSR1)

    eventually(lambda: "did not pass" in ask(proxy, "/readyz")[1])
    assert ask(proxy, "/healthz") == (200, "ok")
    eventually(lambda: not proxy.metric("servedby_ready"))
    assert proxy.metric("servedby_unobserved_total") == 0
    assert (upstream.seen, installation.rows("log")) == ([], [])


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="It needs Linux.")
def test_it_says_when_descriptors_have_run_out(installation):
    proxy = installation.serve(after=QUICKLY)
    process = psutil.Process(proxy.process.pid)
    process.rlimit(psutil.RLIMIT_NOFILE, (64, 64))  # Enough for eight clients.

    with ExitStack() as cleanup:

        def connect():
            return cleanup.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))

        for _ in range(80):
            connect()
        # The proxy's own request may have held the last place just then.
        eventually(lambda: connect() and ask(proxy, "/readyz")[0] == 503)
        assert ask(proxy, "/healthz") == (200, "ok")

    eventually(lambda: fetch(f"{proxy.admin_url}/readyz"))


@pytest.mark.slow
def test_a_frozen_loop_or_process_is_not_ok(installation):
    proxy = installation.serve(after=FREEZES_ON_A_SIGNAL)

    proxy.process.send_signal(signal.SIGUSR1)
    eventually(lambda: ask(proxy, "/healthz") == (503, "not ok: the proxy's event loop is frozen"))
    assert ask(proxy, "/readyz")[0] == 503
    eventually(lambda: fetch(f"{proxy.admin_url}/readyz"))

    os.kill(proxy.process.pid, signal.SIGSTOP)
    try:
        assert ask(proxy, "/healthz") == (503, "not ok: the proxy is frozen")
    finally:
        os.kill(proxy.process.pid, signal.SIGCONT)
    eventually(lambda: fetch(f"{proxy.admin_url}/readyz"))
