"""Logins, tunnels, a corporate proxy, a constrained CA, and reloads."""

import asyncio
import json
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from aiohttp import web
from cryptography import x509

from tests.support import needs, wire
from tests.support.product import Installation, only_probes
from tests.support.waiting import eventually, fetch


def post(url, through=None, trusting=None, **more):
    tls = ssl.create_default_context(cafile=trusting)
    path = f"{url}/v1/chat/completions"
    return httpx2.post(
        path, json=wire.chat_request(), proxy=through, verify=tls, trust_env=False, **more
    )


def with_login(proxy, login="app:p%40ss"):
    return proxy.url.replace("//", f"//{login}@")


def test_logins_guard_both_ports_and_go_no_further(
    installation, watching, upstream, plain_upstream
):
    (installation.folder / "token").write_text("t0ken\n")
    installation.env["SERVEDBY_PROXY_LOGIN"] = "app:p@ss"
    installation.configure({"admin_token": {"file": "token"}})
    proxy = installation.serve(*watching)

    for wrong in (proxy.url, with_login(proxy, "app:no")):
        with pytest.raises(httpx2.ProxyError, match="407"):
            post(upstream.url, wrong, proxy.ca)
        assert post(plain_upstream.url, wrong).status_code == 407
    assert upstream.seen + plain_upstream.seen == []
    assert post(upstream.url, with_login(proxy), proxy.ca).status_code == 200
    assert post(plain_upstream.url, with_login(proxy)).status_code == 200
    assert not any(
        "proxy-authorization" in seen.headers for seen in upstream.seen + plain_upstream.seen
    )
    assert with_login(proxy) in installation.run("env").stdout

    metrics = f"{proxy.admin_url}/metrics"
    assert httpx2.get(metrics, trust_env=False).status_code == 401
    assert (
        httpx2.get(metrics, headers={"Authorization": "Bearer t0ken"}, trust_env=False).status_code
        == 200
    )


def test_each_open_port_needs_its_own_login(installation):
    installation.env["SERVEDBY_PROXY_LOGIN"] = "app:pass"
    result = installation.run("serve", "--listen", "0.0.0.0:0", "--admin", "0.0.0.0:0")

    assert (result.returncode, "Set admin_token" in result.stderr) == (2, True)


def test_an_allow_list_closes_other_hosts(installation, watching, upstream, plain_upstream):
    installation.configure({"tunnel": [f"localhost:{plain_upstream.port}"]})
    proxy = installation.serve(*watching)

    assert proxy.chat(upstream).status_code == 200
    assert post(f"http://localhost:{plain_upstream.port}", proxy.url).status_code == 200
    assert post(plain_upstream.url, proxy.url).status_code == 403
    with pytest.raises(httpx2.ProxyError, match="403"):
        post(f"https://localhost:{upstream.port}", proxy.url)


@pytest.mark.parametrize("mode", ["forward", "base URL"])
@pytest.mark.slow
def test_traffic_and_probes_go_through_a_corporate_proxy(
    installation, tmp_path_factory, upstream, upstream_ca, watching, mode
):
    """The corporate proxy is another of ours, which inspects TLS and so logs all that passes."""
    outer = Installation(tmp_path_factory.mktemp("outer"))
    outer.processes = installation.processes
    outer.configure({"proxy_login": "corp:s3cret"})
    corporate = outer.serve(*watching)
    installation.env["SERVEDBY_VIA"] = with_login(corporate, "corp:s3cret")
    installation.configure({"upstream_ca": str(corporate.ca), "probes": only_probes(tokens={})})

    if mode == "forward":
        proxy = installation.serve("--watch", upstream.host)
        assert proxy.chat(upstream).status_code == 200
    else:
        proxy = installation.serve("--upstream", upstream.url)
        assert post(proxy.url, headers={"Authorization": f"Bearer {wire.KEY}"}).status_code == 200

    assert len(outer.logged(1 + 6)) >= 7
    assert len(installation.logged(1)) == 1
    assert not any("proxy-authorization" in seen.headers for seen in upstream.seen)
    assert "s3cret" not in proxy.output


def test_a_constrained_ca_vouches_for_the_watched_hosts_alone(installation, upstream, upstream_ca):
    settings = {
        "constrain_ca": True,
        "watch": ["localhost", "*.example.com"],
        "upstream_ca": str(upstream_ca),
    }
    installation.configure(settings)
    proxy = installation.serve()
    limits = x509.load_pem_x509_certificate(
        proxy.ca.read_bytes()
    ).extensions.get_extension_for_class(x509.NameConstraints)

    assert post(f"https://localhost:{upstream.port}", proxy.url, proxy.ca).status_code == 200
    assert post(upstream.url, proxy.url, upstream_ca).status_code == 200
    assert [each.value for each in limits.value.permitted_subtrees] == ["example.com", "localhost"]
    assert (limits.critical, len(limits.value.excluded_subtrees)) == (True, 2)

    installation.configure(settings | {"watch": ["localhost", "api.openai.com"]})
    assert (
        "made for other hosts" in installation.run("serve", "--listen", "0", "--admin", "0").stderr
    )


