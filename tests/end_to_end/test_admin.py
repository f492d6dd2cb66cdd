"""The admin port's guards and API, without a browser."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from servedby.config import Config
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.product import only_probes
from tests.support.waiting import eventually


def test_other_sites_are_kept_out(installation, proxy):
    hide = {"hide_titles": True}
    form = httpx2.post(f"{proxy.admin_url}/api/settings", content=b'{"hide_titles": true}')
    refused = [
        proxy.api("overview", Host="evil.example"),
        proxy.api("overview", Host=f"127.0.0.1.evil.example:{proxy.admin_port}"),
        proxy.api("../metrics", Host="evil.example"),
        proxy.api("settings", hide, Origin="http://evil.example"),
        proxy.api("settings", hide, Origin="http://127.0.0.1:1"),
        proxy.api("settings", hide, Origin="null"),
        proxy.api("settings", hide, **{"Sec-Fetch-Site": "same-site"}),
        form,
    ]

    assert [each.status_code for each in refused] == [403] * len(refused)
    assert not (installation.data_dir / "config.yaml").exists()
    assert proxy.api("settings", hide, Origin=proxy.admin_url).status_code == 200
    assert "default-src 'none'" in refused[0].headers["content-security-policy"]
    installation.invoke("config", "set", "admin_hosts", "[panel.example]")
    eventually(lambda: proxy.api("overview", Host="panel.example").status_code == 200)


def test_bad_requests_get_a_reason(installation, proxy, upstream):
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
    proxy.chat(upstream)
    installation.logged(1)
    rollback = [{"do": "rollback", "command": ["true"]}]

    answers = [
        proxy.api("settings", {"actions": rollback}),
        proxy.api("settings", {"probes.mode": "often"}),
        proxy.api("settings", [1]),
        proxy.api("conversations?before=soon"),
        proxy.api("targets/9"),
        proxy.api("targets/1/probe", {}),
        proxy.api("incidents/1/mine", {}),
    ]

    assert [each.json()["error"] for each in answers] == [
        *("bad_setting", "bad_setting", "bad_request", "bad_request"),
        *("not_found", "probing_off", "not_yours"),
    ]


@pytest.mark.slow
def test_a_reload_does_not_leave_a_probe_waiting(installation, watching, upstream):
    installation.configure({"probes": only_probes()})
    proxy = installation.serve(*watching)
    proxy.chat(upstream)
    eventually(lambda: proxy.api("targets/1").json().get("obstacle", "no target yet") is None)
    upstream.answer = lambda _: lambda _: asyncio.Event().wait()

    with ThreadPoolExecutor(1) as thread:
        pressed = thread.submit(proxy.api, "targets/1/probe", {"only": "tokens"})
        eventually(lambda: len(upstream.seen) > 1)
        proxy.api("settings", {"hide_titles": True})

        assert pressed.result().json()["obstacle"]["code"] == "nothing_run"


def test_conversations_come_in_pages_each_with_its_own_verdict(installation, store, proxy):
    def turn(name, age_s, served="gpt-4o"):
        answer = wire.chat_answer(served)
        return wire.capture(response=answer, headers={"session-id": name}, time=now - age_s)

    now = (installation.data_dir / "ca.pem").stat().st_mtime
    old = [turn("too old", 49 * 3600), turn("long", 9000)]
    turns = [*old, *(turn(str(n), 100 - n) for n in range(40)), turn("long", 0, "gpt-4o-mini")]
    Ingest(store, wire.HASHER, Config())(turns)

    first = proxy.api("conversations").json()
    second = proxy.api(f"conversations?before={first['before']}").json()

    listed = first["conversations"] + second["conversations"]
    assert [(c["verdict"], c["exchanges"]) for c in listed] == [("downgraded", 2)] + [
        ("match", 1)
    ] * 40
    assert second["before"] is None


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"]
)
def test_the_proxy_is_no_way_into_the_admin_port(proxy, host):
    place = f"{host}:{proxy.admin_port}"
    request = f"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1:{proxy.admin_port}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as plain:
        plain.sendall(request.replace("/healthz", f"http://{place}/healthz").encode())
        assert plain.recv(4096).startswith(b"HTTP/1.1 403")
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as tunnel:
        tunnel.sendall(f"CONNECT {place} HTTP/1.1\r\n\r\n".encode())
        assert tunnel.recv(4096).startswith(b"HTTP/1.1 403")
