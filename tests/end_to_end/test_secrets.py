"""Field case 17 and its kin: what is planted in traffic and config must show up nowhere."""

import base64
import json
import socket

import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.sockets import answering_turns, socket_to
from tests.support.waiting import eventually, fetch, free_port

PLANTED = "zqplanted"
KEY, PHRASE = f"sk-{PLANTED}-0123456789", f"the {PLANTED} merger closes on Friday"


def send_raw(proxy, text):
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as raw:
        raw.sendall(text.encode())
        return raw.recv(65536).decode(errors="replace")


def plant_in_traffic(proxy, upstream, nobody):
    """Return the error pages that the proxy itself made."""
    request = wire.chat_request(prompt=PHRASE, user=PHRASE, metadata={"user_id": PHRASE})
    request["messages"].insert(0, {"role": "system", "content": PHRASE})
    call = {"id": "1", "function": {"name": "look_up", "arguments": json.dumps({PHRASE: PHRASE})}}
    calling = [
        {"message": {"content": PHRASE, "tool_calls": [call]}, "finish_reason": "tool_calls"}
    ]
    echo = {"error": {"code": KEY, "type": PHRASE, "message": f"Bad key {KEY} for {PHRASE}"}}
    answers = [
        wire.chat_answer(text=PHRASE),
        wire.chat_answer("gpt-4o-mini", choices=calling, id=KEY, system_fingerprint=KEY),
        web.json_response(echo, status=401, headers={"x-request-id": KEY, "set-cookie": KEY}),
        web.Response(text=f"<html>{KEY} {PHRASE}", status=500),
        b"".join(wire.sse(wire.chat_chunk({"content": PHRASE}), echo)),
    ]
    headers = dict.fromkeys(("cookie", "session-id", "x-gateway-token", "referer"), KEY)
    path = f"/v1/chat/completions?key={KEY}"
    with proxy.client(key=KEY) as client:
        for answer in answers:
            upstream.answer = lambda seen, answer=answer: answer if b"merger" in seen.body else {}
            client.post(upstream.url + path, json=request, headers=headers)
        refused = [
            client.post(f"{s}://{nobody}{path}", json=request).text for s in ("http", "https")
        ]
    upstream.answer = answering_turns()
    with socket_to(proxy, upstream) as turn:
        turn("gpt-5")
    for text in (
        f"POST http://me:{KEY}@{nobody}{path} HTTP/1.1\r\nContent-Length: 2\r\n\r\n{{}}",
        f"CONNECT me:{KEY}@{nobody} HTTP/1.1\r\n\r\n",
        f"GET /?key={KEY} HTTP/1.1\r\nAuthorization {KEY}\r\n\r\n",
        f"{PHRASE}\r\n\r\n",
    ):
        page = send_raw(proxy, text)
        if needs.IS_PATCHED:  # Otherwise it quotes the request to its sender, as the docs warn.
            refused.append(page)
    return refused


@pytest.mark.parametrize("log_flag", ["--log-exchanges", "--log-json"])
def test_nothing_planted_comes_out(installation, watching, upstream, plain_upstream, log_flag):
    nobody = f"127.0.0.1:{free_port()}"
    plain_upstream.answer = lambda _: web.Response(text=f"no such hook: {KEY}", status=500)
    hooks = [f"{plain_upstream.url}/{KEY}?t={KEY}", f"http://me:{KEY}@{nobody}/{KEY}"]
    notify = [{"to": "webhook", "url": url, "secret": KEY} for url in hooks]
    installation.configure({"probes": only_probes(), "notify": notify})
    proxy = installation.serve(*watching, "--watch", nobody, "--log-exchanges", log_flag)

    shown = plant_in_traffic(proxy, upstream, nobody)
    first, *_ = installation.logged(8)
    echo = web.json_response({"error": {"message": f"Bad key {KEY}: {PHRASE}"}}, status=401)
    for answer in (lambda _: web.Response(body=echo.body, status=401), Endpoint(says=f"{KEY}")):
        upstream.answer = answer
        shown.append(proxy.api("targets/1/probe", {"only": "words"}).raise_for_status().text)
    upstream.answer = Endpoint(says=PHRASE)
    shown.append(proxy.api("targets/1/probe", {"conversation": first["conversation"]}).text)
    eventually(lambda: [bool(row["detail"]) for row in installation.rows("actions")] == [True] * 2)

    for path in (
        *("overview", "comparison", "settings", "conversations", "targets/1", "targets/1/report"),
        *("rounds/p1", "rounds/p2", "rounds/p3", f"conversations/{first['conversation']}"),
    ):
        shown.append(proxy.api(path).raise_for_status().text)
    for command in (
        *("log", "log --json", "log --csv", "status", "status --json", "incidents --json"),
        *("explain 1", "explain p2", "actions", "report", "report --format html", "config get"),
    ):
        shown.append(installation.invoke(*command.split()).output)
    shown.append(installation.invoke("notify", "test").output)
    shown += [fetch(f"{proxy.admin_url}/metrics"), installation.stored_bytes().decode("latin-1")]
    shown += [seen.body.decode() for seen in plain_upstream.seen]
    proxy.process.kill()
    shown.append(proxy.output)

    assert plain_upstream.seen[0].json["incident"]["kind"] == "model_mismatch"
    for text in shown:
        place = text.lower().find(PLANTED)
        assert place < 0, text[max(place - 200, 0) : place + 100]
        assert base64.b64encode(KEY.encode()).decode()[:20] not in text
