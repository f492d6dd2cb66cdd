"""One exchange, described once and written out in each dialect, streamed or not."""

import base64
import json
import random
from dataclasses import dataclass

from tests.support import interactions, wire
from tests.support.fuzzing import aws_message

HOST = "https://relay.example"
PHOTO = base64.b64encode(random.Random(1).randbytes(60_000)).decode()
TOOLS = ("read", "write")


@dataclass(frozen=True)
class Scene:
    model: str = "gpt-4o"
    prompt: str = "What is the capital of Norway?"
    limit: int = 16_000
    schema: dict | None = None
    has_tools: bool = False
    must_call: bool = False
    picture: str | None = None
    text: str = "It is Oslo."
    call: str | None = None
    is_cut_off: bool = False
    tokens: tuple[int, int] = (26, 30)

    @property
    def pieces(self):
        """So small that they split any special token."""
        return wire.split(self.text, max(3, len(self.text) // 50))

    def ending(self, stop, length, call):
        return length if self.is_cut_off else call if self.call else stop

    def usage(self, *names):
        return dict(zip(names, self.tokens, strict=True))

    def capture(self, dialect="chat", *, streamed=False, body=None, **more):
        path, request, whole, events = DIALECTS[dialect](self)
        request = {key: value for key, value in request.items() if value}
        if body is not None:
            whole, events = body, [body]
        if not streamed:
            response = wire.as_bytes(whole)
        elif dialect == "converse":
            response = b"".join(aws_message(*pair) for each in events for pair in each.items())
        elif dialect == "ollama":
            response = b"".join(wire.as_bytes(each) + b"\n" for each in events)
        else:
            response = b"".join(wire.sse(*events))
        # The network splits a stream's wide characters too.
        chunks = wire.split(response, 2) if streamed else response
        return wire.capture(request, chunks, HOST + path, **more)


def _tools(s, shape):
    return [shape(name) for name in TOOLS] if s.has_tools else None


def _functions(s):
    return _tools(s, lambda name: {"type": "function", "function": {"name": name}})


def _chat_messages(s):
    picture = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{s.picture}"}}
    parts = [picture, {"type": "text", "text": s.prompt}]
    return [{"role": "user", "content": parts if s.picture else s.prompt}]


def _chat_calls(s):
    call = {"index": 0, "id": "1", "function": {"name": s.call, "arguments": '{"a": 1}'}}
    return [call] if s.call else []


def _chat(s):
    strict = {"type": "json_schema", "json_schema": {"strict": True, "schema": s.schema}}
    request = {
        "model": s.model,
        "messages": _chat_messages(s),
        "max_tokens": s.limit,
        "response_format": s.schema and strict,
        "tools": _functions(s),
        "tool_choice": s.must_call and "required",
    }
    finish = s.ending("stop", "length", "tool_calls")
    usage = s.usage("prompt_tokens", "completion_tokens")
    whole = wire.chat_answer(s.model, s.text, finish, usage=usage)
    whole["choices"][0]["message"]["tool_calls"] = _chat_calls(s)
    events = [wire.chat_chunk({"content": each}, model=s.model) for each in s.pieces]
    last = wire.chat_chunk({"tool_calls": _chat_calls(s)}, finish, s.model, usage=usage)
    return "/v1/chat/completions", request, whole, [*events, last]


def _responses(s):
    picture = [{"type": "input_image", "image_url": f"data:image/jpeg;base64,{s.picture}"}]
    content = [*picture * bool(s.picture), {"type": "input_text", "text": s.prompt}]
    request = {
        "model": s.model,
        "input": [{"role": "user", "content": content}],
        "max_output_tokens": s.limit,
        "text": s.schema
        and {"format": {"type": "json_schema", "strict": True, "schema": s.schema}},
        "tools": _tools(s, lambda name: {"type": "function", "name": name, "parameters": {}}),
        "tool_choice": s.must_call and "required",
    }
    whole = wire.responses_answer(s.model, s.text, usage=s.usage("input_tokens", "output_tokens"))
    if s.call:
        whole["output"].append({"type": "function_call", "name": s.call, "arguments": "{}"})
    if s.is_cut_off:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events = [{"type": "response.output_text.delta", "delta": each} for each in s.pieces]
    last = {"type": f"response.{whole['status']}", "response": whole}
    return "/v1/responses", request, whole, [*events, last]


def _anthropic(s):
    picture = [{"type": "image", "source": {"type": "base64", "data": s.picture}}]
    content = [*picture * bool(s.picture), {"type": "text", "text": s.prompt}]
    request = {
        "model": s.model,
        "messages": [{"role": "user", "content": content}],
        "max_tokens": s.limit,
        "output_config": s.schema and {"format": {"type": "json_schema", "schema": s.schema}},
        "tools": _tools(s, lambda name: {"name": name, "input_schema": {}}),
        "tool_choice": s.must_call and {"type": "any"},
    }
    calls = [{"type": "tool_use", "name": s.call, "input": {"a": 1}}] * bool(s.call)
    stop = {"stop_reason": s.ending("end_turn", "max_tokens", "tool_use")}
    usage = s.usage("input_tokens", "output_tokens")
    whole = wire.messages_answer(s.model, s.text, usage=usage, **stop)
    whole["content"] += calls
    delta = {"type": "content_block_delta", "index": 0}
    events = [
        wire.messages_events(s.model)[0],
        *(delta | {"delta": {"type": "text_delta", "text": each}} for each in s.pieces),
        *({"type": "content_block_start", "index": 1, "content_block": each} for each in calls),
        {"type": "message_delta", "delta": stop, "usage": usage},
    ]
    return "/v1/messages", request, whole, events


def _gemini(s):
    picture = [{"inlineData": {"mimeType": "image/jpeg", "data": s.picture}}] * bool(s.picture)
    as_json = {"responseMimeType": "application/json", "responseJsonSchema": s.schema}
    request = {
        "contents": [{"role": "user", "parts": [*picture, {"text": s.prompt}]}],
        "generationConfig": {"maxOutputTokens": s.limit} | (as_json if s.schema else {}),
        "tools": _tools(s, lambda name: {"functionDeclarations": [{"name": name}]}),
        "toolConfig": s.must_call and {"functionCallingConfig": {"mode": "ANY"}},
    }

    def event(*parts, **more):
        return {"candidates": [{"content": {"parts": list(parts)}, **more}]}

    calls = [{"functionCall": {"name": s.call, "args": {"a": 1}}}] * bool(s.call)
    ending = {"finishReason": s.ending("STOP", "MAX_TOKENS", "STOP")}
    usage = {"usageMetadata": s.usage("promptTokenCount", "candidatesTokenCount")}
    whole = event({"text": s.text}, *calls, **ending) | usage
    events = [*(event({"text": each}) for each in s.pieces), event(*calls, **ending) | usage]
    return f"/v1beta/models/{s.model}:generateContent", request, whole, events


def _interactions(s):
    picture = [{"type": "image", "data": s.picture}] * bool(s.picture)
    as_json = {"type": "text", "mime_type": "application/json", "schema": s.schema}
    choice = "any" if s.must_call else "auto"
    request = {
        "model": s.model,
        "input": [*picture, {"type": "text", "text": s.prompt}],
        "generation_config": {"max_output_tokens": s.limit, "tool_choice": choice},
        "response_format": s.schema and as_json,
        "tools": _tools(s, lambda name: {"type": "function", "name": name, "parameters": {}}),
    }
    calls = [interactions.CALL | {"name": s.call}] * bool(s.call)
    whole = interactions.answer(
        interactions.said(s.text),
        *calls,
        model=s.model,
        status=s.ending("completed", "incomplete", "requires_action"),
        usage=s.usage("total_input_tokens", "total_output_tokens"),
    )
    return "/v1beta/interactions", request, whole, interactions.events(whole)


def _converse(s):
    picture = [{"image": {"format": "jpeg", "source": {"bytes": s.picture}}}] * bool(s.picture)
    as_json = {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(s.schema)}}}
    tools = _tools(s, lambda name: {"toolSpec": {"name": name}})
    request = {
        "messages": [{"role": "user", "content": [*picture, {"text": s.prompt}]}],
        "inferenceConfig": {"maxTokens": s.limit},
        "outputConfig": s.schema and {"textFormat": as_json},
        "toolConfig": tools
        and {"tools": tools, "toolChoice": {"any" if s.must_call else "auto": {}}},
    }
    calls = [{"toolUse": {"name": s.call, "input": {"a": 1}}}] * bool(s.call)
    stop = {"stopReason": s.ending("end_turn", "max_tokens", "tool_use")}
    usage = {"usage": s.usage("inputTokens", "outputTokens")}
    whole = {"output": {"message": {"content": [{"text": s.text}, *calls]}}, **stop, **usage}
    events = [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": {"delta": {"text": each}}} for each in s.pieces),
        *({"contentBlockStart": {"start": each, "contentBlockIndex": 1}} for each in calls),
        {"messageStop": stop},
        {"metadata": usage},
    ]
    return f"/model/{s.model}/converse", request, whole, events


