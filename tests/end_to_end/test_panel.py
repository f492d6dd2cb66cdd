"""The panel in Chromium, on the real proxy."""

import os
import random
import re
import shlex
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.support import troubles, wire
from tests.support.browser import chromium, opened
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.traffic import Pipeline
from tests.support.waiting import eventually

MODEL, CHEAP = "gpt-6-astra", "gpt-5.6-luna"
MARKUP = '<img src=x onerror="alert(1)"><b>'
WORDS = {
    "en-US": "Still learning|Fine|Downgraded|Probe|Halted|Resume|Accept as the new baseline|"
    "the fingerprint says",
    "zh-CN": "仍在学习|正常|已降级|探测|已拦截|恢复请求|接受为新基线|指纹显示它是",
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.mark.parametrize("locale", WORDS)
def test_a_swap_is_probed_halted_and_resumed(
    browser, installation, watching, upstream, plain_upstream, locale
):
    learning, fine, downgraded, probe, halted, resume, accept, evidence = WORDS[locale].split("|")
    for model in (MODEL, CHEAP):
        plain_upstream.answer = Endpoint(model, rng=random.Random(model))
        flags = ["--base-url", plain_upstream.url, "--model", model, "--kind", "numbers"]
        assert installation.run("bank", "enroll", *flags).returncode == 0
    # Only a click sends a probe.
    installation.configure({"probes": only_probes(bank={"enabled": True}, mode="nudge")})
    proxy = installation.serve(*watching)
    upstream.answer = endpoint = Endpoint(rng=random.Random(5))

    def ask():
        return proxy.chat(upstream, wire.chat_request(MODEL)).status_code

    with opened(browser, proxy.admin_url, locale=locale) as page:
        expect(page.locator("h1")).to_have_text(learning)
        expect(page.get_by_text("servedby run -- YOUR-APP")).to_be_visible()
        ask()
        expect(page.locator("h1")).to_have_text(fine)

        page.locator("a[href='#/settings']").click()
        page.locator("[name=halt_on_mismatch]").check()
        eventually(lambda: proxy.api("settings").json()["values"]["halt_on_mismatch"])
        assert installation.invoke("config", "get", "halt_on_mismatch").stdout == "true\n"
        page.locator("nav a").first.click()

        endpoint.weights = CHEAP
        button(page, probe).click()
        expect(page.locator("h1")).to_have_text(downgraded)
        expect(page.locator("article")).to_contain_text(evidence)
        assert ask() == 200, "one round is not yet a confirmation"
        button(page, probe).click()
        expect(page.get_by_text(halted)).to_be_visible()
        eventually(lambda: ask() == 400)

        button(page, resume).press("Enter")
        expect(page.get_by_text(halted)).to_have_count(0)
        eventually(lambda: ask() == 200)

        page.get_by_role("link", name=MODEL).click()
        expect(page.locator("figure .bars")).to_contain_text(f"{CHEAP}100%")
        button(page, accept).click()
        expect(button(page, accept)).to_have_count(0)
        assert [each["state"] for each in installation.rows("incidents")] == ["resolved"]


def test_a_changed_target_shows_since_when_in_the_configs_language(
    browser, installation, plain_upstream
):
    target = {"base_url": plain_upstream.url, "model": MODEL}
    installation.configure({"language": "zh", "probes": only_probes(), "targets": [target]})
    for weights, probe, rounds in [
        (MODEL, "logprobs", 5),
        (CHEAP, "logprobs", 2),
        (CHEAP, "tokens", 4),
    ]:
        plain_upstream.answer = Endpoint(weights)
        with ThreadPoolExecutor(1) as thread:  # Playwright's event loop has this one.
            thread.submit(installation.invoke, "probe", "now", *["--only", probe] * rounds).result()

    with opened(browser, installation.serve().admin_url, locale="en-US") as page:
        card = page.locator("article")
        expect(card).to_contain_text("首词概率变了")
        expect(card).to_contain_text("（估计） · 2 轮探测中有 2 轮")
        expect(card.locator(".good")).to_have_count(0)
        expect(page.locator(".hero.bad h1")).to_have_text("已改变")


def test_a_conversation_opens_to_its_evidence_and_buttons(
    browser, installation, watching, upstream
):
    expected = {"expect": [{"model": MODEL}]}
    installation.configure({"probes": only_probes(), "models": expected})
    proxy = installation.serve(*watching)
    upstream.answer = endpoint = Endpoint(says="I can’t do that.")
    proxy.chat(upstream, wire.chat_request(CHEAP))
    [row] = installation.logged(1)

    with opened(browser, proxy.admin_url) as page:
        page.get_by_role("link", name="Conversations").click()
        page.get_by_role("link", name=row["conversation"]).click()
        button(page, "Probe").click()
        expect(page.get_by_role("cell").get_by_text("No result")).to_be_visible()
        endpoint.says = None
        button(page, "Retry").click()
        expect(page.get_by_role("cell").get_by_text("Learning")).to_be_visible()

        button(page, "That was me").click()
        expect(page.get_by_text("You said that this was you.")).to_be_visible()
        proxy.chat(upstream, wire.chat_request(CHEAP))
        installation.logged(2)
        assert [each["state"] for each in installation.rows("incidents")] == ["resolved"]

        assert installation.invoke("config", "set", "hide_titles", "true").exit_code == 0
        expect(page.locator("h1")).to_have_text("Conversation ••••••")
        assert row["account"] not in page.inner_text("body")
        page.get_by_role("link", name="This conversation").first.click()
        expect(page.get_by_text("This time").first).to_be_visible()


def test_upstream_text_stays_text_and_fits_a_phone(browser, installation, proxy, upstream):
    upstream.answer = lambda _: wire.chat_answer(f"gpt-4o-mini{MARKUP}{'x' * 150}", id=MARKUP)
    proxy.chat(upstream, wire.chat_request(f"gpt-4o{MARKUP}"))
    [row] = installation.logged(1)
    phone = {"viewport": {"width": 360, "height": 700}, "locale": "fr-FR"}

    with opened(browser, proxy.admin_url, **phone) as page:
        for path in (
            "targets/1",
            "conversations",
            f"conversations/{row['conversation']}",
            "compare",
            "",
        ):
            page.goto(f"{proxy.admin_url}/#/{path}")
            page.reload()
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("main img, main b").count() == 0
            assert page.locator("html").evaluate("page => page.scrollWidth") == 360
        expect(page.locator("nav")).to_contain_text("Overview")


def test_it_asks_for_the_token_and_downloads_a_report(browser, installation, watching, upstream):
    installation.configure({"admin_token": "open-sesame"})
    proxy = installation.serve(*watching)
    proxy.chat(upstream)

    with opened(browser, proxy.admin_url) as page:
        page.get_by_label("admin_token").fill("open-barley")
        page.keyboard.press("Enter")
        expect(page.locator("form [role=alert]")).to_have_text("That is not the token.")
        page.get_by_label("admin_token").fill("open-sesame")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="gpt-4o").click()
        with page.expect_download() as download:
            button(page, "Download a report").click()

        assert "What this does not prove" in download.value.path().read_text()
        assert download.value.suggested_filename.startswith("servedby-gpt-4o-")


