import subprocess
import sys
from pathlib import Path

from tests.support import wire
from tests.support.product import BIN
from tests.support.upstream import Lockstep

APP = [sys.executable, str(Path(__file__).with_name("sdk_app.py"))]
CLAUDE = "claude-sonnet-5-20260601"
ANSWERS = {
    "/v1/chat/completions": (wire.chat_answer(), wire.chat_stream()),
    "/v1/responses": (wire.responses_answer(), wire.sse(*wire.responses_events())),
    "/v1/messages": (wire.messages_answer(CLAUDE), wire.sse(*wire.messages_events(CLAUDE))),
}


def run_in_lockstep(installation, upstream, command):
    """The upstream sends each event only after the app has printed the one before."""
    streams = []

    def answer(seen):
        whole, chunks = ANSWERS[seen.path]
        if not seen.json.get("stream"):
            return whole
        streams.append(Lockstep(chunks))
        return streams[-1]

    upstream.answer, upstream.seen = answer, []
    app = installation.spawn(command, stdout=subprocess.PIPE, text=True)
    lines = []
    for line in app.stdout:
        lines.append(line)
        if line == "event\n":
            streams[-1].next()
    assert app.wait() == 0
    return lines, upstream.seen


def test_official_sdks_need_only_environment_variables(installation, upstream, upstream_ca, proxy):
    installation.env |= {
        "OPENAI_BASE_URL": f"{upstream.url}/v1",
        "OPENAI_API_KEY": wire.KEY,
        "ANTHROPIC_BASE_URL": upstream.url,
        "ANTHROPIC_API_KEY": "sk-ant-api03-0123456789",
        "SSL_CERT_FILE": str(upstream_ca),
    }
    direct_lines, direct_requests = run_in_lockstep(installation, upstream, APP)

    installation.env |= {"HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": str(proxy.ca)}
    lines, requests = run_in_lockstep(installation, upstream, APP)

    assert lines == direct_lines
    assert lines.count("event\n") == 5 + 4 + 7
    assert requests == direct_requests
    rows = installation.logged(6)
    assert [(row["dialect"], row["streamed"]) for row in rows] == [
        (dialect, streamed)
        for dialect in ("openai-chat", "openai-responses", "anthropic")
        for streamed in (False, True)
    ]
    for row in rows:
        assert (row["identity"], row["outcome"], row["status"]) == ("same", "ok", 200)
        assert (row["input_tokens"], row["output_tokens"], row["text_chars"]) == (11, 3, 8)
        assert row["cost_usd"] > 0
        assert row["tokens_per_s"] > 0
    assert len({row["account"] for row in rows}) == 2


def test_run_captures_the_sdks_with_a_proxy_of_its_own(installation, upstream, watching):
    installation.env |= {
        "OPENAI_BASE_URL": f"{upstream.url}/v1",
        "OPENAI_API_KEY": wire.KEY,
        "ANTHROPIC_BASE_URL": upstream.url,
        "ANTHROPIC_API_KEY": wire.KEY,
    }

    run_in_lockstep(installation, upstream, [BIN / "servedby", "run", *watching, "--", *APP])

    assert len(installation.rows("log")) == 6
