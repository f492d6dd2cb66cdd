"""Halts and reroutes, through the real proxy."""

import asyncio
import gzip
import json
import signal
import ssl
import threading
import time

import anthropic
import httpx2
import openai
import pytest
from aiohttp import web
from google import genai

from tests.support import needs, wire
from tests.support.product import only_probes
from tests.support.sockets import PATH, answering_turns, socket_to
from tests.support.tool_models import ToolEndpoint, scripted
from tests.support.waiting import eventually

OTHER_KEY = "sk-other-0123456789"


def downgrading(seen):
    return wire.chat_answer(seen.json["model"].replace("gpt-4o", "gpt-4o-mini"))


def in_force(proxy, count=1):
    eventually(lambda: proxy.metric("servedby_actions_active") == count)
    time.sleep(0.5)  # The worker tells the proxy just after it has told the store.


def test_a_halt_is_narrow_outlives_a_crash_and_is_lifted_by_resume(
    installation, watching, upstream
):
    installation.configure({"halt_on_mismatch": True})
    proxy, upstream.answer = installation.serve(*watching), downgrading
    proxy.chat(upstream)
    refused = eventually(lambda: (r := proxy.chat(upstream)).status_code == 400 and r.json())
    assert "gpt-4o-mini answered" in refused["error"]["message"]
    assert proxy.chat(upstream, wire.chat_request("o3")).status_code == 200
    upstream.answer = lambda _: wire.chat_answer()
    assert proxy.chat(upstream, key=OTHER_KEY).status_code == 200
    eventually(lambda: "halted" in [row["outcome"] for row in installation.rows("log")])

    proxy.process.kill()
    proxy, calls = installation.serve(*watching), len(upstream.seen)
    assert (proxy.chat(upstream).status_code, len(upstream.seen)) == (400, calls)
    assert "A halt is in force" in installation.invoke("status").stdout

    upstream.answer = downgrading
    assert "Lifted the halt" in installation.invoke("resume").stdout
    eventually(lambda: proxy.chat(upstream).status_code == 200)
    assert [row["state"] for row in installation.rows("actions")] == ["resumed"]


def test_the_official_sdks_show_the_message_and_do_not_retry(installation, plain_upstream):
    names = {
        "gpt-5": "gpt-5-mini",
        "claude-opus-4": "claude-haiku-4",
        "gemini-3-pro": "gemini-3-flash",
    }
    endpoint = ToolEndpoint(**dict.fromkeys(names, scripted("Hi")))

    def answer(seen):
        text = json.dumps(endpoint(seen))
        return next(text.replace(old, new) for old, new in names.items() if old in text).encode()

    installation.configure({"halt_on_mismatch": True})
    proxy, plain_upstream.answer = installation.serve("--upstream", plain_upstream.url), answer
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    gpt = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=wire.KEY)
    claude = anthropic.Anthropic(base_url=proxy.url, api_key=wire.KEY)
    gemini = genai.Client(
        api_key=wire.KEY, http_options={"base_url": proxy.url, "retry_options": {}}
    )
    calls = [
        (
            openai.BadRequestError,
            lambda: gpt.chat.completions.create(model="gpt-5", messages=messages),
        ),
        (
            anthropic.BadRequestError,
            lambda: claude.messages.create(model="claude-opus-4", messages=messages, max_tokens=9),
        ),
        (
            genai.errors.ClientError,
            lambda: gemini.models.generate_content(model="gemini-3-pro", contents="Hi"),
        ),
        (
            openai.BadRequestError,
            lambda: gpt.responses.create(model="gpt-5", input="Hi", stream=True),
        ),
    ]
    for _, call in calls[:3]:
        call()
    in_force(proxy, 3)

    for error, call in calls:
        with pytest.raises(error, match=r"servedby has halted .* Run `servedby resume`"):
            call()
    proxy.stop()
    assert [row["outcome"] for row in installation.rows("log")] == ["ok"] * 3 + ["halted"] * 4


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_upgrade_or_a_dry_run_halts_nothing(installation, watching, upstream, dry_run):
    halt = {"do": "halt", "min_severity": "warning", "dry_run": dry_run}
    marker = {"do": "halt", "models": ["o3"], "dry_run": True}
    installation.configure({"actions": [halt, marker]})
    proxy = installation.serve(*watching)
    upstream.answer = downgrading if dry_run else lambda _: wire.chat_answer("gpt-5")
    proxy.chat(upstream)
    answer, upstream.answer = upstream.answer, lambda _: wire.chat_answer("o3-mini")
    proxy.chat(upstream, wire.chat_request("o3"))
    eventually(lambda: "halt-2" in [row["name"] for row in installation.rows("actions")])

    upstream.answer = answer
    assert proxy.chat(upstream).status_code == 200
    assert [r["state"] for r in installation.rows("actions") if r["model"] == "gpt-4o"] == [
        "dry_run"
    ] * dry_run


