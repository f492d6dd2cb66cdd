"""What the user is told of, and how often, through the real proxy."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from tests.support import wire
from tests.support.waiting import eventually


def test_an_escalation_is_sent_once(installation, watching, upstream, plain_upstream):
    installation.configure({"notify": [{"to": "webhook", "url": plain_upstream.url}]})
    proxy = installation.serve(*watching)

    for served, messages in [("gpt-5", 1), ("gpt-4o-mini", 2), ("gpt-5", 2), ("gpt-4o-mini", 2)]:
        upstream.answer = lambda _, served=served: wire.chat_answer(served)
        proxy.chat(upstream)
        eventually(lambda messages=messages: len(plain_upstream.seen) >= messages)
    installation.logged(4)
    installation.invoke("baseline", "accept", "gpt-4o")
    eventually(lambda: plain_upstream.seen[-1].json["event"] == "resolved")

    assert [(s.json["event"], s.json["incident"]["severity"]) for s in plain_upstream.seen] == [
        *(("opened", "warning"), ("escalated", "critical"), ("resolved", "critical"))
    ]


def test_only_a_request_that_follows_an_error_is_a_fallback(installation, proxy, upstream):
    may_answer = threading.Event()

    async def slowly(_):
        await asyncio.to_thread(may_answer.wait, 60)
        return web.json_response(wire.chat_answer("gpt-4o"))

    def ask(model, prompt):
        return proxy.chat(upstream, wire.chat_request(model, prompt))

    failure = {"error": {"type": "server_error"}}
    upstream.answer = lambda seen: (
        slowly if seen.json["model"] == "gpt-4o" else web.json_response(failure, status=500)
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(ask, "gpt-4o", "In parallel")
        eventually(lambda: upstream.seen)
        time.sleep(0.1)  # Past the slack that a client has to act on an error.
        ask("o3", "In parallel")
        may_answer.set()
    installation.logged(2)
    assert installation.rows("incidents") == []

    ask("o3", "In turn")
    ask("gpt-4o", "In turn")

    [incident] = eventually(lambda: installation.rows("incidents"))
    assert "model from o3 to gpt-4o" in incident["summary"]
    assert incident["severity"] == "warning"
