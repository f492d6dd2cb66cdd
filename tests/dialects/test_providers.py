"""Formats and fields that the recordings lack, or that matter where those are absent."""

import base64
import json
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import wire
from tests.support.mutations import mutations
from tests.support.traffic import Pipeline
from tests.support.wire import exchange, sse

GEMINI = (
    "https://generativelanguage.googleapis.com/v1beta/models/gemini-3-pro:streamGenerateContent"
)
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.meta.llama3-8b-v1%3A0"
DASHSCOPE = "https://dashscope.aliyuncs.com/api/v1/services/aigc/text-generation/generation"


def aws_message(payload, **headers):
    packed = b"\x04sent\x08" + bytes(8)  # A header that is not a string.
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        packed += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(packed) + len(body), len(packed))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + packed + body
    return message + struct.pack(">I", zlib.crc32(message))


def converse(events):
    return [aws_message(body, event_type=name) for event in events for name, body in event.items()]


def invoke(events):
    parts = ({"bytes": base64.b64encode(json.dumps(event).encode()).decode()} for event in events)
    return [aws_message(part, event_type="chunk") for part in parts]


def array(events):
    return [b"[", *(json.dumps(event, indent=1).encode() + b",\r\n" for event in events), b"{}]"]


def lines(events):
    return [json.dumps(event).encode() + b"\n" for event in events]


def server_sent(events):
    return [b"data: %s\n\n" % json.dumps(event).encode() for event in events]


def gemini(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, **more}], "modelVersion": "m"}


GEMINI_EVENTS = [
    gemini({"text": "Hm", "thought": True}, {"text": "Hé"}),
    gemini({"text": "llo"}, {"functionCall": {"name": "read"}}, finishReason="STOP")
    | {
        "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 1, "thoughtsTokenCount": 1}
    },
]
CALL = {"function": {"name": "read", "arguments": "{}"}}
# Each says "Héllo" and calls `read`, for 7 tokens in and 2 out.
STREAMS = {
    "gemini sse": (GEMINI, server_sent, GEMINI_EVENTS),
    "gemini array": (GEMINI, array, GEMINI_EVENTS),
    "code assist": (
        "https://cloudcode-pa.googleapis.com/v1internal:streamGenerateContent",
        server_sent,
        [{"response": event} for event in GEMINI_EVENTS],
    ),
    "converse": (
        f"{BEDROCK}/converse-stream",
        converse,
        [
            {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Héllo"}}},
            {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"name": "read"}}}},
            {"messageStop": {"stopReason": "tool_use"}},
            {
                "metadata": {
                    "usage": {"inputTokens": 3, "cacheReadInputTokens": 4, "outputTokens": 2}
                }
            },
        ],
    ),
    "invoke": (
        f"{BEDROCK}/invoke-with-response-stream",
        invoke,
        [
            {"outputs": [{"text": "Hé"}]},
            {"outputs": [{"text": "llo", "tool_calls": [CALL], "stop_reason": "stop"}]}
            | {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 7, "outputTokenCount": 2}},
        ],
    ),
    "ollama": (
        "http://localhost:11434/api/chat",
        lines,
        [
            {"model": "m", "done": False, "message": {"content": "Héllo", "tool_calls": [CALL]}},
            {"model": "m", "done": True, "prompt_eval_count": 7, "eval_count": 2},
        ],
    ),
    "cohere 2": (
        "https://api.cohere.com/v2/chat",
        server_sent,
        [
            {"type": "content-delta", "delta": {"message": {"content": {"text": "Héllo"}}}},
            {"type": "tool-call-start", "index": 0, "delta": {"message": {"tool_calls": CALL}}},
            {
                "type": "message-end",
                "delta": {
                    "finish_reason": "TOOL_CALL",
                    "usage": {"tokens": {"input_tokens": 7, "output_tokens": 2}},
                },
            },
        ],
    ),
    "cohere 1": (
        "https://api.cohere.com/v1/chat",
        lines,
        [
            {"event_type": "text-generation", "text": "Hé", "is_finished": False},
            {
                "event_type": "stream-end",
                "finish_reason": "COMPLETE",
                "response": {
                    "text": "Héllo",
                    "tool_calls": [{"name": "read"}],
                    "meta": {"tokens": {"input_tokens": 7, "output_tokens": 2}},
                },
            },
        ],
    ),
    "dashscope": (
        DASHSCOPE,
        server_sent,
        [
            {"output": {"choices": [{"message": {"content": "Hé"}, "finish_reason": "null"}]}},
            {
                "output": {
                    "choices": [
                        {
                            "message": {"content": "Héllo", "tool_calls": [CALL]},
                            "finish_reason": "tool_calls",
                        }
                    ]
                },
                "usage": {"input_tokens": 7, "output_tokens": 2},
            },
        ],
    ),
}


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("size", [1, 10**6])
def test_each_format_gives_the_same_exchange(name, size):
    url, frame, events = STREAMS[name]

    parsed = exchange(response=wire.split(b"".join(frame(events)), size), url=url)

    assert (parsed.text_chars, parsed.tool_calls, parsed.outcome) == (5, ("read",), "ok")
    assert (parsed.usage.input_tokens, parsed.usage.output_tokens) == (7, 2)
    assert parsed.streamed
    assert parsed.first_token_s


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_cut_anywhere_gives_what_arrived(name):
    url, frame, events = STREAMS[name]
    body = b"".join(frame(events))

    lengths = [exchange(response=body[:end], url=url).text_chars for end in range(len(body) + 1)]

    assert lengths == sorted(lengths)