@pytest.mark.slow
def test_a_probe_that_cannot_run_gives_the_reason_and_a_way_out_that_works(
    browser, installation, watching, upstream
):
    settings = only_probes(tokens={"enabled": True}, mode="nudge")
    installation.configure({"probes": settings | {"enabled": False}})
    proxy = installation.serve(*watching)
    upstream.answer = endpoint = Endpoint()
    second_key, request = "sk-second-0123456789abcdef", wire.chat_request(MODEL)
    for key in (wire.KEY, second_key):
        proxy.chat(upstream, request, key)
    installation.logged(2)

    with opened(browser, proxy.admin_url) as page:
        notice, standing = page.locator("#notice"), page.locator(".obstacle")

        def probe(told):
            button(page, "Probe").click()
            expect(notice).to_contain_text(told)

        def run_the_command():
            command = shlex.split(notice.locator("code").inner_text())
            assert installation.invoke(*command[1:]).exit_code == 0

        page.goto(f"{proxy.admin_url}/#/targets/2")
        probe("Probing is off")
        notice.get_by_role("link").click()
        page.locator("[name='probes.enabled']").check()
        expect(notice).to_have_text("Saved, and in force.")
        page.go_back()
        probe("Let your app make one request")

        for key in (wire.KEY, second_key):
            proxy.chat(upstream, request, key)
        expect(standing).to_contain_text("paid for with another key")
        probe("probes.borrow_accounts")
        run_the_command()
        expect(standing).to_contain_text("does not hold this key")
        proxy.chat(upstream, request, second_key)
        expect(standing).to_have_count(0)
        probe("Token counts: Learning")

        upstream.answer = lambda _: web.json_response({"error": {"message": "No."}}, status=401)
        probe("The provider rejects this key")
        upstream.answer = endpoint
        probe("Token counts: Learning")
        upstream.answer = lambda _: web.json_response({"error": {"message": "Pay."}}, status=402)
        probe("no usable answer: HTTP 402")

        upstream.answer = endpoint
        installation.invoke("config", "set", "probes.budget.total_tokens", "1")
        proxy.api("settings", {"notify_on_ok": True})  # It answers once the file is loaded.
        probe("budget for all probes, 1 token, has no room")
        run_the_command()
        expect(standing).to_have_count(0)
        probe("Token counts: ")


