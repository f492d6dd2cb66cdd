"""Every way to name an app, through the real proxy, and on to Prometheus and Alertmanager."""

import asyncio
import ssl
import sys
import time

import aiohttp
import httpx2
import pytest
from playwright.sync_api import expect

from tests.support import wire
from tests.support.browser import chromium, opened
from tests.support.chats import three_apps
from tests.support.monitoring import Prometheus, alertmanager
from tests.support.needs import ROOT
from tests.support.product import BIN, Proxy
from tests.support.sockets import PATH, answering_turns
from tests.support.traffic import Pipeline
from tests.support.waiting import eventually, free_port

HEADER = "X-Servedby-App"


def post(url, proxy=None, *, login=None, app=None, model="gpt-4o"):
    through = proxy and proxy.url.replace("//", f"//{login}@" if login else "//")
    return httpx2.post(
        f"{url}/v1/chat/completions",
        json=wire.chat_request(model),
        headers={HEADER: app} if app else {},
        proxy=through,
        verify=ssl.create_default_context(cafile=proxy and proxy.ca),
        trust_env=False,
    )


def leaked(*upstreams):
    names = {name.lower() for each in upstreams for seen in each.seen for name in seen.headers}
    return names & {HEADER.lower(), "proxy-authorization"}


def test_the_header_the_login_and_run_name_the_app(
    installation, watching, upstream, plain_upstream
):
    installation.configure({"proxy_login": "hidden-user:p4ss"})
    proxy = installation.serve(*watching, "--watch", plain_upstream.host)
    login = "hidden-user+login:p4ss"

    for url in (upstream.url, plain_upstream.url):
        post(url, proxy, login=login, app="header")
        post(url, proxy, login=login)
        post(url, proxy, login="hidden-user:p4ss")
    unwatched = f"http://localhost:{plain_upstream.port}"
    assert post(unwatched, proxy, login=login, app="header").status_code == 200
    assert post(plain_upstream.url, proxy, login="login:p4ss").status_code == 407
    script = (
        "import urllib.request as r\n"
        f"r.urlopen('{upstream.url}/v1/chat/completions', {wire.as_bytes(wire.chat_request())!r})"
    )
    ran = installation.run("run", "--app", "客服 1", "--", sys.executable, "-c", script)
    assert ran.returncode == 0, ran.stderr

    async def turn():
        async with (
            aiohttp.ClientSession(headers={HEADER: "socket"}) as session,
            session.ws_connect(
                upstream.url + PATH,
                proxy=proxy.url.replace("//", f"//{login}@"),
                ssl=ssl.create_default_context(cafile=proxy.ca),
            ) as socket,
        ):
            await socket.send_json({"type": "response.create", "input": "Hi", "model": "gpt-5"})
            for _ in wire.responses_events():
                await socket.receive_json()

    upstream.answer = answering_turns()
    asyncio.run(turn())

    apps = [row["app"] for row in installation.logged(8)]
    assert apps == ["header", "login", None, "header", "login", None, "客服 1", "socket"]
    assert eventually(lambda: proxy.metric("servedby_requests_total", app="客服 1")) == 1
    assert leaked(upstream, plain_upstream) == set()
    assert b"hidden-user" not in installation.stored_bytes()
    accept = f"targets/{installation.rows('status')[0]['id']}/accept"
    assert [proxy.api(accept, {"app": app}).status_code for app in (7, "nobody")] == [400, 404]


@pytest.mark.slow
def test_run_names_the_app_to_a_proxy_of_its_own(installation, upstream, watching):
    body = wire.as_bytes(wire.chat_request())
    script = (
        f"import urllib.request as r; r.urlopen('{upstream.url}/v1/chat/completions', {body!r})"
    )

    ran = installation.run("run", *watching, "--app", "cron", "--", sys.executable, "-c", script)

    assert ran.returncode == 0, ran.stderr
    assert [row["app"] for row in installation.rows("log")] == ["cron"]
    assert leaked(upstream) == set()


def test_run_refuses_a_name_that_would_not_be_kept(installation):
    assert installation.invoke("run", "--app", "a\nb", "--", "true").exit_code == 2


@pytest.mark.slow
def test_a_base_url_and_a_reroute_keep_the_app(installation, upstream, upstream_ca):
    reroute = {"do": "reroute", "models": "gpt-4o", "fallback": {"model": "gpt-4.1"}}
    installation.configure({"actions": [reroute]})
    proxy = installation.serve("--upstream", upstream.url, "--upstream-ca", str(upstream_ca))
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")

    eventually(lambda: post(proxy.url, app="a") and upstream.seen[-1].json["model"] == "gpt-4.1")

    rows = installation.logged(len(upstream.seen))
    assert ({row["app"] for row in rows}, rows[-1]["rerouted_from"]) == ({"a"}, "gpt-4o")
    assert leaked(upstream) == set()


