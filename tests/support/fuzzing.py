"""Each parser that we wrote, as a function of bytes that must not raise, with samples.

`python -m tests.support.fuzzing TARGET SECONDS` runs atheris over one.
"""

import io
import sys
import tempfile
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

with ExitStack() as importing:
    if __name__ == "__main__":
        import atheris

        importing.enter_context(atheris.instrument_imports(include=["servedby"]))
    import orjson

    from servedby.checks.base import ParsedExchange, Setting
    from servedby.checks.drift.habits.choices import choices_of
    from servedby.checks.drift.observation import Subject, observe
    from servedby.checks.drift.templates import Wording
    from servedby.checks.lineage import ConversationLinker
    from servedby.checks.threads import Step
    from servedby.config.schema import Models
    from servedby.config.tables import parse_table
    from servedby.core.errors import SetupError
    from servedby.dialects.websocket import splitter_for
    from servedby.identity.compare import compare_names
    from servedby.recordings.entries import Entry
    from servedby.recordings.har import read_har
    from servedby.recordings.json_stream import JsonStream
    from servedby.reports.records import exchange_record
    from servedby.upstream.prices import Prices
    from servedby.worker.parsing import ExchangeParser
    from tests.support import interactions, realtime, wire

URLS = [
    wire.CHAT_URL,
    wire.RESPONSES_URL,
    wire.MESSAGES_URL,
    interactions.URL,
    *(
        f"https://example.com/{path}"
        for path in (
            *("v1beta/models/gemini-3:streamGenerateContent", "v1/embeddings", "api/chat"),
            *("model/m/converse-stream", "model/m/invoke", "v2/chat"),
            "api/v1/services/aigc/text-generation/generation",
        )
    ),
]


def aws_message(kind, payload):
    name, body = b":event-type", wire.as_bytes(payload)
    headers = bytes([len(name)]) + name + b"\x07" + len(kind).to_bytes(2) + kind.encode()
    prelude = (16 + len(headers) + len(body)).to_bytes(4) + len(headers).to_bytes(4)
    return prelude + zlib.crc32(prelude).to_bytes(4) + headers + body + bytes(4)


CALL = {"index": 0, "id": "1", "function": {"name": "f", "arguments": "{}"}}
PART = {"content": {"parts": [{"text": "Hi"}, {"functionCall": {"name": "f", "args": {}}}]}}
RESPONSES = [
    b"".join(wire.chat_stream()),
    b"".join(wire.sse(*wire.responses_events())),
    b"".join(wire.sse(*wire.messages_events())),
    b"".join(wire.sse(wire.chat_chunk({"tool_calls": [CALL]}, "tool_calls"))),
    b"".join(wire.sse(*interactions.events(interactions.answer(interactions.CALL)))),
    aws_message("contentBlockDelta", {"delta": {"text": "Hi"}})
    + aws_message("metadata", {"usage": {}}),
    *map(
        wire.as_bytes,
        [
            *(wire.chat_answer(), wire.responses_answer(), wire.messages_answer()),
            {"candidates": [PART], "usageMetadata": {"promptTokenCount": 1}, "modelVersion": "g"},
            {"model": "m", "message": {"content": "Hi"}, "done": True, "eval_count": 1},
            {"id": "1", "finish_reason": "COMPLETE", "message": {"content": [{"text": "Hi"}]}},
            {"output": {"text": "Hi", "finish_reason": "stop"}, "request_id": "1", "usage": {}},
            {"data": [{"embedding": [0.1]}], "usage": {"prompt_tokens": 1}},
            {"error": {"code": "bad", "message": "maximum context length is 8192"}},
        ],
    ),
]
REQUESTS = [
    wire.as_bytes(each)
    for each in (
        wire.chat_request(tools=[{"function": {}}], reasoning={"effort": "low"}, max_tokens=5),
        {
            "model": "m",
            "instructions": "Today is 1",
            "input": [{"type": "message", "content": "Hi"}],
        },
        {
            "contents": [{"role": "user", **PART["content"]}],
            "generationConfig": {"thinkingConfig": {}},
        },
    )
]
TURN = [{"type": "response.create", "model": "m", "stream_id": "a"}, *wire.responses_events()]
SESSION = [realtime.session(), realtime.update(model="m"), *realtime.response(), realtime.error()]
ENTRY = {
    "startedDateTime": "2026-01-01T00:00:00Z",
    "time": 5,
    "request": {"method": "POST", "url": wire.CHAT_URL, "headers": [], "postData": {"text": "{}"}},
    "response": {"status": 200, "headers": [], "content": {"text": "e30=", "encoding": "base64"}},
    "_webSocketMessages": [{"type": "send", "time": 1, "opcode": 1, "data": "{}"}],
}
spot = ExchangeParser(Setting(Models(), Prices({}), wire.HASHER), ConversationLinker(wire.HASHER))


def analyse(capture):
    """As far as ingest goes before it needs the store. What would be stored must be storable."""
    if isinstance(seen := spot(capture), ParsedExchange):
        orjson.dumps(exchange_record(seen.exchange))
        if seen.is_own_answer:
            reading, step = seen.reading, Step("a tool")
            prompt = Wording(reading.request, wire.HASHER).filling(set())
            orjson.dumps(observe([Subject(reading, wire.HASHER, "1", prompt, "", (), False)]))
            orjson.dumps(choices_of(reading, step, step.next(reading), wire.HASHER))


def response(data):
    for url in URLS[len(data) % 2 :: 2]:
        analyse(wire.capture(response=data, url=url))


def request(data):
    for url in URLS[len(data) % 2 :: 2]:
        analyse(wire.capture(data, url=url))


def socket(data):
    for url in (wire.RESPONSES_URL, realtime.URL):
        splitter = splitter_for(wire.capture(url=url))
        for message in data.split(b"\n"):
            from_client = b'.create"' in message or b'.update"' in message
            for turn in splitter.feed(message, 1.0, from_client=from_client):
                analyse(turn)


def har(data):
    stream = JsonStream(io.BufferedReader(io.BytesIO(b"{   " + data)))
    for entry in read_har(stream) if stream.enter_list("entries") else ():
        for capture in entry.captures() if isinstance(entry, Entry) else ():
            analyse(capture)


def table(data):
    with suppress(SetupError):
        columns = {"id": "text", "keywords": "list", "schema": "json", "number": "number"}
        parse_table(Path("suite.csv"), data.decode(errors="replace"), columns)


def names(data):
    requested, _, served = data.decode(errors="replace").partition(" ")
    compare_names(requested[:256], served[:256])


TARGETS = {
    "response": (response, RESPONSES),
    "request": (request, REQUESTS),
    "socket": (socket, [b"\n".join(map(wire.as_bytes, each)) for each in (TURN, SESSION)]),
    "har": (har, [wire.as_bytes({"log": {"entries": [ENTRY]}})]),
    "table": (table, [b'Title\nid;prompt;keywords;schema\n1;"a;b";x|y;{}\n']),
    "names": (names, [b"us.anthropic.claude-4-5-20250929-v1:0 qwen3.5-30b-a3b@2026-01-01"]),
}

if __name__ == "__main__":
    read, samples = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples):
            Path(corpus, str(number)).write_bytes(sample)
        limits = [f"-max_total_time={sys.argv[2]}", "-timeout=10", "-artifact_prefix=.tools/"]
        atheris.Setup([sys.argv[0], corpus, *limits], read)
        atheris.Fuzz()
