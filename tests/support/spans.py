"""Spans as OTLP's JSON has them, and the upstream of `traced_app`."""

import base64
import itertools
import json
import re

from aiohttp import web
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from servedby.dialects.captures import read_capture
from servedby.spans import otlp
from tests.support import wire
from tests.support.traffic import START

_serial = itertools.count(1)
_CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"a":1}'}}


def answer_traced_app(seen, model="gpt-4o-2024-08-06"):
    if seen.headers["x-case"] == "refused":
        error = {"message": "Slow down, zebra.", "code": "rate_limit_exceeded"}
        return web.json_response({"error": error}, status=429)
    said = {"role": "assistant", "content": "Behind the hedge."}
    finish, own = "stop", {"id": f"chatcmpl-{next(_serial)}"}
    if "tools" in seen.json:
        said, finish = {"role": "assistant", "tool_calls": [_CALL | {"index": 0}]}, "tool_calls"
    whole = wire.chat_answer(model, **own)
    if not seen.json.get("stream"):
        return whole | {"choices": [{"index": 0, "message": said, "finish_reason": finish}]}
    events = [wire.chat_chunk(said, None, model, **own), wire.chat_chunk({}, finish, model, **own)]
    if "stream_options" in seen.json:
        events.append(whole | {"choices": []})
    body = b"".join(wire.sse(*events)) + b"data: [DONE]\n\n"
    return web.Response(body=body, content_type="text/event-stream")


def pairs(attributes):
    def typed(value):
        match value:
            case bool():
                return {"boolValue": value}
            case int():
                return {"intValue": str(value)}
            case float():
                return {"doubleValue": value}
            case list():
                return {"arrayValue": {"values": list(map(typed, value))}}
            case dict():
                return {"kvlistValue": {"values": pairs(value)}}
        return {"stringValue": value}

    return [{"key": key, "value": typed(v)} for key, v in attributes.items() if v is not None]


def chat(more=None):
    """The attributes of a call, by the GenAI conventions. None takes one out."""
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "server.address": "api.openai.com",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.model": "gpt-4o-2024-08-06",
        "gen_ai.response.id": f"chatcmpl-{next(_serial)}-of-a-span",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 3,
    } | (more or {})


def content(prompt, answer):
    def message(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    return {
        "gen_ai.input.messages": message("user", prompt),
        "gen_ai.output.messages": message("assistant", answer),
    }


def span(attributes=None, *, time=None, lasts_s=1.0, **more):
    serial = next(_serial)
    time = START + 10 * serial if time is None else time
    return {
        "traceId": f"{serial:032x}",
        "spanId": f"{serial:016x}",
        "startTimeUnixNano": str(int(time * 1e9)),
        "endTimeUnixNano": str(int((time + lasts_s) * 1e9)),
        "attributes": pairs(chat() if attributes is None else attributes),
        **more,
    }


def request(*spans, scope="client", service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    scopes = [{"scope": {"name": scope, "version": "1.0"}, "spans": list(spans)}]
    return {"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}


def decoded(*spans, **more):
    return otlp.from_json(json.dumps(request(*spans, **more))).spans


def as_protobuf(body):
    """Protobuf's own JSON has ids in base64, where OTLP's has them in hex."""
    text = re.sub(
        r'(Id": ")([0-9a-f]+)',
        lambda found: found[1] + base64.b64encode(bytes.fromhex(found[2])).decode(),
        json.dumps(body),
    )
    return Parse(text, ExportTraceServiceRequest()).SerializeToString()


def of_capture(capture, view):
    """The span that an instrumentation would make of the same call, with `view` of it."""
    reading = read_capture(capture, wire.HASHER)
    exchange, usage = reading.exchange, reading.exchange.usage
    if view == "bodies":
        attributes = {
            "openinference.span.kind": "LLM",
            "server.address": exchange.target.host,
            "input.value": capture.request_body.decode(),
            "output.value": capture.chunks[0][1].decode(),
        }
        made = span(attributes, time=capture.time)
        return decoded(made, scope="openinference.instrumentation.openai")[0]
    attributes = {
        "server.address": exchange.target.host,
        "gen_ai.request.model": exchange.target.model,
        "gen_ai.response.model": exchange.served_model,
        "gen_ai.response.id": exchange.response_id,
    }
    if view != "names":
        attributes |= {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        }
    if view == "text":
        attributes |= content(reading.request.turns[-1].text, reading.reply.text)
    return decoded(span(attributes, time=capture.time))[0]
