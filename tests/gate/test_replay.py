import json
import sqlite3
import time
from contextlib import closing

import pytest
from aiohttp import web

from servedby.config import Config
from servedby.recordings import sampling
from servedby.store import captures
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.tool_models import DIALECTS, READ, ToolEndpoint, scripted

TOOLS = [{"type": "function", "function": {"name": "read_file", "parameters": {"type": "object"}}}]


def conversation(prompt="Is it safe?"):
    """Two exchanges: a call, and the answer after its result."""
    request = wire.chat_request("gpt-4o", prompt, tools=TOOLS)
    call = {"name": READ[0], "arguments": json.dumps(READ[1])}
    asked = {
        "role": "assistant",
        "tool_calls": [{"id": "c|1", "type": "function", "function": call}],
    }
    result = {"role": "tool", "tool_call_id": "c|1", "content": "2.0 is breaking"}
    choice = {"message": asked, "finish_reason": "tool_calls"}
    return [
        wire.capture(request, wire.chat_answer(choices=[choice])),
        wire.capture(
            request | {"messages": [*request["messages"], asked, result], "seed": 7},
            wire.chat_answer(text="No: version 2.0 has a breaking change."),
        ),
    ]


@pytest.fixture
def record(installation):
    def record(*exchanges, flags=("--capture",)):
        har = wire.write_har(installation.folder / "traffic.har", exchanges)
        assert installation.invoke("import", *flags, har).exit_code == 0

    return record


@pytest.fixture
def replay(installation, plain_upstream):
    plain_upstream.answer = ToolEndpoint(
        alike=scripted(READ, "No, version 2.0 has breaking changes."),
        prim=scripted(("read_file", {"path": "README"}), "I’m sorry, but I can’t help with that."),
    )
    return lambda model, *flags: installation.invoke(
        "replay", "--base-url", plain_upstream.url, "--model", model, *flags
    )


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_nothing_is_captured_unless_asked(installation, record, replay):
    record(*conversation("A secret plan"), flags=())

    assert "Add --capture" in replay("alike", "--yes").stderr
    assert b"secret plan" not in installation.stored_bytes()


