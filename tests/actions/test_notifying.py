import asyncio
import base64
import hashlib
import hmac
import json
import os
import sys
from urllib.parse import parse_qs, urlsplit

import aiohttp
import pytest
from aiohttp import web

from servedby.actions.dispatcher import Dispatcher
from servedby.config import Config
from servedby.verdicts.acceptance import accept
from tests.support import wire
from tests.support.traffic import START, Pipeline

HOSTILE = 'gpt-4o-mini <!channel> <at user_id="all"> @all & ' + "长" * 200


class Outbox:
    """Incidents, and a dispatcher that is made anew for each look, as after a restart."""

    def __init__(self, store):
        self._store, self._pipeline, self.now = store, Pipeline(store), START + 3600

    def swap(self, served="gpt-4o-mini", asked="gpt-4o"):
        self._pipeline.feed(
            wire.capture(wire.chat_request(asked), wire.chat_answer(served), time=self.now)
        )

    def resolve(self):
        with self._store.write() as db:
            accept(db, "api.openai.com", "gpt-4o", self.now)

    def look(self, after_s=0, **config):
        dispatcher = Dispatcher(
            self._store, Config.model_validate(config), aiohttp.ClientSession, lambda: self.now
        )

        async def look():
            await asyncio.gather(*(dispatcher.carry_out(*job) for job in dispatcher.claim()))

        self.now += after_s
        asyncio.run(look())


@pytest.fixture
def outbox(store):
    return Outbox(store)


@pytest.fixture
def hook(plain_upstream):
    plain_upstream.answer = lambda _: {"ok": True, "errcode": 0, "code": 0}
    return plain_upstream


def channel(hook, to="webhook", **more):
    return {"notify": [{"to": to, "url": f"{hook.url}/hook?key=HOOKSECRET", **more}]}


def mac(key, message):
    return hmac.new(key.encode(), message.encode(), hashlib.sha256).digest()


@pytest.mark.parametrize(
    ("looks_between", "min_severity", "events"),
    [
        (True, "warning", [("opened", "warning"), ("escalated", "critical")]),
        (False, "warning", [("opened", "critical")]),
        (True, "critical", [("escalated", "critical")]),
    ],
)
def test_a_warning_that_turns_critical_is_told_once(
    outbox, hook, looks_between, min_severity, events
):
    config = channel(hook, min_severity=min_severity)
    outbox.swap("gpt-5")
    if looks_between:
        outbox.look(1, **config)
    for served in ("gpt-4o-mini", "gpt-5", "gpt-4o-mini"):
        outbox.swap(served)
        outbox.look(1, **config)

    assert [(s.json["event"], s.json["incident"]["severity"]) for s in hook.seen] == events
    is_escalation = events[-1][0] == "escalated"
    assert ("now critical: model mismatch" in hook.seen[-1].json["text"]) is is_escalation


def test_the_configs_language_holds_unless_a_channel_has_its_own(outbox, hook):
    channels = [channel(hook, **more)["notify"][0] for more in ({}, {"language": "en"})]
    outbox.swap()
    outbox.look(1, notify=channels, language="zh")

    chinese, english = sorted((seen.json for seen in hook.seen), key=lambda b: b["text"].isascii())
    assert "应答的却是 gpt-4o-mini" in chinese["text"]
    assert chinese["incident"]["summary"] in english["text"]


def test_one_signed_message_on_opening_and_one_on_resolving(installation, outbox, hook):
    config = channel(hook, secret="s3cret")
    for _ in range(3):
        outbox.swap()
        outbox.look(1, **config)
    outbox.resolve()
    for _ in range(2):
        outbox.look(1, **config)

    opened, resolved = hook.seen
    assert (opened.json["event"], resolved.json["event"]) == ("opened", "resolved")
    assert opened.json["incident"]["kind"] == "model_mismatch"
    signed = f"{opened.headers['x-servedby-timestamp']}.{opened.body.decode()}"
    assert opened.headers["x-servedby-signature"] == f"sha256={mac('s3cret', signed).hex()}"
    assert [row["state"] for row in installation.rows("actions")] == ["done", "done"]


