import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.checks.prefixes import prefixes_of
from servedby.config import Config
from servedby.core.limits import MAX_PIECES
from servedby.dialects.captures import read_capture
from servedby.dialects.fields import parse_json
from servedby.dialects.long_requests import LongRequests
from servedby.store import Store
from servedby.store.schema import states
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.long_sessions import URLS, Session, tool

AWKWARD = ['"messages":[{', '},{"role":"user"}]', "\\", "\n", "é", "模型", "😀", "word " * 30]
texts = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)
steps = st.tuples(texts, st.just("a.py"), texts)
odd_messages = st.sampled_from(
    [
        None,
        7,
        "bare",
        [{"text": "nested"}],
        {"role": "system", "content": "a reminder " * 30},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://a/b"}}]},
        {"type": "reasoning", "encrypted_content": "x" * 300},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        {"role": "user", "content": "\ud83d"},
        {"role": "user", "content": float("nan")},
        {"role": "user", "content": 10**30},
    ]
)
LAYOUTS = [{}, {"separators": (",", ":")}, {"indent": 1}, {"sort_keys": True}]


def session(dialect="chat", count=0, task="Fix it."):
    history = [(f"Step {n}.", f"{n}.py", f"line {n} " * 40) for n in range(count)]
    return Session(dialect, "Be careful.", [tool("tool_0", "Reads.")], task, history)


def messages_in(body):
    return body.get("messages") or body.get("input") or body["contents"]


def assert_read_alike(content, url, earlier):
    capture = wire.capture(content, url=url)
    plain, quick = read_capture(capture, wire.HASHER), read_capture(capture, wire.HASHER, earlier)
    as_plain = quick and replace(quick, request_pieces=plain.request_pieces, reply=plain.reply)
    assert as_plain == plain
    assert (quick and quick.request_json) == (plain and plain.request_json)
    if quick and len(quick.request_pieces) > 1:
        assert quick.request_json == content
        assert prefixes_of(quick.request) == prefixes_of(plain.request)
        assert repr(earlier.parse(content).fields) == repr(parse_json(content))


@settings(max_examples=40, deadline=None)
@given(st.data(), st.sampled_from(list(URLS)), st.sampled_from(LAYOUTS), st.integers(1, 600))
def test_any_history_of_requests_reads_as_each_would_alone(data, dialect, layout, run_bytes):
    earlier = LongRequests(run_bytes=run_bytes)
    sessions = [session(dialect, 4), session(dialect, 3, task="Another task.")]
    odd = data.draw(st.lists(st.tuples(st.integers(0, 12), odd_messages), max_size=3))
    for _ in range(8):
        own = data.draw(st.sampled_from(sessions))
        # This adds, edits or compacts, anywhere.
        start = data.draw(st.just(len(own.steps)) | st.integers(0, len(own.steps)))
        end = start + data.draw(st.integers(0, 2))
        own.steps[start:end] = data.draw(st.lists(steps, max_size=2))
        body = own.body()
        for index, message in odd:
            messages_in(body).insert(index, message)
        body = dict(data.draw(st.permutations(list(body.items()))))
        text = json.dumps(body, ensure_ascii=run_bytes % 2 == 0, **layout)
        content = text.encode(errors="backslashreplace")
        assert_read_alike(content, URLS[dialect], earlier)
        at = data.draw(st.integers(0, len(content)))
        damage = data.draw(st.sampled_from([b"", b",", b"]", b"}", b'"', b" ", b"x", b"\xff"]))
        assert_read_alike(content[:at] + damage + content[at + 1 :], URLS[dialect], earlier)


@pytest.mark.parametrize(
    "template",
    [
        b'{"model":"m","messages":[%b,]}',
        b'{"model":"m","messages":[%b],"messages":[{"role":"user","content":"last"}]}',
        b'{"model":"m","metadata":{"messages":[%b]},"messages":[]}',
        b'{"model":"m","request":{"messages":[%b]}}',
        b'[{"model":"m","messages":[%b]}]',
        b'\xef\xbb\xbf{"model":"m","messages":[%b]}',
        b'{"model":"m","messages":[%b,' + b"[" * 1023 + b"]" * 1023 + b"]}",
        b'{"model":"m","messages":[%b,[' + b"[]," * MAX_PIECES + b"1]]}",
    ],
    ids=lambda template: str(template[12:50]),
)
def test_known_messages_in_an_odd_request_read_as_they_would_alone(template):
    earlier = LongRequests(run_bytes=100)
    listed = json.dumps(session(count=3).body()["messages"]).encode()[1:-1]
    assert earlier.parse(b'{"messages":[%b]}' % listed)
    assert_read_alike(template % listed, wire.CHAT_URL, earlier)


@pytest.mark.parametrize("dialect", URLS)
def test_only_what_is_new_or_edited_is_parsed_again(dialect):
    earlier, own = LongRequests(run_bytes=2000), session(dialect, 200)
    before = earlier.parse(wire.as_bytes(own.body()))
    earlier.parse(wire.as_bytes(session(dialect, 100, task="Another task.").body()))
    own.steps.append(("Next.", "b.py", "more"))
    own.steps[90] = ("Step 90.", "90.py", "[cleared]")
    after = earlier.parse(wire.as_bytes(own.body()))
    new_bytes = sum(len(each.data) for each in after.pieces if each not in before.pieces)
    assert new_bytes < 0.1 * sum(len(each.data) for each in after.pieces)


def test_runs_that_begin_alike_are_all_kept():
    earlier, own = LongRequests(run_bytes=2000), session()
    own.steps = [("Again.", "a.py", f"{'the same file ' * 200} {n}") for n in range(9)]
    before, after = (earlier.parse(wire.as_bytes(own.body())) for _ in range(2))
    assert after.pieces[1:-2] == before.pieces[1:-2]


def test_what_is_kept_is_bounded_and_goes_after_a_minute():
    now = 0.0
    earlier = LongRequests(lambda: now, run_bytes=500, max_bytes=200_000)
    for n in range(9):
        own = session()
        own.steps = [(f"{n} {step}", "a.py", f"{n} {step} " * 100) for step in range(20)]
        assert earlier.parse(wire.as_bytes(own.body()))
    earlier.forget_old()
    assert 150_000 < earlier.kept_bytes <= 200_000
    now = 61.0
    earlier.forget_old()
    assert earlier.kept_bytes == 0


@pytest.mark.parametrize("dialect", URLS)
def test_checks_store_the_same_as_after_plain_parsing(dialect, tmp_path, monkeypatch):
    own, captures = session(dialect, 150), []
    own.steps[70] = ("Read this.", "a.json", "é" * 20_000)
    for n in range(4):
        own.steps.append((f"Now {n}.", "b.py", "模型 " * 3000))
        body = wire.as_bytes(own.body())
        captures.append(wire.capture(body, own.answer("Done.", len(body) // 4), URLS[dialect]))

    def results(name):
        store = Store(tmp_path / name)
        parsed = Ingest(store, wire.HASHER, Config())(captures).parsed
        with store.read() as db:
            stored = {row.name: row.value for row in db.execute(states.select())}
        store.close()
        is_in_runs = len(parsed[-1].reading.request_pieces) > 1
        return is_in_runs, [(p.exchange, p.lineage) for p in parsed], stored

    is_in_runs, *quick = results("quick.db")
    monkeypatch.setattr(LongRequests, "parse", lambda *_: None)
    assert is_in_runs
    assert results("plain.db") == (False, *quick)