def test_an_intended_mapping_is_allowed_with_one_click(browser, installation, watching, upstream):
    installation.configure({"halt_on_mismatch": True, "models": {"allow": {MODEL: "other"}}})
    proxy = installation.serve(*watching)
    upstream.answer = lambda _: wire.chat_answer(CHEAP)

    def ask():
        return proxy.chat(upstream, wire.chat_request(MODEL)).status_code

    ask()
    with opened(browser, proxy.admin_url) as page:
        expect(page.locator(".hero p", has_text="Since")).to_contain_text("1 of 1 answer")
        assert "1 answers" not in page.inner_text("main")
        expect(page.get_by_text("Halted")).to_be_visible()
        assert proxy.api("targets/1/allow", {"served_model": "*"}).json()["error"] == "not_served"

        button(page, "Allow this mapping").click()
        expect(page.locator("#notice")).to_have_text(f"{CHEAP} may now answer for {MODEL}.")
        eventually(lambda: ask() == 200)
        expect(page.locator("h1")).to_have_text("Fine")

    allowed = installation.invoke("config", "get", f"models.allow.{MODEL}").stdout
    assert re.findall(r"\w[\w.-]+", allowed) == ["other", CHEAP]
    assert [each["state"] for each in installation.rows("incidents")] == ["resolved"]


@pytest.mark.slow
def test_a_setting_is_in_force_once_saved_or_says_why_not(browser, installation):
    notifier = installation.folder / "notify-send"
    notifier.write_text("#!/bin/sh\n")
    notifier.chmod(0o755)
    installation.env["PATH"] += f"{os.pathsep}{installation.folder}"
    path = installation.configure("probes: {canary: {enabled: false}}\n")
    proxy = installation.serve("--probe")

    with opened(browser, proxy.admin_url) as page:
        page.get_by_role("link", name="Settings").click()

        def choose(key, value, told="Saved, and in force."):
            control = page.locator(f"[name='{key}']")
            with page.expect_response(lambda response: response.request.method == "POST"):
                control.select_option(value) if isinstance(value, str) else control.click()
            expect(page.locator("#notice")).to_contain_text(told)
            return proxy.api("settings").json()["values"][key] == value

        assert choose("probes.mode", "nudge")
        assert choose("probes.activity", "off")
        assert choose("probes.words.every", "1h")
        assert choose("probes.canary.every", "7d", "while probes.canary.enabled is false")
        assert choose("notify_on_ok", True, "Nobody will be told")
        assert choose("notify_desktop", True)
        assert choose("halt_on_mismatch", True)
        assert not choose("probes.enabled", False, "started with --probe")
        expect(page.locator("[name='probes.enabled']")).to_be_checked()

        path.write_text(path.read_text() + "log_json: true\n")
        assert not choose("hide_titles", True, "needs a restart")
        expect(page.locator("label", has_text="Hide accounts")).to_contain_text("needs a restart")