def test_a_failure_is_retried_in_order_and_names_no_secret(installation, outbox, hook):
    hook.answer = lambda seen: web.Response(status=500, text=seen.path)
    outbox.swap()
    outbox.resolve()
    for after_s in (0, 1, 2):
        outbox.look(after_s, **channel(hook))
    assert [seen.json["event"] for seen in hook.seen] == ["opened"] * 2
    assert installation.rows("actions")[0]["detail"] == "HTTP 500"

    hook.answer = lambda _: {}
    for _ in range(3):
        outbox.look(10, **channel(hook))
    assert [seen.json["event"] for seen in hook.seen[2:]] == ["opened", "resolved"]
    assert len({seen.json["id"] for seen in hook.seen}) == 2
    assert b"HOOKSECRET" not in installation.stored_bytes()


@pytest.mark.parametrize(
    ("to", "answer"),
    [
        ("dingtalk", {"errcode": 310000}),
        ("feishu", {"code": 19021}),
        ("wecom", {"errcode": 93000}),
        ("telegram", {"ok": False, "error_code": 429, "parameters": {"retry_after": 50}}),
    ],
)
def test_an_error_inside_an_http_200_is_a_failure(installation, outbox, hook, to, answer):
    hook.answer = lambda _: answer
    outbox.swap()
    for _ in range(2):
        outbox.look(20, **channel(hook, to, secret="s", chat_id=1))

    [row] = installation.rows("actions")
    assert (row["state"], row["attempts"]) == ("pending", 1 if to == "telegram" else 2)
    assert row["detail"].startswith("HTTP 200, code ")


def test_each_service_gets_its_own_form_with_upstream_text_as_text(outbox, hook):
    services = ("slack", "telegram", "dingtalk", "feishu", "wecom")
    notify = [
        {"to": to, "url": f"{hook.url}/{to}", "secret": "SEC", "chat_id": 7} for to in services
    ]
    outbox.swap(HOSTILE, asked="gpt-4o " + "长" * 240)
    outbox.swap("gpt-4o-mini")
    with outbox._store.write() as db:
        db.exec_driver_sql("UPDATE incidents SET summary = ?", (HOSTILE * 40,))
    outbox.look(notify=notify)
    sent = {seen.path.split("/")[1].partition("?")[0]: seen for seen in hook.seen}

    assert "&lt;!channel&gt;" in sent["slack"].json["text"]
    assert sent["slack"].json["mrkdwn"] is False
    telegram = sent["telegram"]
    assert (telegram.path, telegram.json["chat_id"]) == ("/telegram/botSEC/sendMessage", "7")
    assert len(telegram.json["text"]) <= 4096
    assert "@all" not in telegram.json["text"]
    query = {key: value for key, [value] in parse_qs(urlsplit(sent["dingtalk"].path).query).items()}
    assert base64.b64decode(query["sign"]) == mac("SEC", f"{query['timestamp']}\nSEC")
    assert len(query["timestamp"]) == 13
    feishu = sent["feishu"].json
    assert base64.b64decode(feishu["sign"]) == mac(f"{feishu['timestamp']}\nSEC", "")
    assert ("<" in feishu["content"]["text"], len(sent["feishu"].body) < 20_000) == (False, True)
    assert 2040 < len(sent["wecom"].json["text"]["content"].encode()) <= 2048


def test_a_services_rate_limit_is_kept(outbox, hook):
    for model in ("gpt-4o", "gpt-4.1", "gpt-5"):
        outbox.swap(f"{model}-mini", model)
    counts = []
    for _ in range(8):
        outbox.look(1, **channel(hook, "dingtalk"))
        counts.append(len(hook.seen))

    assert counts == [1, 1, 1, 1, 2, 2, 2, 2]


@pytest.mark.parametrize(
    "only",
    [
        {"models": ["claude-*"]},
        {"hosts": "relay.*"},
        {"kinds": "cache_collapse"},
        {"dry_run": True},
    ],
)
def test_a_channel_gets_only_what_it_is_meant_for(outbox, hook, only):
    outbox.swap()
    outbox.resolve()
    outbox.look(**channel(hook, **only))

    assert hook.seen == []


