"""Past each limit, traffic passes and is marked. The product runs under a cap on its memory."""

import gzip
import json
import resource
import ssl

import pytest
from aiohttp import web
from websockets.sync.client import connect

from servedby.store import targets
from tests.support import wire
from tests.support.sockets import PATH, answering_turns
from tests.support.traffic import Pipeline

MB = 2**20
CAP_BYTES = 1200 * MB
ANSWER, REQUEST = wire.as_bytes(wire.chat_answer()), wire.as_bytes(wire.chat_request())


def with_field(body, value):
    return body[:-1] + b', "extra": ' + value + b"}"


@pytest.fixture
def capped(installation, proxy):
    for pid in (proxy.process.pid, proxy.worker_pid()):
        resource.prlimit(pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    yield proxy
    assert proxy.metric("servedby_worker_restarts_total") == 0
    assert proxy.metric("servedby_unobserved_total") == 0
    assert installation.rows("incidents") == []


def test_bodies_past_a_limit_pass_whole(installation, capped, upstream):
    deep, many = b"[" * 1100 + b"]" * 1100, b"[" + b"{}," * (10 * MB) + b"{}]"
    bomb, packed = gzip.compress(b" " * 65 * MB + ANSWER, 1), {"Content-Encoding": "gzip"}
    cases = [
        (with_field(REQUEST, b'"' + b"x" * 65 * MB + b'"'), {}, ANSWER, {}, "too_large"),
        (bomb, packed, ANSWER, {}, "too_large"),
        (REQUEST, {}, bomb, packed, "too_large"),
        (with_field(REQUEST, many), {}, ANSWER, {}, "too_large"),
        (REQUEST, {}, with_field(ANSWER, many), {}, "too_large"),
        (REQUEST, {}, b"data: {}\n\n" * (3 * MB), {}, "too_large"),
        (REQUEST, {}, b"data: " + b"x" * 65 * MB, {}, "too_large"),
        (with_field(REQUEST, deep), {}, ANSWER, {}, "unreadable_request"),
        (REQUEST, {}, with_field(ANSWER, deep), {}, "unknown_shape"),
        (with_field(REQUEST, b'"' + b"x" * 60 * MB + b'"'), {}, ANSWER, {}, None),
    ]
    url = f"{upstream.url}/v1/chat/completions"

    with capped.client() as client:
        for number, (request, sent_as, response, answered_as, error) in enumerate(cases, 1):
            reply = web.Response(body=response, headers=answered_as)
            upstream.answer = lambda _, reply=reply: reply
            with client.stream("POST", url, content=request, headers=sent_as) as sent:
                is_whole = b"".join(sent.iter_raw()) == response
            assert (is_whole, upstream.seen.pop().body == request) == (True, True)
            row = installation.logged(number)[-1]
            assert (row["outcome"], row["error"]) == ("unreadable" if error else "ok", error), (
                number
            )


def test_a_socket_message_past_the_limit_costs_only_its_own_turn(installation, capped, upstream):
    upstream.answer, tls = answering_turns(), ssl.create_default_context(cafile=capped.ca)

    with connect(
        f"wss://{upstream.host}{PATH}", proxy=capped.url, ssl=tls, compression=None
    ) as socket:
        for model, text in (("gpt-5", "x" * 65 * MB), ("gpt-4o", "Hi")):
            socket.send(json.dumps({"type": "response.create", "model": model, "input": text}))
            assert [
                json.loads(socket.recv(60)) for _ in wire.responses_events()
            ] == wire.responses_events(model)

    assert [(row["requested_model"], row["error"]) for row in installation.logged(2)] == [
        ("gpt-5", "too_large"),
        ("gpt-4o", None),
    ]


def test_targets_past_the_limit_are_logged_together_and_counted(installation, store, monkeypatch):
    monkeypatch.setattr(targets, "MAX_TARGETS", 3)
    ingest = Pipeline(store)._ingest

    ingest([wire.capture(key=f"key-{number}") for number in range(5)])
    result = ingest([wire.capture(key="key-0"), wire.capture(key="key-9")])

    assert [(gap.reason, gap.count) for gap in result.gaps] == [("too_many_targets", 1)]
    assert [row["requested_model"] == "other" for row in installation.rows("log")] == [
        *(False, False, False, True, True, False, True)
    ]
    assert [each["kind"] for each in installation.rows("incidents")] == ["blind"]


def test_files_past_a_limit_are_refused_with_the_cause(installation, tmp_path):
    laughs = "".join(f"  - &n{n} [{f'*n{n - 1}, ' * 9 if n else 'x'}]\n" for n in range(12))
    contents = {
        "huge.json": (None, "larger than 256 MB"),
        "bomb.json.gz": (gzip.compress(b" " * 257 * MB, 1), "unpacks to more than 256 MB"),
        "deep.json": (b"[" * 100_000 + b"]" * 100_000, "nested"),
        "deep.jsonl": (b"[" * 100_000 + b"]" * 100_000, "nested"),
        "long.yaml": (b"- {id: a, prompt: b}\n" * 200_000, "save it as JSON"),
        "laughs.yaml": (
            f"- id: a\n  prompt: b\n  schema:\n   enum:\n{laughs.replace('  -', '    -')}".encode(),
            "aliases",
        ),
    }

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    for name, (content, cause) in contents.items():
        with (tmp_path / name).open("wb") as file:
            file.write(content) if content else file.truncate(2**32)
        flags = ["--base-url", "http://127.0.0.1:1", "--model", "m", "--dry-run"]
        result = installation.run("canary", "--suite", tmp_path / name, *flags, preexec_fn=capped)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr[-500:]