def _ollama(s):
    request = {
        "model": s.model,
        "messages": _chat_messages(s),
        "options": {"num_predict": s.limit},
        "format": s.schema,
        "tools": _functions(s),
    }
    last = {"model": s.model, "done": True, "done_reason": s.ending("stop", "length", "stop")}
    last |= s.usage("prompt_eval_count", "eval_count")
    events = [{"model": s.model, "done": False, "message": {"content": each}} for each in s.pieces]
    calls = {"tool_calls": _chat_calls(s)}
    whole = last | {"message": {"content": s.text, **calls}}
    return "/api/chat", request, whole, [*events, last | {"message": calls}]


def _cohere(s):
    request = _chat(s)[1] | {
        "response_format": s.schema and {"type": "json_object", "json_schema": s.schema},
        "tool_choice": s.must_call and "REQUIRED",
    }
    ending = {
        "finish_reason": s.ending("COMPLETE", "MAX_TOKENS", "TOOL_CALL"),
        "usage": {"tokens": s.usage("input_tokens", "output_tokens")},
    }
    message = {"content": [{"type": "text", "text": s.text}], "tool_calls": _chat_calls(s)}

    def event(kind, **fields):
        return {"type": kind, "index": 0, "delta": {"message": fields}}

    events = [
        event("message-start"),
        *(event("content-delta", content={"text": each}) for each in s.pieces),
        *(event("tool-call-start", tool_calls=each) for each in _chat_calls(s)),
        {"type": "message-end", "delta": ending},
    ]
    return "/v2/chat", request, ending | {"message": message}, events