def test_severity_decides_and_chinese_is_offered(outbox, hook):
    config = channel(hook, min_severity="critical", language="zh")
    outbox.swap("gpt-4o", asked="gpt-4o-mini")
    outbox.swap()
    for _ in range(2):
        outbox.look(1, **config)

    [seen] = hook.seen
    assert seen.json["text"].startswith("[servedby] 严重：应答的模型与请求不符\n模型 gpt-4o，")


def test_a_recording_sets_off_nothing_until_live_traffic_agrees(installation, outbox, hook):
    swapped = wire.capture(response=wire.chat_answer("gpt-4o-mini"), time=outbox.now)
    installation.data_dir.joinpath("hash.key").write_bytes(wire.HASHER.secret)
    installation.invoke("import", wire.write_har(installation.folder / "old.har", [swapped]))
    outbox.look(**channel(hook))
    assert (len(installation.rows("incidents")), hook.seen) == (1, [])

    outbox.swap()
    outbox.look(**channel(hook))
    assert (len(installation.rows("incidents")), len(hook.seen)) == (1, 1)


def test_a_rollback_gets_the_incident_as_json_and_runs_once(installation, outbox):
    result = installation.folder / "rolled back; $(once)"
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read()); sys.exit(4)"
    rollback = {"do": "rollback", "command": [sys.executable, "-c", script, str(result)]}
    outbox.swap()
    for _ in range(2):
        outbox.look(100, actions=[rollback, rollback | {"dry_run": True}])

    assert json.loads(result.read_text())["kind"] == "model_mismatch"
    assert [(row["state"], row["detail"]) for row in installation.rows("actions")] == [
        ("failed", "exit status 4"),
        ("dry_run", ""),
    ]


def test_the_test_command_tries_every_channel(installation, hook, monkeypatch):
    shown = installation.folder / "shown"
    for name in ("notify-send", "osascript"):
        (installation.folder / name).write_text(f'#!/bin/sh\necho "$@" > "{shown}"\n')
        (installation.folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{installation.folder}:{os.environ['PATH']}")
    (installation.folder / "url").write_text(f"json://{hook.host}/apprise\n")
    broken = {"to": "slack", "url": f"{hook.url}/HOOKSECRET"}
    installation.configure(
        {"notify": [{"to": "desktop"}, {"to": "apprise", "url": {"file": "url"}}, broken]}
    )
    hook.answer = lambda seen: web.Response(status=404 if "SECRET" in seen.path else 200)
    result = installation.invoke("notify", "test")

    assert (result.exit_code, result.stdout) == (
        3,
        "desktop: sent\napprise: sent\nslack: failed: HTTP 404\n",
    )
    assert "a test message" in shown.read_text()
    assert hook.seen[0].json["title"] == "[servedby] a test message"


def test_cron_canaries_notify_and_say_once_a_day_that_all_is_well(installation, hook):
    hook.answer = lambda seen: wire.chat_answer()
    installation.configure(channel(hook) | {"notify_on_ok": True})
    for _ in range(7):
        installation.invoke(
            "canary", "--suite", "smoke", "--base-url", hook.url, "--model", "gpt-4o"
        )

    assert [seen.json["event"] for seen in hook.seen if "hook" in seen.path] == ["ok"]


def test_a_message_names_the_apps_and_links_to_a_trace(store, outbox, hook):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    config = {"trace_url": "https://traces.example/{trace_id}"}
    config["notify"] = [{"to": "webhook", "url": hook.url}]
    for app in ("billing", "search"):
        headers = {"x-servedby-app": app, "traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
        answer = wire.chat_answer("gpt-4o-mini")
        Pipeline(store).feed(wire.capture(None, answer, headers=headers, time=outbox.now))
        outbox.look(10, **config)

    first, second = (seen.json["text"].splitlines() for seen in hook.seen)
    assert "App affected: billing" in first
    assert second[0] == "[servedby] critical, in another app: model mismatch"
    assert "Apps affected: billing, search" in second
    assert f"Trace of search: https://traces.example/{trace}" in second
