"""Small responses in each dialect, written for these tests, and captures made of them."""

import base64
import itertools
import json

from servedby.core.capture import Capture
from servedby.core.hashing import Hasher
from servedby.core.times import iso
from servedby.dialects.captures import read_capture

HASHER = Hasher(b"test secret")
KEY = "sk-test-0123456789abcdef"
CHAT_URL = "https://api.openai.com/v1/chat/completions"
RESPONSES_URL = "https://api.openai.com/v1/responses"
MESSAGES_URL = "https://api.anthropic.com/v1/messages"

_serial = itertools.count()


def as_bytes(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def sse(*events):
    """One chunk for each event."""
    return [
        b"data: [DONE]\n\n"
        if event == "[DONE]"
        else (f"event: {event['type']}\n".encode() if "type" in event else b"")
        + b"data: "
        + json.dumps(event, ensure_ascii=False).encode()
        + b"\n\n"
        for event in events
    ]


def chat_request(model="gpt-4o", prompt="Hello", **more):
    return {"model": model, "messages": [{"role": "user", "content": prompt}], **more}


def chat_answer(model="gpt-4o-2024-08-06", text="Hi there", finish="stop", **more):
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "system_fingerprint": "fp_1",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14},
        **more,
    }


def chat_chunk(delta, finish=None, model="gpt-4o-2024-08-06", **more):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "chatcmpl-1", "model": model, "choices": choices, **more}


def chat_stream(model="gpt-4o-2024-08-06"):
    return sse(
        chat_chunk({"role": "assistant", "content": ""}, model=model),
        chat_chunk({"content": "Hi "}, model=model),
        chat_chunk({"content": "thére"}, model=model),
        chat_chunk({}, "stop", model=model),
        {"model": model, "choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 3}},
        "[DONE]",
    )


def responses_answer(model="gpt-4o-2024-08-06", text="Hi there", **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "model": model,
        "status": "completed",
        "output": [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}],
        "usage": {"input_tokens": 11, "output_tokens": 3},
        **more,
    }


def responses_events(model="gpt-4o-2024-08-06", **more):
    started = responses_answer(model, **more) | {
        "status": "in_progress",
        "output": [],
        "usage": None,
    }
    return [
        {"type": "response.created", "response": started},
        {"type": "response.output_text.delta", "delta": "Hi "},
        {"type": "response.output_text.delta", "delta": "there"},
        {"type": "response.completed", "response": responses_answer(model, **more)},
    ]


def messages_answer(model="claude-sonnet-4-5-20250929", text="Hi there", **more):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 11, "output_tokens": 3},
        **more,
    }


def messages_events(model="claude-sonnet-4-5-20250929", input_tokens=11, output_tokens=3):
    usage = {"input_tokens": input_tokens, "output_tokens": 1}
    start = messages_answer(model, content=[], stop_reason=None, usage=usage)
    delta = {"type": "content_block_delta", "index": 0}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        delta | {"delta": {"type": "text_delta", "text": "Hi "}},
        delta | {"delta": {"type": "text_delta", "text": "there"}},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": usage | {"output_tokens": output_tokens},
        },
        {"type": "message_stop"},
    ]


def capture(request=None, response=None, url=CHAT_URL, *, key=KEY, headers=None, **more):
    """`response` is a body, or a list of chunks that arrive a second apart."""
    serial = next(_serial)
    response = chat_answer() if response is None else response
    chunks = response if isinstance(response, list) else [as_bytes(response)]
    return Capture(
        **{
            "uid": f"capture-{serial}",
            "time": 1_790_000_000.0 + serial,
            "url": url,
            "request_headers": ({"authorization": f"Bearer {key}"} if key else {})
            | (headers or {}),
            "request_body": as_bytes(chat_request() if request is None else request),
            "status": 200,
            "chunks": [(float(second), data) for second, data in enumerate(chunks, start=1)],
            "latency_s": float(len(chunks)),
            **more,
        }
    )


def reading(*args, **kwargs):
    return read_capture(capture(*args, **kwargs), HASHER)


def exchange(*args, **kwargs):
    return reading(*args, **kwargs).exchange


def split(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def write_har(path, captures):
    def content(data):
        try:
            return {"text": data.decode()}
        except UnicodeDecodeError:
            return {"text": base64.b64encode(data).decode(), "encoding": "base64"}

    def listed(headers):
        return [{"name": name.title(), "value": value} for name, value in headers.items()]

    entries = [
        {
            "startedDateTime": iso(each.time),
            "time": 1000,
            "request": {
                "method": each.method,
                "url": each.url,
                "headers": listed(each.request_headers),
                "postData": content(each.request_body),
            },
            "response": {
                "status": each.status,
                "headers": listed(each.response_headers),
                "content": content(b"".join(data for _, data in each.chunks)),
            },
        }
        for each in captures
    ]
    path.write_text(json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1))
    return path
