import json
import os
import pty
import signal
import ssl
import subprocess
import sys
import time

import pytest

from tests.support import wire
from tests.support.product import BIN
from tests.support.waiting import eventually

PRINT_ENV = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
COUNT_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
seen = []
while not seen or seen[-1] != signal.SIGUSR1:
    print("waiting", flush=True)
    seen.append(signal.sigwait([signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]))
sys.exit(40 + len(seen) - 1)
"""


@pytest.mark.parametrize(
    ("command", "code"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["no-such-program"], 127)],
)
def test_the_exit_code_passes_through(installation, command, code):
    assert installation.run("run", "--", *command).returncode == code


def test_signals_pass_through(installation):
    command = [BIN / "servedby", "run", sys.executable, "-c", COUNT_SIGNALS]
    run = installation.spawn(command, stdout=subprocess.PIPE)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        run.stdout.readline()
        run.send_signal(number)

    assert run.wait(60) == 42


def test_ctrl_c_in_a_terminal_arrives_once(installation):
    keyboard, terminal = pty.openpty()
    run = installation.spawn(
        [BIN / "servedby", "run", sys.executable, "-c", COUNT_SIGNALS],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.open(os.ttyname(terminal), os.O_RDWR),
    )

    run.stdout.readline()
    os.write(keyboard, b"\x03")
    run.stdout.readline()
    run.send_signal(signal.SIGUSR1)

    assert run.wait(60) == 41


def test_the_bundle_holds_our_ca_the_public_roots_and_the_users_own(installation, upstream_ca):
    installation.env["REQUESTS_CA_BUNDLE"] = str(upstream_ca)

    result = installation.run("run", "--", *PRINT_ENV)

    bundle = json.loads(result.stdout)["SSL_CERT_FILE"]
    subjects = str(ssl.create_default_context(cafile=bundle).get_ca_certs())
    assert "ISRG Root X1" in subjects
    with open(bundle) as file:  # noqa: PTH123
        content = file.read()
    assert (installation.data_dir / "ca.pem").read_text() in content
    assert upstream_ca.read_text() in content
    assert result.stderr.startswith("servedby: no model traffic was seen.")


@pytest.mark.slow
def test_a_running_proxy_is_reused_if_it_does_what_is_asked(installation, proxy):
    def proxy_given(*flags):
        return json.loads(installation.run("run", *flags, "--", *PRINT_ENV).stdout)["HTTPS_PROXY"]

    assert proxy_given() == proxy.url
    assert f"export HTTPS_PROXY={proxy.url}\n" in installation.invoke("env").stdout
    assert proxy_given("--watch", "relay.example.com") != proxy.url
    assert proxy_given("--probe") != proxy.url
    proxy.process.kill()
    proxy.process.wait()
    assert proxy_given() != proxy.url


def test_a_reloaded_proxy_is_judged_by_its_new_config(installation, proxy):
    result = installation.run("run", "--watch", "relay.example.com", "true")
    assert "does not watch relay.example.com" in result.stderr

    installation.invoke("config", "set", "watch", "relay.example.com")
    eventually(lambda: "The config is reloaded" in proxy.output)

    assert json.loads(installation.run("run", *PRINT_ENV).stdout)["HTTPS_PROXY"] == proxy.url


def test_a_probing_proxy_is_not_reused_under_other_probe_settings(installation):
    probing = installation.serve("--probe")
    assert "which sends probes" in installation.run("run", "--", "true").stderr

    installation.configure({"probes": {"borrow_keys": False}})

    assert json.loads(installation.run("run", *PRINT_ENV).stdout)["HTTPS_PROXY"] != probing.url


def test_the_summary_waits_for_a_running_proxy_that_is_behind(installation, watching, upstream):
    installation.configure({"admin_token": "a-token-of-some-length"})
    worker = installation.serve(*watching).worker_pid()
    os.kill(worker, signal.SIGSTOP)
    ask = ["curl", "-s", "--json", json.dumps(wire.chat_request())]
    command = [BIN / "servedby", "run", "--", *ask, f"{upstream.url}/v1/chat/completions"]
    run = installation.spawn(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    try:
        eventually(lambda: upstream.seen)
        time.sleep(1.5)
    finally:
        os.kill(worker, signal.SIGCONT)

    assert "exchanges: 1;" in run.communicate(timeout=60)[1]