def test_only_a_conversation_with_an_id_is_halted(installation, watching, upstream):
    installation.configure({"actions": [{"do": "halt", "scope": "conversation"}]})
    proxy, upstream.answer = installation.serve(*watching), downgrading

    def status(session):
        with proxy.client() as client:
            headers = {"session-id": session} if session else {}
            url = f"{upstream.url}/v1/chat/completions"
            return client.post(url, json=wire.chat_request(), headers=headers).status_code

    eventually(lambda: status("bad") == 400)
    assert [status(None), status(None), status("bad")] == [200, 200, 400]
    upstream.answer = lambda _: wire.chat_answer()
    assert status("good") == 200


def test_a_reroute_uses_the_fallbacks_key_until_probes_see_recovery(
    installation, watching, upstream, plain_upstream
):
    installation.env["FALLBACK_KEY"] = "sk-fallback-0123456789"
    fallback = {
        "base_url": f"{plain_upstream.url}/api/v1",
        "model": "gpt-4.1",
        "api_key_env": "FALLBACK_KEY",
    }
    reroute = {"do": "reroute", "models": ["gpt-4o"], "fallback": fallback}
    installation.configure({"actions": [reroute], "probes": only_probes(tokens={"every": "200ms"})})
    proxy, upstream.answer = installation.serve(*watching), downgrading
    plain_upstream.answer = lambda _: wire.chat_answer("gpt-4.1", "From the fallback")

    def ask():
        headers = {"content-encoding": "gzip", "openai-organization": "ours", "cookie": "a=b"}
        with proxy.client() as client:
            body = gzip.compress(wire.as_bytes(wire.chat_request()))
            url = f"{upstream.url}/v1/chat/completions?key=in-the-query"
            return client.post(url, content=body, headers=headers).text

    proxy.chat(upstream)
    in_force(proxy)
    eventually(lambda: "From the fallback" in ask())
    [seen] = plain_upstream.seen
    assert (seen.path, seen.json) == ("/api/v1/chat/completions", wire.chat_request("gpt-4.1"))
    assert seen.headers["authorization"] == "Bearer sk-fallback-0123456789"
    assert not seen.headers.keys() & {"openai-organization", "cookie", "content-encoding"}
    eventually(lambda: installation.rows("log")[-1]["rerouted_from"] == "gpt-4o")

    upstream.answer = lambda _: wire.chat_answer()
    eventually(lambda: "Hi there" in ask())
    assert [row["state"] for row in installation.rows("actions")] == ["ended"]
    assert {row["kind"] for row in installation.rows("incidents")} == {"model_mismatch"}
    assert all(each.json == wire.chat_request("gpt-4.1") for each in plain_upstream.seen)


def test_a_halt_holds_where_a_reroute_cannot_help(installation, plain_upstream):
    reroutes = [
        {"do": "reroute", "models": ["gpt-4o"], "fallback": {"model": "gpt-5"}},
        {"do": "reroute", "models": ["o3"], "fallback": {"base_url": "http://127.0.0.1:9"}},
    ]
    installation.configure({"actions": reroutes, "halt_on_mismatch": True})
    proxy = installation.serve("--upstream", plain_upstream.url)
    plain_upstream.answer = lambda seen: wire.chat_answer(seen.json["model"] + "-mini")

    def refusal(path, model):
        answer = httpx2.post(proxy.url + path, json=wire.chat_request(model), trust_env=False)
        return answer.text * (answer.status_code == 400)

    eventually(lambda: "halted requests for gpt-5" in refusal("/v1/chat/completions", "gpt-4o"))
    eventually(lambda: "halted requests for o3" in refusal("/v1/completions", "o3"))

    installation.configure(
        {"actions": [{"do": "halt", "name": "halt_on_mismatch", "scope": "conversation"}]}
    )
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: not refusal("/v1/completions", "o3"))


