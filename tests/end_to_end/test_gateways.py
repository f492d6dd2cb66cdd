"""Probes that go the app's way through a gateway, with its key, and must do it no harm."""

import httpx2
import pytest
from aiohttp import web

from tests.support import wire
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.providers import OpenRouter
from tests.support.waiting import eventually

OFTEN = {"every": "50ms"}
CACHING = {
    "cf-aig-cache-key": "greeting",
    "cf-aig-cache-ttl": "3600",
    "x-openrouter-cache": "true",
    "helicone-cache-seed": "7",
    "idempotency-key": "once",
    "x-idempotency-key": "once",
    "if-none-match": "abc",
}
ROUTING = {
    "tenant-id": "blue",
    "team": "search",
    "hosting-region": "eu",
    "accept-language": "de",
    "x-portkey-config": "pc-1",
    "x-never-heard-of": "1",
}


def test_probes_and_forks_keep_routing_and_drop_what_steers_a_cache(
    installation, watching, upstream
):
    upstream.answer = Endpoint()
    installation.configure({"probes": only_probes(tokens=OFTEN)})
    proxy = installation.serve(*watching)
    request = wire.chat_request() | {"cache_key": "greeting", "prompt_cache_key": "thread"}
    with proxy.client() as client:
        url = f"{upstream.url}/v1/chat/completions?api-version=2025-01-01"
        client.post(url, json=request, headers=CACHING | ROUTING)
    [row] = installation.logged(1)
    eventually(lambda: len(upstream.seen) > 6)
    installation.invoke("probe", "now", "--conversation", row["conversation"])

    app, *probes = upstream.seen
    assert app.headers.items() >= CACHING.items()
    for seen in probes:
        assert not seen.headers.items() & CACHING.items()
        assert seen.headers.items() >= (ROUTING | {"cf-aig-skip-cache": "true"}).items()
        assert seen.path == app.path
        assert "cache_key" not in seen.json
    assert any(seen.json.get("prompt_cache_key") == "thread" for seen in probes)


def test_a_routers_pin_is_copied_and_its_provider_recorded(installation):
    pin = {"order": ["together"], "allow_fallbacks": False, "data_collection": "deny"}
    hosts = [{"names": "127.0.0.1", "dates_month_first": True}]
    installation.configure({"probes": only_probes(tokens=OFTEN), "hosts": hosts})
    proxy = installation.serve()
    with OpenRouter() as router, proxy.client(key=router.key) as client:
        request = wire.chat_request() | {"model": "qwen/qwen3-235b-a22b-2507", "provider": pin}
        client.post(f"{router.base_url}/chat/completions", json=request)
        eventually(lambda: len(router.requests) > 6)

    assert all(each.json["provider"] == pin for each in router.requests)
    assert [(r["provider"], r["identity"]) for r in installation.rows("log")] == [
        ("Together", "same")
    ]


def test_a_coding_plan_is_left_alone_and_the_user_is_told(installation, watching, upstream):
    installation.configure({"probes": only_probes(tokens=OFTEN)})
    proxy = installation.serve(*watching)
    with proxy.client() as client:
        client.post(f"{upstream.url}/api/coding/paas/v4/chat/completions", json=wire.chat_request())

    eventually(lambda: "coding plan" in proxy.output)

    assert "`sender`" in installation.invoke("status").stdout
    result = installation.invoke("probe", "now")
    assert (result.exit_code, "coding plan" in result.stderr, len(upstream.seen)) == (3, True, 1)


@pytest.mark.slow
def test_probe_now_says_why_it_left_a_second_key_out(installation, watching, upstream):
    installation.configure({"probes": only_probes(tokens={"enabled": True}, mode="nudge")})
    proxy = installation.serve(*watching)
    for key in (wire.KEY, "sk-second-0123456789abcdef"):
        proxy.chat(upstream, key=key)
    first, second = (row["account"] for row in installation.logged(2))

    result = installation.invoke("probe", "now")

    assert first in result.stdout
    reason, command = result.stderr.splitlines()
    assert f"account {second}, was not probed. Probes at this host are paid for with" in reason
    assert command == f"""  servedby config set probes.borrow_accounts '["{second}"]'"""


@pytest.mark.parametrize("source", ["borrowed", "file"])
def test_a_rotated_key_is_picked_up_without_a_restart(installation, watching, upstream, source):
    def use(key):
        if key != valid[0]:
            valid[0] = key
            path.write_text(key)
        if source == "borrowed":
            proxy.chat(upstream, key=key)

    def answer(seen):
        if seen.headers["authorization"] != f"Bearer {valid[0]}":
            return web.json_response({"error": {"code": "invalid_api_key"}}, status=401)
        probes.append(valid[0]) if "temperature" in seen.json else None
        return wire.chat_answer()

    valid, probes, path = ["sk-old-0123456789"], [], installation.folder / "key"
    path.write_text(valid[0])
    target = {"base_url": upstream.url, "model": "gpt-4o", "api_key_file": str(path)}
    upstream.answer = answer
    installation.configure(
        {"probes": only_probes(tokens=OFTEN), "targets": [target] * (source == "file")}
    )
    proxy = installation.serve(*watching)
    use("sk-old-0123456789")
    eventually(lambda: probes)

    # A key is kept only from a request that comes after the old one was refused.
    eventually(lambda: use("sk-new-0123456789") or "sk-new-0123456789" in probes)

    assert b"sk-new" not in installation.stored_bytes()


def test_base_url_mode_adds_the_upstreams_query(installation, plain_upstream):
    proxy = installation.serve("--upstream", f"{plain_upstream.url}/openai?api-version=1")

    for path in ("/chat/completions", "/chat/completions?api-version=2"):
        httpx2.post(proxy.url + path, json=wire.chat_request(), trust_env=False)

    assert [seen.path for seen in plain_upstream.seen] == [
        f"/openai/chat/completions?api-version={n}" for n in (1, 2)
    ]