def test_sighup_reloads_and_a_bad_config_changes_nothing(
    installation, upstream, upstream_ca, plain_upstream
):
    installation.configure({"watch": [plain_upstream.host]})
    proxy = installation.serve("--log-json", "--log-exchanges")
    post(plain_upstream.url, proxy.url)

    def reload(config, times):
        installation.configure(config)
        proxy.process.send_signal(signal.SIGHUP)
        eventually(lambda: proxy.output.count("reloaded") == times)

    good = {
        "watch": [upstream.host],
        "upstream_ca": str(upstream_ca),
        "prices": {"gpt-4o": {"input": 1e6, "output": 0}},
    }
    reload(good, 1)
    for times, bad in enumerate(
        (
            "wach: []",
            good | {"database": "postgresql:///x"},
            {"notify": [{"to": "slack", "url": {"env": "UNSET"}}]},
        ),
        2,
    ):
        reload(bad, times)
    eventually(lambda: proxy.metric("servedby_config_current") == 0)

    assert proxy.chat(upstream).status_code == 200
    assert installation.configure(good)
    assert installation.logged(2)[-1]["cost_usd"] == 11
    eventually(lambda: proxy.metric("servedby_requests_total") == 2)
    lines = [json.loads(line) for line in proxy.output.splitlines()]
    assert [line["level"] for line in lines].count("error") == 3
    assert {"model": "gpt-4o", "identity": "same"}.items() <= lines[-1].items()


def test_a_reload_lets_a_running_rollback_finish(installation, plain_upstream):
    gate = installation.folder / "go on"
    waits = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)"
    installation.configure(
        {"actions": [{"do": "rollback", "command": [sys.executable, "-c", waits]}]}
    )
    proxy = installation.serve("--upstream", plain_upstream.url)
    plain_upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
    post(proxy.url)
    eventually(lambda: [row["state"] for row in installation.rows("actions")] == ["running"])
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: "is reloaded" in proxy.output)
    time.sleep(0.5)
    gate.touch()

    eventually(lambda: [row["state"] for row in installation.rows("actions")] == ["done"])


def test_sigterm_moves_busy_clients_on_without_cutting_a_request(installation, plain_upstream):
    async def slowly(_):
        await asyncio.sleep(0.3)
        return web.json_response(wire.chat_answer())

    def keep_asking(pause_s):
        time.sleep(pause_s)
        with httpx2.Client(trust_env=False) as client, pytest.raises(httpx2.ConnectError):  # noqa: PT012
            while True:
                client.post(f"{proxy.url}/v1/chat/completions", json=wire.chat_request())

    plain_upstream.answer = lambda _: slowly
    proxy = installation.serve("--upstream", plain_upstream.url)
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", proxy.port)):
        clients = pool.map(keep_asking, (0, 0.1, 0.2))
        installation.logged(4)
        assert proxy.stop() == 0
        list(clients)

    assert [row["outcome"] for row in installation.rows("log")] == ["ok"] * len(plain_upstream.seen)
    if needs.IS_PATCHED:  # Otherwise idle connections are cut at exit, and asyncio says so.
        assert "error" not in proxy.output


@pytest.mark.slow
def test_field_case_18_invented_names_leave_room_for_real_ones(installation, plain_upstream):
    plain_upstream.answer = lambda seen: b"".join(wire.chat_stream(seen.json["model"]))
    proxy = installation.serve("--upstream", plain_upstream.url)
    names = ["gpt-4o", *(f"invented-{n}" for n in range(10_000)), "gpt-5", *["house-model"] * 6]
    with httpx2.Client(trust_env=False) as client:
        for name in names:
            client.post(f"{proxy.url}/v1/chat/completions", json=wire.chat_request(name))
            plain_upstream.seen.clear()
    eventually(lambda: proxy.metric("servedby_requests_total") == len(names), 180)

    metrics = fetch(f"{proxy.admin_url}/metrics")
    assert sum(not line.startswith("#") for line in metrics.splitlines()) < 20_000
    for real in ("gpt-4o", "gpt-5", "house-model"):
        assert proxy.metric("servedby_requests_total", model=real) >= 1
        assert proxy.metric("servedby_target_verdict", model=real) == 1
    assert proxy.metric("servedby_requests_total", model="other") > 9800
    lint = subprocess.run([needs.program("promtool"), "check", "metrics"], input=metrics, text=True)
    assert lint.returncode == 0