def test_a_reroute_changes_a_model_that_stands_in_the_path(installation, plain_upstream):
    reroute = {"do": "reroute", "models": ["gemini-3-pro"], "fallback": {"model": "gemini-2.5-pro"}}
    installation.configure({"actions": [reroute]})
    proxy = installation.serve("--upstream", plain_upstream.url)
    plain_upstream.answer = lambda _: {"candidates": [], "modelVersion": "gemini-3-flash"}

    def path():
        url = f"{proxy.url}/v1beta/models/gemini-3-pro:generateContent?key={wire.KEY}"
        httpx2.post(url, json={"contents": [{"parts": [{"text": "Hi"}]}]}, trust_env=False)
        return plain_upstream.seen[-1].path

    eventually(lambda: path() == f"/v1beta/models/gemini-2.5-pro:generateContent?key={wire.KEY}")
    assert "model" not in plain_upstream.seen[-1].json


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ({"do": "halt"}, "servedby_halted"),
        ({"do": "reroute", "fallback": {"model": "o3"}}, '"model": "o3"'),
        ({"do": "reroute", "fallback": {"base_url": "http://127.0.0.1:9"}}, "limit_reached"),
    ],
)
def test_actions_hold_on_an_open_socket(installation, watching, upstream, action, expected):
    installation.configure({"actions": [action | {"models": ["gpt-5"]}]})
    proxy = installation.serve(*watching)
    upstream.answer = answering_turns(lambda model: model.replace("gpt-5", "gpt-5-mini"))

    with socket_to(proxy, upstream) as turn:
        eventually(lambda: expected in json.dumps(turn("gpt-5")))
        assert turn("gpt-4o")[-1]["response"]["model"] == "gpt-4o"

    last = eventually(
        lambda: (rows := installation.rows("log"))[-1]["requested_model"] == "gpt-4o" and rows
    )
    assert (last[-2]["outcome"] == "halted" or last[-2]["rerouted_from"], last[-1]["outcome"]) in [
        (True, "ok"),
        ("gpt-5", "ok"),
    ]
    if "limit" in expected:
        tls = ssl.create_default_context(cafile=proxy.ca)
        headers = {"upgrade": "websocket", "connection": "upgrade", "ChatGPT-Account-ID": "1"}
        assert (
            httpx2.get(
                upstream.url + PATH, headers=headers, proxy=proxy.url, verify=tls
            ).status_code
            == 426
        )


@needs.patches
def test_a_halt_leaves_whole_a_message_that_has_half_arrived(installation, watching, upstream):
    installation.configure({"halt_on_mismatch": True})
    proxy, upstream.answer = installation.serve(*watching), answering_turns(lambda _: "gpt-5-mini")
    with socket_to(proxy, upstream) as turn:
        eventually(lambda: turn("gpt-5")[-1]["type"] == "error")
    message, is_half_sent, may_finish = b'{"type": "delta"}', threading.Event(), threading.Event()

    async def in_halves(request):
        await (connection := web.WebSocketResponse(compress=False)).prepare(request)
        frame = bytes([0x81, len(message)]) + message
        request.transport.write(frame[:9])
        await asyncio.sleep(0.3)
        is_half_sent.set()
        await asyncio.to_thread(may_finish.wait, 30)
        request.transport.write(frame[9:])
        await connection.receive()
        return connection

    upstream.answer = lambda _: in_halves
    with socket_to(proxy, upstream) as turn:
        is_half_sent.wait(30)
        assert [event["type"] for event in turn("gpt-5")] == ["error"]
        may_finish.set()
        assert turn.socket.recv(30, decode=False) == message


def test_a_request_too_large_to_analyse_is_still_halted(installation, plain_upstream):
    installation.configure({"halt_on_mismatch": True})
    proxy = installation.serve("--upstream", plain_upstream.url)
    plain_upstream.answer = lambda _: {"candidates": [], "modelVersion": "gemini-3-flash"}

    def status(text):
        url = f"{proxy.url}/v1beta/models/gemini-3-pro:generateContent"
        request = {"contents": [{"parts": [{"text": text}]}]}
        return httpx2.post(url, json=request, trust_env=False, timeout=60).status_code

    eventually(lambda: status("Hi") == 400)

    assert status("x" * 2**26) == 400
    assert max(len(each.body) for each in plain_upstream.seen) < 100


def test_a_quiet_targets_incident_expires_and_its_channel_is_told(
    installation, watching, upstream, plain_upstream
):
    plain_upstream.answer = lambda _: {}
    channel = {"to": "webhook", "url": plain_upstream.url}
    installation.configure({"notify": [channel], "retention": {"quiet_incidents": "1s"}})
    upstream.answer = lambda _: wire.chat_answer("gpt-5-mini")
    installation.serve(*watching).chat(upstream, wire.chat_request("gpt-5"))

    eventually(lambda: len(plain_upstream.seen) == 2)
    last = plain_upstream.seen[-1].json
    assert (last["event"], last["incident"]["resolution"]) == ("resolved", "expired")
    assert last["text"].startswith("[servedby] expired: model mismatch")