def test_a_warning_that_blames_no_upstream_is_not_called_fine(browser, installation, store):
    Pipeline(store).feed(wire.capture(time=time.time()), *troubles.other_labels())

    with opened(browser, installation.serve().admin_url) as page:
        expect(page.locator(".hero.warn")).to_contain_text("Cause unknown")
        expect(page.locator("article").first).to_contain_text("needs a look")
        page.get_by_role("link", name="See the evidence").click()
        expect(page.locator(".hero.warn h1")).to_contain_text(f"{troubles.LABELS} needs a look")

        button(page, "Accept as the new baseline").click()
        expect(page.locator(".hero.good")).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("h1")).to_have_text("Fine")


def test_a_client_that_strays_is_not_called_fine(browser, installation, store):
    expecting = Pipeline(store, models={"expect": [{"model": MODEL}]})
    request, answer = wire.chat_request(CHEAP), wire.chat_answer(CHEAP)
    expecting.feed(*(wire.capture(request, answer, time=time.time()) for _ in range(5)))

    with opened(browser, installation.serve().admin_url) as page:
        expect(page.locator(".hero.warn")).to_contain_text("Caused by the client")
        button(page, "That was me").click()
        expect(page.locator("h1")).to_have_text("Fine")


@pytest.mark.slow
def test_a_frozen_server_makes_the_page_say_that_it_is_out_of_date(browser, proxy, upstream):
    proxy.chat(upstream)
    with opened(browser, proxy.admin_url) as page:
        expect(page.locator("h1")).to_have_text("Fine")
        warning, worker = page.get_by_role("alert"), proxy.worker_pid()
        try:
            for pid in (proxy.process.pid, worker):
                os.kill(pid, signal.SIGSTOP)
            expect(warning).to_contain_text("servedby does not answer")
            expect(page.locator(".live")).to_have_text("Out of date")
            expect(page).to_have_title("This page is out of date · servedby")

            os.kill(worker, signal.SIGCONT)  # It serves the panel, but no traffic flows.
            expect(warning).to_contain_text("The proxy has stopped responding")
        finally:
            for pid in (worker, proxy.process.pid):
                os.kill(pid, signal.SIGCONT)
        expect(warning).to_have_count(0)
        expect(page.locator(".live")).to_have_text("Live")


def test_an_incident_is_acknowledged_and_closed_with_a_note(browser, installation, proxy, upstream):
    upstream.answer = lambda _: wire.chat_answer(CHEAP)
    proxy.chat(upstream, wire.chat_request(MODEL))
    installation.logged(1)
    assert proxy.api("incidents/2/ack", {}).status_code == 404
    assert proxy.api("incidents/1/close", {"note": 5}).status_code == 400
    proxy.api("incidents/1/ack", {"note": MARKUP, "by": "on-call"}).raise_for_status()
    assert proxy.metric("servedby_incidents_acknowledged") == 1

    with opened(browser, proxy.admin_url) as page:
        page.get_by_role("link", name="See the evidence").click()
        page.evaluate("() => { window.prompt = () => 'The relay has mended it' }")
        expect(page.locator(".note")).to_contain_text(f"on-call · {MARKUP}")
        expect(page.locator(".hero.bad")).to_be_visible()
        button(page, "Close").click()
        expect(page.locator(".note").last).to_contain_text("The relay has mended it")
        expect(page.locator("article .badge")).to_have_text("Closed")
    assert installation.rows("incidents")[0]["resolution"] == "closed"
