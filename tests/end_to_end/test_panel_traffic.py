"""The panel's conversations and its comparison of periods, in Chromium, on the real proxy."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from random import Random

import pytest
from playwright.sync_api import expect

from servedby.core.times import DAY_S
from tests.support import wire
from tests.support.browser import chromium, opened
from tests.support.history import Agent
from tests.support.traffic import Pipeline
from tests.support.waiting import eventually

HOUR_S = 3600
MARKUP = '<img src=x onerror="alert(1)"><b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def reader():
    """A time zone in which it is now about 14:00, so that no test meets midnight; and its 00:00."""
    now = time.time()
    east = (14 - datetime.fromtimestamp(now, UTC).hour + 11) % 24 - 11
    midnight = (now + east * HOUR_S) // DAY_S * DAY_S - east * HOUR_S
    return {"timezone_id": f"Etc/GMT{-east:+d}"}, midnight


def talk(proxy, upstream, opening, models):
    upstream.answer = lambda request: wire.chat_answer(request.json["model"])
    messages = []
    for turn, model in enumerate(models):
        messages.append({"role": "user", "content": f"{opening} {turn}"})
        proxy.chat(upstream, {"model": model, "messages": messages}).raise_for_status()
        messages.append({"role": "assistant", "content": "Hi there"})


@pytest.mark.slow
def test_this_mornings_conversation_is_found_and_rows_stay_still(
    browser, installation, store, watching, upstream, reader
):
    (zone, midnight), agent = reader, Agent()
    [wanted, *_] = Pipeline(store).feed(
        *replace(agent, client="aider/0.86.1").conversation(midnight + 9.25 * HOUR_S, 2),
        *agent.conversations(55, midnight + 12 * HOUR_S, 60, turns=1),
        *replace(agent, client="aider/0.80.0").conversation(midnight - 9 * DAY_S, 1),
    )
    proxy = installation.serve(*watching)

    with opened(browser, proxy.admin_url, **zone) as page:
        page.get_by_role("link", name="Conversations").click()
        rows, search = page.locator(".talk"), page.get_by_label("Search all conversations")
        expect(rows).to_have_count(50)
        expect(page.get_by_text("aider")).to_have_count(0)

        rows.first.hover()
        places = "rows => rows.map((row) => [row.href, row.getBoundingClientRect().top])"
        before = rows.evaluate_all(places)
        talk(proxy, upstream, "News", ["gpt-4o"])
        new = page.get_by_role("button", name="Show 1 new")
        expect(new).to_be_visible()
        assert rows.evaluate_all(places) == before
        new.click()
        expect(rows.first).to_contain_text("gpt-4o")

        search.press_sequentially("AID")
        expect(rows).to_have_count(2)
        page.keyboard.type("er")  # The answer has taken neither the focus nor the text.
        expect(search).to_have_value("AIDer")
        page.get_by_label("Active").select_option(label="This morning")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text(f"09:15aider 0.86.1{wanted.conversation}")

        rows.click()
        expect(page.locator("h1")).to_contain_text(wanted.conversation)
        page.go_back()
        expect(search).to_have_value("AIDer")
        proxy.api("settings", {"hide_titles": True}).raise_for_status()
        expect(rows).to_contain_text("09:15aider 0.86.1••••••")
        search.fill(wanted.conversation)
        expect(page.get_by_text("No conversation matches.")).to_be_visible()


def test_was_that_you_is_in_view_on_each_conversation_that_switched(
    browser, installation, proxy, upstream
):
    talk(proxy, upstream, "Bystander", ["gpt-5-mini"])
    for opening in ("First", "Second"):
        talk(proxy, upstream, opening, ["gpt-5", "gpt-5-mini", "gpt-5-mini"])
    bystander, *switched = dict.fromkeys(row["conversation"] for row in installation.logged(7))

    with opened(browser, proxy.admin_url, viewport={"width": 360, "height": 640}) as page:
        question, rows = page.get_by_text("Was that you?"), page.locator(".talk")
        for unanswered, name in zip((2, 1), switched, strict=True):
            page.get_by_role("link", name="Conversations").click()
            expect(rows.filter(has=question)).to_have_count(unanswered)
            rows.filter(has=question, has_text=name).click()
            expect(page.locator(".switch")).to_have_text("gpt-5→gpt-5-mini")
            mine = page.get_by_role("button", name="That was me")
            expect(mine).to_be_in_viewport()
            mine.click()
            expect(page.get_by_text("You said that this was you.")).to_be_visible()

        page.goto(f"{proxy.admin_url}/#/conversations/{bystander}")
        expect(page.locator("h1")).to_contain_text(bystander)
        expect(page.locator("article")).to_have_count(0)


def test_today_is_compared_with_last_week_by_the_readers_clock(
    browser, installation, store, reader
):
    (zone, midnight), agent = reader, Agent(Random(3), error_rate=0)
    today = replace(agent, latency_s=12, client="codex_cli_rs/0.51.0")
    Pipeline(store).feed(
        *agent.conversations(20, midnight - 6 * DAY_S, HOUR_S, turns=3),
        *agent.conversations(10, midnight - 1200, 100, turns=3),
        *today.conversations(12, midnight + 60, 100, turns=3),
    )
    proxy = installation.serve()

    with opened(browser, proxy.admin_url, **zone) as page:
        page.get_by_role("link", name="Compare").click()
        answer, sizes = page.locator(".answer"), page.locator(".sides .soft")
        expect(answer).to_contain_text("Worse in some ways, by more than chance")
        expect(sizes).to_have_text(
            ["Conversations: 30 · Exchanges: 90", "Conversations: 12 · Exchanges: 36"]
        )
        expect(answer).to_contain_text("Latency rose from")
        expect(answer).to_contain_text("was codex_cli_rs 0.50.0, and is now codex_cli_rs 0.51.0")
        expect(page.locator("[data-key=latency_s] circle")).to_have_count(42)
        expect(page.locator("[data-key=output_tokens]")).to_contain_text("Within chance")

        page.get_by_label("Period", exact=True).select_option(label="Yesterday")
        expect(answer).to_contain_text("No clear difference shows in your clients")
        expect(answer.locator("h2")).to_have_text("No clear difference")

        page.get_by_label("Period", exact=True).select_option(label="Other times…")
        start = page.get_by_label("Period: from")
        start.fill(start.input_value().replace("T00:00", "T23:55"))
        expect(answer).to_contain_text("Too few conversations to tell")
        page.reload()
        expect(sizes.last).to_have_text("Conversations: 1 · Exchanges: 3")

    for query in ("since=soon", "since=9&until=1", "target=0", "before_until=1e99", "since=NaN"):
        assert proxy.api(f"periods?{query}").json()["error"] == "bad_request"
    assert proxy.api("periods?target=99").status_code == 404
    assert proxy.api(f"conversations?q={'x' * 201}").status_code == 400


@pytest.mark.slow
def test_the_page_searches_on_until_it_has_looked_at_everything(browser, installation, store):
    now, agent = time.time(), Agent()
    Pipeline(store).feed(
        *replace(agent, client="aider/0.86.1").conversation(now - 9 * DAY_S, 1),
        *agent.conversations(5, now - DAY_S, 60, turns=1),
    )
    # So many later exchanges that no one request gets past them.
    with store.write() as db:
        names = [row[1] for row in db.exec_driver_sql("PRAGMA table_info(exchanges)")][3:]
        db.exec_driver_sql(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 65000) "
            f"INSERT INTO exchanges (uid, time, {', '.join(names)}) "
            f"SELECT i, time - i, {', '.join(names)} FROM exchanges, n WHERE id = 2"
        )

    with opened(browser, installation.serve().admin_url) as page:
        page.goto(f"{page.url}#/conversations?q=aider")
        expect(page.locator(".talk")).to_contain_text("aider 0.86.1")


def test_a_long_search_is_not_taken_for_a_frozen_server_but_silence_is(browser, proxy):
    with opened(browser, proxy.admin_url) as page:
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        held = []
        page.route("**/api/conversations?*", lambda route: held.append(route))

        def next_request():
            # Playwright runs handlers only while it is being called.
            eventually(lambda: page.evaluate("true") and held)
            return held.pop()

        page.goto(f"{proxy.admin_url}/#/conversations?q=aider")
        route = next_request()
        for before in range(10, 0, -1):
            page.clock.run_for(4000)
            route.fulfill(json={"conversations": [], "before": before})
            route = next_request()
            assert page.inner_text(".live") == "Live"

        page.clock.run_for(7000)
        expect(page.locator(".live")).to_have_text("Out of date")
        route.abort()


@pytest.mark.slow
@pytest.mark.parametrize("locale", ["en-US", "zh-CN"])
def test_long_names_and_markup_fit_a_phone(browser, installation, store, reader, locale):
    (zone, midnight), agent = reader, Agent(model=f"gpt-5{MARKUP}{'x' * 80}")
    [first, *_] = Pipeline(store).feed(
        *agent.conversations(20, midnight - DAY_S, 600),
        *replace(agent, latency_s=20, client=f"{'y' * 60}/1.0").conversations(9, midnight, 600),
    )
    url, phone = installation.serve().admin_url, {"width": 360, "height": 700}

    with opened(browser, url, viewport=phone, locale=locale, **zone) as page:
        for path, part in {
            f"conversations?q={MARKUP}": ".talk",
            f"conversations/{first.conversation}": "table",
            "compare?before=2020-01-01T00:00_2099-01-01T00:00": ".caveat",
        }.items():
            page.goto(f"{url}/#/{path}")
            expect(page.locator(part).first).to_be_visible()
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("main img, main b").count() == 0
            assert page.locator("html").evaluate("page => page.scrollWidth") == 360
