"""Chromium, for the panel."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import needs

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=needs.program("chromium"), args=["--no-proxy-server"]
        )


@contextmanager
def opened(browser, url, **options):
    """Fails on any script error, breach of the security policy, or request to another host."""
    context, problems = browser.new_context(**options), []
    page = context.new_page()
    page.set_default_timeout(60_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    page.on("request", lambda r: url not in r.url and problems.append(r.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    try:
        yield page
    finally:
        context.close()
    assert problems == []
