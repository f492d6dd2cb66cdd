"""What the panel shows of each sort of trouble. These tests only read, and share one proxy."""

import random
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support import troubles
from tests.support.browser import chromium, opened
from tests.support.product import Installation
from tests.support.screenshots import LOOKS, paths_of
from tests.support.upstream import Upstream


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    random.seed(1)
    with closing(Installation(tmp_path_factory.mktemp("troubles"))) as installation:
        with closing(Upstream()) as upstream:
            troubles.make_all(installation, upstream)
        yield installation.serve()


@pytest.fixture(scope="module")
def browser(proxy):
    """After the proxy, whose probes cannot run beside Playwright's event loop."""
    with chromium() as browser:
        yield browser


def bars(page, label):
    return page.locator(".contrast", has_text=label).locator(".bars")


@pytest.mark.slow
def test_a_swap_behind_the_name_leads_from_the_answer_to_its_rounds(browser, proxy):
    with opened(browser, proxy.admin_url) as page:
        expect(page.locator("article.bad", has_text=troubles.SWAPPED)).to_be_visible()
        page.get_by_role("link", name=troubles.SWAPPED).click()
        hero, incident = page.locator(".hero.bad"), page.locator("article")
        expect(hero).to_contain_text(f"{troubles.SWAPPED} has changed behind its name")
        expect(hero).to_contain_text(re.compile(r"Since .*\d\d:\d\d.* 3 of 3 probe rounds"))
        expect(page.locator(".lanes .round.good").first).to_be_visible()
        expect(page.locator(".lanes .round.bad").first).to_be_visible()
        expect(page.get_by_role("row", name="Token counts")).to_contain_text("Did not see it")
        expect(page.locator(".facts .good")).to_have_count(0)

        incident.get_by_role("link", name="Log-probabilities").first.click()
        turn = page.locator(".turn").first
        expect(turn).to_contain_text(re.compile(r'UsuallyIts likeliest first word is "\w", at'))
        expect(turn.locator(".bars")).to_contain_text(re.compile(r"\d+% → \d+%"))

        page.go_back()
        incident.get_by_role("link", name="Canaries").first.click()
        expect(turn).to_contain_text(re.compile(r"Right \(5 of 5\).+WrongI am not sure", re.DOTALL))
        page.get_by_text("other answers").click()
        for _ in range(2):
            page.wait_for_event("requestfinished")
        expect(page.locator("details .turn").first).to_be_visible()


def test_traffic_findings_are_counted_and_drawn_before_and_after(browser, proxy):
    with opened(browser, proxy.admin_url) as page:
        expect(page.locator(".hero")).to_contain_text("10 of 40 answers")
        page.get_by_role("link", name="See the evidence").click()
        expect(page.locator("h1")).to_contain_text(f"{troubles.SOMETIMES} at times")
        expect(bars(page, "25% of the answers")).to_have_text("Affected10Not affected30")
        expect(page.locator(".lanes .series-bad")).to_have_count(10)

        paths = paths_of(proxy)
        page.goto(f"{proxy.admin_url}/#/{paths[f'target-{troubles.TERSE}']}")
        lengths = re.compile(r"Before[45]\d\dAfter[12]\d\d")
        expect(bars(page, "Characters in an average answer")).to_have_text(lengths)

        page.goto(f"{proxy.admin_url}/#/{paths[f'target-{troubles.AGENT}']}")
        expect(bars(page, "it showed thinking")).to_have_text("Before100%After0%")


def test_every_kind_of_round_reads_as_words_in_both_languages(proxy):
    paths = [path for name, path in paths_of(proxy).items() if name.startswith("round-")]
    assert len(paths) == 13
    for path in paths:
        english, chinese = (
            proxy.api(path, **{"Accept-Language": each}).json() for each in ("en", "zh")
        )
        for one, other in zip(english["turns"], chinese["turns"], strict=True):
            assert not re.search(r"[{}]|\d\.00", f"{one['reading']} {one['usual']}")
            assert english["probe"] in ("words", "bank", "facts") or not other["reading"].isascii()


def test_a_banks_round_shows_what_the_requested_model_says(proxy):
    paths = paths_of(proxy)
    words, facts = (proxy.api(paths[f"round-{each}"]).json() for each in ("bank", "facts"))

    read = {(each["usual"], each["reading"], each["stands_out"]) for each in words["turns"]}
    assert read == {("teal (20 of 20)", "blue", True)}
    assert f"{sum(each['stands_out'] for each in facts['turns'])} of those differ" in facts["text"]


def test_a_card_explains_its_two_counts_and_a_conversation_names_its_substitute(browser, proxy):
    paths = paths_of(proxy)
    with opened(browser, proxy.admin_url) as page:
        page.goto(f"{proxy.admin_url}/#/{paths[f'target-{troubles.BROKEN}']}")
        both = re.compile(r"10 of 19 answers.*up to the last bad answer.*10 of 20 answers")
        expect(page.locator("article")).to_have_text([both, both])

        page.goto(f"{proxy.admin_url}/#/{paths['conversation']}")
        expect(page.locator(".facts")).to_contain_text(
            f"{troubles.SOMETIMES}, {troubles.SUBSTITUTE}"
        )


def test_every_page_fits_a_phone_and_is_chinese(browser, proxy):
    with opened(browser, proxy.admin_url, **LOOKS["phone-zh"]) as page:
        page.set_viewport_size({"width": 320, "height": 640})
        for name, path in paths_of(proxy).items():
            page.locator("h1").wait_for()
            page.locator("h1").evaluate("old => old.remove()")
            page.goto(f"{proxy.admin_url}/#/{path}")
            page.locator("h1").wait_for()

            assert page.locator("html").evaluate("page => page.scrollWidth") == 320, name
            ours = page.locator("main").evaluate(
                """main => {
                    const copy = main.cloneNode(true);
                    copy.querySelectorAll(".quoted, blockquote").forEach((each) => each.remove());
                    return copy.textContent.replace(/“.*?”/g, "");
                }"""
            )
            assert not re.search(r"\b(the|of|and|is|answers?|rounds?|undefined|null)\b", ours), name


def test_no_page_shows_an_account_or_a_conversation_that_is_to_be_hidden(browser, proxy):
    def hidden(route):
        route.fulfill(json=route.fetch().json() | {"hide_titles": True})

    paths = paths_of(proxy)
    with opened(browser, proxy.admin_url) as page:
        page.route("**/api/**", hidden)  # The setting itself would reach the other tests.
        for name in (each for each in paths if not each.startswith("round-")):
            page.goto(f"{proxy.admin_url}/#/{paths[name]}")
            page.reload()
            page.locator("h1").wait_for()

            assert not re.search(r"\b[0-9a-f]{12}\b", page.inner_text("body") + page.title()), name
        page.unroute_all(behavior="ignoreErrors")