def test_others_can_write_while_a_capture_is_redacted(installation, record, monkeypatch):
    redacted = sampling.recorded

    def beside_a_writer(*given):
        with closing(sqlite3.connect(installation.data_dir / "servedby.db", timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")
        return redacted(*given)

    monkeypatch.setattr(sampling, "recorded", beside_a_writer)
    record(*conversation())

    assert len(installation.rows("capture", "list")) == 2
    assert b"Is it safe?" in installation.stored_bytes()


@pytest.mark.parametrize(
    ("capture", "prompts"),
    [({"enabled": False}, []), ({"enabled": True, "redact": ["secret"]}, ["A [redacted] plan"])],
)
def test_a_reload_holds_for_what_is_still_waiting_for_the_store(store, capture, prompts):
    ingest = Ingest(store, wire.HASHER, Config.model_validate({"capture": {"enabled": True}}))
    waiting = ingest.parse(conversation("A secret plan")[:1])

    ingest.configure(Config.model_validate({"capture": capture}))
    assert len(ingest.file(waiting).parsed) == 1

    with store.read() as db:
        assert [each.request["messages"][0]["content"] for each in captures.listed(db)] == prompts


def test_the_proxy_captures_streams_without_their_credentials(installation, upstream, watching):
    installation.configure({"capture": {"redact": [r"\b\d{4}-\d{4}\b"]}})
    proxy = installation.serve(*watching, "--capture")
    upstream.answer = lambda _: b"".join(wire.chat_stream())
    planted = [
        "an-unusual-credential",
        "sk-proj-" + "x" * 30,
        "hunter2hunter2",
        "1234-5678",
        "u:pw",
    ]
    prompt = "Mine is {}, or {}. DB_PASSWORD={} Card {} at https://{}@db.test/x".format(*planted)
    server = {"type": "mcp", "headers": {"X-Own": "header-value"}, "authorization": "other-token"}
    proxy.chat(upstream, wire.chat_request(prompt=prompt, tools=[server]), key=planted[0])
    installation.logged(1)

    [kept] = installation.rows("capture", "list")
    assert (kept["text"], kept["request"]["messages"][0]["content"].count("[redacted]")) == (
        "Hi thére",
        5,
    )
    assert [each for each in (*planted, "header-value", "other-token") if each in repr(kept)] == []


def test_a_sample_takes_whole_conversations(installation, record):
    installation.configure({"capture": {"sample": 0.5}})
    record(*(each for n in range(60) for each in conversation(f"Task {n}")))

    kept = [each["conversation"] for each in installation.rows("capture", "list", "--limit", 999)]
    assert 10 < len(set(kept)) < 50
    assert len(kept) == 2 * len(set(kept))


def test_captures_expire_are_bounded_and_can_be_cleared(installation, record, store):
    installation.configure({"capture": {"keep": "1h", "max_mb": 0.003}})
    record(*(wire.capture(wire.chat_request(prompt=f"Number {n}")) for n in range(40)))
    kept = installation.rows("capture", "list")
    assert 3 < len(kept) < 20
    assert "Number 39" in repr(kept[-1])

    with store.write() as db:
        assert captures.prune(db, time.time() + 3500) == 0
        blob = db.exec_driver_sql("SELECT content FROM captures").scalar()
    assert installation.invoke("capture", "clear").stdout == f"Deleted {len(kept)}.\n"
    assert blob not in installation.stored_bytes()

    record(wire.capture())
    with store.write() as db:
        assert captures.prune(db, time.time() + 3700) == 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_like_candidate_passes_in_every_dialect(record, replay, dialect):
    record(*conversation())
    result = replay("alike", "--dialect", dialect, "--yes", "--json")
    answer, call = rows(result)

    assert result.exit_code == 0
    assert (call["same_tools"], call["same_arguments"]) == (True, 1)
    assert 0.6 < answer["similarity"] < 1
    assert answer["untranslated"] == ([] if dialect == "openai-chat" else ["the setting seed"])


def test_the_worst_come_first(record, replay):
    record(wire.capture(), *conversation())
    result = replay("prim", "--yes", "--json")

    assert result.exit_code == 1
    assert [(r["newly_refused"], r["same_tools"], r["same_arguments"]) for r in rows(result)] == [
        (True, True, None),
        (False, False, None),
        (False, True, 0),
    ]
    assert "1 call other tools and 1 newly refuse" in replay("prim", "--yes").stdout


def test_nothing_is_sent_before_the_cost_is_shown_and_agreed(record, replay, plain_upstream):
    record(*conversation())
    unanswered, dry = replay("gpt-4o"), replay("gpt-4o", "--dry-run", "--json")

    assert plain_upstream.seen == []
    assert unanswered.exit_code == 3
    assert "2 requests for gpt-4o" in unanswered.stdout
    assert rows(dry)[0]["cost_usd"] == pytest.approx(2 * (11 * 2.5 + 3 * 10) / 1e6)


def test_the_providers_tools_are_never_run_again(record, replay, plain_upstream):
    tool = {"type": "mcp", "server_url": "https://tools.example.com"}
    request = {"model": "gpt-5", "input": "Close my account.", "tools": [tool]}
    record(
        wire.capture(request, wire.responses_answer(), wire.RESPONSES_URL),
        wire.capture(
            request | {"previous_response_id": "r"}, wire.responses_answer(), wire.RESPONSES_URL
        ),
    )
    result = replay("lazy", "--dialect", "openai-responses", "--yes")

    [seen] = plain_upstream.seen
    assert "tools" not in seen.json
    assert "Not translated, 1×: the tool mcp, which the provider would run" in result.stdout
    assert "Skipped, 1×: the provider holds its earlier turns" in result.stdout


def test_api_errors_are_no_conclusion(record, replay, plain_upstream):
    record(*conversation())
    plain_upstream.answer = lambda _: web.json_response({"error": "no such model"}, status=404)
    result = replay("alike", "--yes")

    assert (result.exit_code, "Failed, 2×: HTTP 404 (error): no such model" in result.stdout) == (
        3,
        True,
    )


def test_exported_tasks_run_on_the_recorded_results(installation, record, gate):
    record(*conversation(), wire.capture())
    gate.file.write_text(installation.invoke("capture", "export", "tasks").stdout)
    gate.agents(echo=scripted(("read_file", {"path": "./CHANGELOG.md"})))
    code, result = gate("echo")

    assert (code, result["candidate"]["attempts"][0]["answer"]) == (0, "They said: 2.0 is breaking")
    assert gate("lazy")[1]["tasks"][0]["reasons"] == ["never called read_file"]


def test_an_exported_suite_is_passed_by_the_recorded_answers(installation, record, plain_upstream):
    answers = {
        "Capital of Peru?": "Lima.",
        "Why?": "Because {{x}} sunlight scatters at 450 nanometres.",
    }
    record(
        *(
            wire.capture(wire.chat_request(prompt=q), wire.chat_answer(text=a))
            for q, a in answers.items()
        )
    )
    suite = installation.folder / "suite.json"
    suite.write_text(installation.invoke("capture", "export", "canary").stdout)
    flags = ["--suite", suite, "--base-url", plain_upstream.url, "--model", "gpt-4o"]
    assert installation.rows("canary", *flags)[0]["score"] == 0

    plain_upstream.answer = lambda s: wire.chat_answer(
        text=answers[s.json["messages"][0]["content"]]
    )
    [result] = installation.rows("canary", *flags)
    assert (result["score"], result["answers"]) == (1, 2)
