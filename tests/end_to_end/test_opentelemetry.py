"""The real SDK, exporter and instrumentations, against `serve --otlp`."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support import spans, traced_app, wire
from tests.support.browser import chromium, opened
from tests.support.spans import answer_traced_app
from tests.support.waiting import eventually

TOKEN = "a-token-for-the-admin-port"
WITH_CONTENT = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
}
TEXT_CHARS = [17, 17, 17, 0, 0, None]


def run_app(installation, proxy, base_url, *instrumentations, **env):
    env |= {
        "OPENAI_BASE_URL": f"{base_url}/v1",
        "OPENAI_API_KEY": wire.KEY,
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_EXPORTER_OTLP_ENDPOINT": proxy.admin_url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{TOKEN}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    command = [sys.executable, traced_app.__file__, *instrumentations]
    output = subprocess.check_output(command, env=installation.env | env, text=True, timeout=120)
    return output.split()


@pytest.mark.parametrize(
    ("instrumentations", "env", "text_chars"),
    [
        (["official", "openinference"], {}, TEXT_CHARS),
        pytest.param(["official"], {}, [None] * 6, marks=pytest.mark.slow),
        pytest.param(["official"], WITH_CONTENT, TEXT_CHARS, marks=pytest.mark.slow),
        pytest.param(["openinference"], {}, TEXT_CHARS, marks=pytest.mark.slow),
        pytest.param(["openllmetry"], {}, TEXT_CHARS, marks=pytest.mark.slow),
    ],
)
def test_each_call_is_one_exchange(installation, plain_upstream, instrumentations, env, text_chars):
    plain_upstream.answer = answer_traced_app
    installation.configure({"admin_token": TOKEN})
    proxy = installation.serve("--otlp", "--log-exchanges")

    traces = run_app(installation, proxy, plain_upstream.url, *instrumentations, **env)

    rows = installation.rows("log")
    assert [(row["app"], row["trace_id"]) for row in rows] == [("shop", each) for each in traces]
    assert [row["identity"] for row in rows] == ["same"] * 5 + ["unreported"]
    assert [row["input_tokens"] for row in rows] == [11, 11, None, 11, 11, None]
    assert [row["text_chars"] for row in rows] == text_chars
    assert (rows[-1]["outcome"], rows[-1]["status"]) == ("error", 429)
    assert not any(row["faults"] for row in rows)
    assert installation.rows("incidents") == []
    for word in ("zebra", "hedge", "clerk", wire.KEY):
        assert word.encode() not in installation.stored_bytes() + proxy.output.encode()


@pytest.mark.slow
@pytest.mark.parametrize("instrumentations", [["official"], ["openllmetry", "openinference"]])
def test_calls_through_the_proxy_count_once(installation, plain_upstream, instrumentations):
    plain_upstream.answer = partial(answer_traced_app, model="gpt-4o-mini")
    proxy = installation.serve("--otlp", "--upstream", plain_upstream.url)

    traces = run_app(installation, proxy, proxy.url, *instrumentations)

    rows = installation.rows("log")
    assert [(row["host"], row["trace_id"]) for row in rows] == [
        (plain_upstream.host, each) for each in traces
    ]
    assert proxy.metric("servedby_requests_total") == len(traces)
    assert [each["kind"] for each in installation.rows("incidents")] == ["model_mismatch"]


@pytest.mark.slow
@pytest.mark.parametrize("is_restarting", [False, True])
def test_a_workers_first_call_is_not_overtaken_by_its_span(
    installation, plain_upstream, is_restarting
):
    plain_upstream.answer = lambda _: wire.chat_answer(id="chatcmpl-the-very-first")
    proxy = installation.serve("--otlp", "--upstream", plain_upstream.url)
    told = spans.chat({"gen_ai.response.id": "chatcmpl-the-very-first"})

    with httpx2.Client(trust_env=False, timeout=30) as client:
        client.get(f"{proxy.admin_url}/metrics").raise_for_status()
        if is_restarting:
            os.kill(proxy.worker_pid(), signal.SIGKILL)
            eventually(lambda: "Restarting it" in proxy.output)
        client.post(f"{proxy.url}/v1/chat/completions", json=wire.chat_request())
        span = spans.span(told, time=time.time(), lasts_s=0)
        client.post(f"{proxy.admin_url}/v1/traces", json=spans.request(span)).raise_for_status()

    rows = installation.rows("log")
    assert [(row["host"], row["app"]) for row in rows] == [(plain_upstream.host, "shop")]


@pytest.mark.slow
def test_the_panel_tells_of_a_swap_and_of_what_spans_cannot_show(installation, plain_upstream):
    plain_upstream.answer = partial(answer_traced_app, model="gpt-4o-mini")
    proxy = installation.serve("--otlp", "--probe")
    named = {"OTEL_RESOURCE_ATTRIBUTES": f"servedby.host={plain_upstream.host}"}

    run_app(installation, proxy, plain_upstream.url, "official", **named)

    [status] = installation.rows("status")
    assert (status["host"], status["verdict"]) == (plain_upstream.host, "downgraded")
    assert "A span has no key" in proxy.api(f"targets/{status['id']}/probe", {}).json()["message"]
    assert "A span has no key" in installation.invoke("probe", "now").stderr
    with chromium() as browser, opened(browser, proxy.admin_url) as page:
        page.goto(f"{proxy.admin_url}/#/targets/{status['id']}")
        expect(page.get_by_text("Its spans have no count of cached tokens.")).to_be_visible()
        expect(page.get_by_role("button", name="Probe")).to_have_count(0)
        expect(page.get_by_text("Learning its normal")).to_have_count(0)
