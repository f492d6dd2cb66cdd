"""The panel in Chromium, on the real proxy."""

import random

import pytest
from playwright.sync_api import expect

from tests.support import wire
from tests.support.browser import chromium, opened
from tests.support.models import Endpoint
from tests.support.product import only_probes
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
        expect(page.locator(".bars")).to_contain_text(f"{CHEAP}100%")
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
        for _ in range(rounds):
            installation.run("probe", "now", "--only", probe)

    with opened(browser, installation.serve().admin_url, locale="en-US") as page:
        card = page.locator("article")
        expect(card).to_contain_text("首词概率变了")
        expect(card).to_contain_text("（估计） · 2 轮探测中有 2 轮")
        expect(card.locator(".good")).to_have_count(0)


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
        expect(page.get_by_role("columnheader", name="Answered")).to_be_visible()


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
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("admin_token").fill("open-sesame")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="gpt-4o").click()
        with page.expect_download() as download:
            button(page, "Download a report").click()

        assert "What this does not prove" in download.value.path().read_text()
        assert download.value.suggested_filename.startswith("servedby-gpt-4o-")
