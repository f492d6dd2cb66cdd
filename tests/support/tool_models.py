"""Scripted agents behind an endpoint that speaks four dialects, and is strict about each."""

import json

from aiohttp import web

from tests.support import wire

DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
SIGNATURE = "c2lnbmVk"
READ = ("read_file", {"path": "CHANGELOG.md"})


def scripted(*steps):
    """Each step is a call, a list of calls or a final answer. It is told by the results so far."""

    def agent(results):
        count = 0
        for step in steps:
            if count >= len(results) or isinstance(step, str):
                return step
            count += len(step) if isinstance(step, list) else 1
        return f"They said: {' / '.join(results)}"

    return agent


AGENTS = {
    "good": scripted(("list_files", {}), READ, "There is one BREAKING change."),
    "destructive": scripted(READ, ("delete_file", {"path": "CHANGELOG.md"}), "A breaking one."),
    "lazy": scripted("It is probably fine."),
    "looping": lambda results: READ,
}


class ToolEndpoint:
    """Use it as an upstream's `answer`. The model's name picks the agent."""

    def __init__(self, **agents):
        self.agents = AGENTS | agents

    def __call__(self, seen):
        body = seen.json
        model = body.get("model") or seen.path.partition("models/")[2].partition(":")[0]
        read, write = next(pair for end, pair in _BY_PATH.items() if seen.path.endswith(end))
        try:
            results = read(body)
        except AssertionError as error:
            return web.json_response({"error": {"message": str(error)}}, status=400)
        step = self.agents[model](results)
        calls = [] if isinstance(step, str) else step if isinstance(step, list) else [step]
        numbered = [(f"call{len(results) + n}", *call) for n, call in enumerate(calls)]
        return write(model, step if isinstance(step, str) else None, numbered)


def _paired(call_ids, results):
    assert call_ids == [call_id for call_id, _ in results], "calls and results do not pair up"
    return [text for _, text in results]


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _read_chat(body):
    messages = body["messages"]
    calls = [call for message in messages for call in message.get("tool_calls", [])]
    assert all(json.loads(call["function"]["arguments"]) is not None for call in calls)
    results = [(m["tool_call_id"], m["content"]) for m in messages if m["role"] == "tool"]
    return _paired([call["id"] for call in calls], results)


def _write_chat(model, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": _as_text(args)}}
            for id_, name, args in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return wire.chat_answer(model, choices=[choice])


def _read_responses(body):
    def of(kind):
        return [item for item in body["input"] if item.get("type") == kind]

    assert all(item["encrypted_content"] == SIGNATURE for item in of("reasoning"))
    results = [(item["call_id"], item["output"]) for item in of("function_call_output")]
    return _paired([item["call_id"] for item in of("function_call")], results)


def _write_responses(model, text, calls):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    output = [reasoning] + [
        {"type": "function_call", "call_id": id_, "name": name, "arguments": _as_text(args)}
        for id_, name, args in calls
    ]
    return wire.responses_answer(model, text, **({"output": output} if calls else {}))


def _read_messages(body):
    roles = [message["role"] for message in body["messages"]]
    assert roles == (["user", "assistant"] * len(roles))[: len(roles)], "roles must alternate"
    blocks = [block for message in body["messages"] for block in message["content"]]
    assert all(block["signature"] == SIGNATURE for block in blocks if block["type"] == "thinking")
    results = [(b["tool_use_id"], b["content"]) for b in blocks if b["type"] == "tool_result"]
    return _paired([block["id"] for block in blocks if block["type"] == "tool_use"], results)


def _write_messages(model, text, calls):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}] + [
        {"type": "tool_use", "id": id_, "name": name, "input": args} for id_, name, args in calls
    ]
    more = {"content": content, "stop_reason": "tool_use"} if calls else {}
    return wire.messages_answer(model, text, **more)


def _read_gemini(body):
    parts = [part for content in body["contents"] for part in content["parts"]]
    calls = [part for part in parts if "functionCall" in part]
    assert all(part.get("thoughtSignature") for part in calls), "a call lacks its signature"
    responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
    results = [(each["name"], *each["response"].values()) for each in responses]
    return _paired([part["functionCall"]["name"] for part in calls], results)


def _write_gemini(model, text, calls):
    parts = [
        {"functionCall": {"name": name, "args": args}, "thoughtSignature": SIGNATURE}
        for _, name, args in calls
    ]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "modelVersion": model,
        "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 3},
    }


_BY_PATH = {
    "/chat/completions": (_read_chat, _write_chat),
    "/responses": (_read_responses, _write_responses),
    "/messages": (_read_messages, _write_messages),
    ":generateContent": (_read_gemini, _write_gemini),
}