@pytest.mark.parametrize("name", STREAMS)
def test_no_shape_of_json_makes_a_dialect_or_a_check_raise(store, name):
    url, frame, events = STREAMS[name]
    prompt = [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}], "parts": [{"text": "Hi"}]}
    ]
    request = {
        "model": "m",
        "messages": prompt,
        "contents": prompt,
        "tools": [CALL],
        "system": "Hi",
    }
    pipeline = Pipeline(store)

    @settings(derandomize=True, deadline=None, database=None, max_examples=40)
    @given(mutations(request), st.tuples(*map(mutations, events)))
    def survives(request, events):
        chunks = frame([event for event in events if isinstance(event, dict)])
        pipeline.feed(wire.capture(json.dumps(request).encode(), chunks, url))

    survives()


@pytest.mark.parametrize(
    ("url", "response", "code"),
    [
        (f"{BEDROCK}/converse-stream", [aws_message({}, exception_type="throttled")], "throttled"),
        (GEMINI, array([{"error": {"code": 503, "status": "UNAVAILABLE"}}]), "UNAVAILABLE"),
        (DASHSCOPE, [b'event:error\ndata:{"code": "Throttling"}\n\n'], "Throttling"),
        (wire.MESSAGES_URL, sse({"type": "error", "error": {"type": "overloaded"}}), "overloaded"),
        (wire.RESPONSES_URL, sse({"type": "error", "code": "server_error"}), "server_error"),
        (wire.CHAT_URL, {"choices": None, "base_resp": {"status_code": 1008}}, "1008"),
        (wire.CHAT_URL, {"code": 500, "msg": "No", "success": False}, "500"),
        (wire.CHAT_URL, wire.chat_answer(finish="error"), "error"),
    ],
)
def test_errors_inside_a_200_are_errors(url, response, code):
    parsed = exchange(response=response, url=url)

    assert (parsed.status, parsed.outcome, parsed.error) == (200, "error", code)


def test_the_served_model_comes_from_the_best_evidence():
    def served(response, url, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return exchange(response=response, url=url, response_headers=headers).served_model

    start, *rest = wire.messages_events("large")
    block = {"type": "fallback", "from": {"model": "large"}, "to": {"model": "small"}}
    fallback = {"type": "content_block_start", "index": 5, "content_block": block}
    sticky = {"iterations": [{"type": "fallback_message", "model": "small"}]}
    trace = {"stopReason": "end_turn", "trace": {"promptRouter": {"invokedModelId": "small"}}}
    in_event = sse(*wire.responses_events("large", headers={"OpenAI-Model": ["small"]}))

    assert served(wire.chat_answer("large"), wire.CHAT_URL, openai_model="small") == "small"
    assert served(wire.chat_answer("large"), wire.CHAT_URL, x_ms_served_model="small") == "small"
    assert served(in_event, wire.RESPONSES_URL, openai_model="large") == "small"
    assert served(sse(start, fallback, *rest), wire.MESSAGES_URL) == "small"
    assert served(wire.messages_answer("large", usage=sticky), wire.MESSAGES_URL) == "small"
    assert served(trace, f"{BEDROCK}/converse") == "small"


def test_a_web_apps_own_routes_are_not_inference():
    for path in ("/api/chat", "/v1/chat", "/survey/responses", "/video/embed"):
        assert wire.reading({"id": 1}, {"ok": True}, f"https://app.example{path}") is None