@pytest.mark.parametrize("flags", [(), ("--proxyauth", "any")])
@pytest.mark.slow
def test_a_stock_mitmdump_names_apps_and_so_does_its_file(
    installation, upstream, upstream_ca, flags
):
    port, admin_port, file = free_port(), free_port(), installation.folder / "flows"
    installation.configure(
        {"admin": admin_port, "watch": [upstream.host], "upstream_ca": str(upstream_ca)}
    )
    command = [BIN / "mitmdump", "-s", ROOT / "addons/servedby_addon.py", "-w", file, *flags]
    command += ["--listen-host", "127.0.0.1", "-p", str(port)]
    mitmdump = Proxy(installation, command, port, admin_port)
    mitmdump.ca = installation.folder / ".mitmproxy/mitmproxy-ca-cert.pem"

    post(upstream.url, mitmdump, login="login:x", app="header")
    post(upstream.url, mitmdump, login="login:x")

    assert mitmdump.stop() == 0
    assert [row["app"] for row in installation.rows("log")] == ["header", "login"]
    assert leaked(upstream) == set()
    installation.env["SERVEDBY_DATA_DIR"] = str(installation.folder / "another")
    installation.invoke("import", file)
    assert [row["app"] for row in installation.rows("log")] == ["header", "login"]


@pytest.mark.slow
def test_each_apps_people_are_told_and_the_operator_only_once(
    installation, proxy, upstream, plain_upstream
):
    routes = "\n        ".join(f'- {{matchers: [app = "{app}"], receiver: chat}}' for app in "abc")
    example = '# - {matchers: [app = "billing"], receiver: chat}'
    manager = alertmanager(installation, plain_upstream.host, {example: routes})
    prometheus = Prometheus(installation, proxy.admin_port, alertmanager=manager)

    def told():
        labels = ((seen.path, seen.json["groupLabels"]) for seen in plain_upstream.seen)
        return sorted((path, own["alertname"], own.get("app")) for path, own in labels)

    for app in ("c", None):
        post(upstream.url, proxy, app=app)
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
    post(upstream.url, proxy, app="a")
    eventually(lambda: len(told()) == 2)
    for app in ("b", "has no route"):
        post(upstream.url, proxy, app=app)
    eventually(lambda: prometheus.query('count(ALERTS{alertname="ServedbyAppAffected"}) == 3'))
    eventually(lambda: len(told()) == 3)
    time.sleep(5)  # Longer than Alertmanager waits before it sends an update.

    assert told() == [
        ("/chat", "ServedbyAppAffected", "a"),
        ("/chat", "ServedbyAppAffected", "b"),
        ("/pager", "ServedbyModelChanged", None),
    ]
    for query in (
        "sum(servedby_requests_total) == 5",
        'sum(servedby_requests_total{app=~".*"}) == 5',  # A dashboard's "All".
        'sum by (model, identity) (servedby_requests_total{identity="downgraded"}) == 3',
        'sum(servedby_requests_total{app=""}) == 1',
        f'sum(servedby_tokens_total{{type="output"}}) == '
        f"{sum(row['output_tokens'] for row in installation.rows('log'))}",
        "sum(servedby_incidents_open) == 1",
        'count(ALERTS{alertname="ServedbyModelMismatch"}) == 1',
    ):
        assert prometheus.query(query), query


@pytest.mark.slow
def test_the_panel_links_to_a_trace_and_accepts_one_app(installation, store):
    pipeline, trace = Pipeline(store), "4bf92f3577b34da6a3ce929d0e0e4736"
    for app in three_apps(1)[:2]:
        pipeline.feed(*app.captures(210))
        app.sentences *= 3
        for capture in (changed := app.captures(50)):
            capture.request_headers["traceparent"] = f"00-{trace}-00f067aa0ba902b7-01"
        pipeline.feed(*changed)
    installation.configure({"trace_url": "https://traces.example/{trace_id}"})
    proxy = installation.serve()

    with chromium() as browser, opened(browser, proxy.admin_url) as page:
        page.goto(f"{proxy.admin_url}/#/targets/1")
        card = page.locator("article", has_text="Apps affected: billing")
        link = card.get_by_role("link", name=f"billing {trace}")
        expect(link).to_have_attribute("href", f"https://traces.example/{trace}")
        card.get_by_role("button", name="Accept for billing alone").click()
        expect(card.get_by_role("button")).to_have_count(0)

    assert [row["apps"] for row in installation.rows("incidents", "--open")] == [["search"]]