def _dashscope(s):
    _, chat, whole, events = _chat(s)
    request = {
        "model": chat.pop("model"),
        "input": {"messages": chat.pop("messages")},
        "parameters": chat | {"incremental_output": True},
    }
    usage = s.usage("input_tokens", "output_tokens")
    whole, *events = (
        {"output": {"choices": e["choices"]}, "usage": usage} for e in (whole, *events)
    )
    return "/api/v1/services/aigc/text-generation/generation", request, whole, events


DIALECTS = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
    "converse": _converse,
    "ollama": _ollama,
    "cohere": _cohere,
    "dashscope": _dashscope,
}
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
CHINESE = "挪威的首都是奥斯陆。"
# For each fault of field cases 21 to 30, an exchange that has it and a like one that has not.
BROKEN_AND_HEALTHY = {
    "empty_answer": (Scene(text=""), Scene()),
    "leaked_markup": (
        Scene(has_tools=True, call="read", text="I will look.<｜DSML｜function_calls"),
        Scene(has_tools=True, call="read", text="I will look."),
    ),
    "repetition_loop": (
        Scene(text="It is " + "very " * 4000, is_cut_off=True, limit=4000, tokens=(26, 4000)),
        Scene(limit=4000),
    ),
    "output_capped": (
        Scene(text=" ".join(map(str, range(900))), is_cut_off=True, tokens=(26, 2000)),
        Scene(text=" ".join(map(str, range(1100))), tokens=(26, 2400)),
    ),
    "json_ignored": (Scene(schema=CITY), Scene(schema=CITY, text='{"city": "Oslo"}')),
    "broken_characters": (Scene(text=CHINESE.replace("首", "\ufffd" * 3)), Scene(text=CHINESE)),
    "tool_rules_ignored": (
        Scene(has_tools=True, must_call=True),
        Scene(has_tools=True, must_call=True, call="read"),
    ),
    "output_overbilled": (Scene(tokens=(26, 2400)), Scene()),
    "image_dropped": (Scene(picture=PHOTO), Scene(picture=PHOTO, tokens=(790, 30))),
}
