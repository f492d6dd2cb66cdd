import gzip
import json
import zlib
from dataclasses import replace

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.dialects.encodings import zstd
from tests.support import wire
from tests.support.mutations import mutations
from tests.support.wire import chat_chunk, exchange, sse

STREAMS = {
    wire.CHAT_URL: wire.chat_stream(),
    wire.RESPONSES_URL: sse(*wire.responses_events()),
    wire.MESSAGES_URL: sse(*wire.messages_events()),
}


def timeless(parsed):
    return replace(parsed, uid="", time=0, latency_s=None, first_token_s=None)


@pytest.mark.parametrize(("url", "second"), list(zip(STREAMS, [2, 2, 3], strict=True)))
def test_the_first_token_is_the_first_event_with_content(url, second):
    parsed = exchange(response=STREAMS[url], url=url)

    assert parsed.first_token_s == second
    assert (parsed.text_chars, parsed.usage.total_tokens, parsed.outcome) == (8, 14, "ok")


@pytest.mark.parametrize("url", STREAMS)
@pytest.mark.parametrize(
    "restyle",
    [
        lambda body: body,
        lambda body: body.replace(b"\n", b"\r\n"),
        lambda body: body.replace(b"\n", b"\r"),
        lambda body: body.replace(b"\n\n", b"\n"),
        lambda body: body.replace(b"data: ", b"data:").rstrip(),
        lambda body: body.replace(b', "', b',\ndata: "'),
        lambda body: b"\xef\xbb\xbf: keep-alive\n\n" + body,
    ],
)
def test_neither_chunking_nor_the_style_of_sse_changes_the_exchange(url, restyle):
    bytewise = wire.split(restyle(b"".join(STREAMS[url])), 1)

    assert timeless(exchange(response=bytewise, url=url)) == timeless(
        exchange(response=STREAMS[url], url=url)
    )


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:30]) + gzip.compress(data[30:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
        ("ZSTD", lambda data: zstd.compress(data[:30]) + zstd.compress(data[30:])),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
@pytest.mark.parametrize("size", [1, 10**6])
def test_compressed_requests_and_responses_are_read(encoding, pack, size):
    headers = {"content-encoding": encoding}
    request = pack(wire.as_bytes(wire.chat_request()))
    response = wire.split(pack(b"".join(wire.chat_stream())), size)

    parsed = exchange(request, response, headers=headers, response_headers=headers)

    assert timeless(parsed) == timeless(exchange(response=wire.chat_stream()))


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("zstd", zstd.compress),
        ("br", lambda d: brotli.compress(d, quality=1)),
    ],
)
def test_a_decompression_bomb_is_not_unpacked(encoding, pack):
    parsed = exchange(
        response=pack(bytes(70 * 2**20)), response_headers={"content-encoding": encoding}
    )

    assert (parsed.outcome, parsed.error) == ("unreadable", "too_large")


def test_a_relay_is_recognised_by_shape_on_any_path():
    parsed = exchange(response=wire.messages_answer(), url="https://relay.example:8443/ask")

    assert (parsed.dialect, parsed.target.host) == ("anthropic", "relay.example:8443")


def test_an_answer_in_another_dialect_than_the_path_is_still_read():
    assert exchange(response=wire.chat_answer(), url=wire.MESSAGES_URL).usage.input_tokens == 11


@pytest.mark.parametrize(
    ("path", "request_body", "response"),
    [
        ("/v1/messages/count_tokens", wire.chat_request(), {"input_tokens": 3}),
        ("/v1/responses/resp_1/cancel", {}, wire.responses_answer()),
        ("/v1/threads/t/messages", {"role": "user"}, {"object": "thread.message"}),
    ],
)
def test_other_requests_are_not_exchanges(path, request_body, response):
    assert wire.reading(request_body, response, f"https://api.openai.com{path}") is None


def call(**fields):
    function = {key: fields.pop(key) for key in ("name", "arguments") if key in fields}
    return chat_chunk({"tool_calls": [fields | {"function": function}]})


@pytest.mark.parametrize(
    "fragments",
    [
        [call(index=0, id="1", name="a"), call(index=1, id="2", name="b"), call(index=0)],
        [call(index=0, id="1", name="a"), call(index=0, id="2", name="b")],
        [call(index=0, id="1", name="a"), call(index=0, id="1", name="a"), call(index=1, name="b")],
        [call(name="a"), call(arguments="{}"), call(name="b")],
    ],
)
def test_streamed_tool_calls_are_told_apart_however_a_server_numbers_them(fragments):
    assert exchange(response=sse(*fragments)).tool_calls == ("a", "b")


@pytest.mark.parametrize(
    "response",
    [
        sse(chat_chunk({"refusal": "No."}, "stop")),
        wire.chat_answer(finish="content_filter"),
        wire.messages_answer(stop_reason="refusal"),
        wire.responses_answer(output=[{"type": "message", "content": [{"type": "refusal"}]}]),
    ],
)
def test_a_refusal_is_noticed(response):
    assert exchange(response=response).refusal
    assert not exchange().refusal


def test_a_stream_that_ends_with_empty_output_keeps_what_was_streamed():
    item = {"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}
    *start, end = wire.responses_events(output=[])
    events = [*start, {"type": "response.output_item.done", "item": item}, end]

    parsed = exchange(response=sse(*events), url=wire.RESPONSES_URL)

    assert (parsed.text_chars, parsed.tool_calls) == (8, ("read",))


def test_a_key_echoed_in_any_field_is_not_kept():
    answer = wire.chat_answer(model=wire.KEY, system_fingerprint=f"fp {wire.KEY}", id=wire.KEY)

    assert wire.KEY not in repr(exchange(wire.chat_request(wire.KEY), answer))


def test_a_lone_surrogate_does_not_hide_the_model():
    request = json.dumps(wire.chat_request(prompt="cut \ud83d")).encode()

    assert exchange(request).target.model == "gpt-4o"


SAMPLES = {
    wire.CHAT_URL: [wire.chat_answer(), call(index=0, id="1", name="a", arguments="{}")],
    wire.RESPONSES_URL: wire.responses_events(),
    wire.MESSAGES_URL: wire.messages_events(),
}


@pytest.mark.parametrize("url", SAMPLES)
@settings(derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_no_shape_of_json_makes_a_dialect_raise(url, data):
    request = data.draw(mutations(wire.chat_request()))
    events = [data.draw(mutations(event)) for event in SAMPLES[url]]
    chunks = [b"data: %s\n\n" % json.dumps(event).encode() for event in events]

    parsed = exchange(json.dumps(request).encode(), chunks, url)

    assert 0 <= parsed.usage.total_tokens < 2**63
    assert (parsed.target.model + (parsed.served_model or "")).isprintable()
