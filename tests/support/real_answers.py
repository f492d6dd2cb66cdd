"""The real answers in ../shared/drift, as the exchanges that could have brought them."""

import gzip
import json
from collections import defaultdict

from tests.support import wire

FILES = ("chat_en", "chat_ko", "agents", "templated", "refusals", "canary", "ten_questions")


def captures_by_model(path):
    """One stream of traffic for each model, in the file's order."""
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    streams = defaultdict(list)
    for model, request, message in _exchanges(path.name.partition(".")[0], rows):
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        answer = wire.chat_answer(model, choices=choices, usage=None)
        streams[model].append(wire.capture({"model": model, **request}, answer))
    return streams


def _exchanges(name, rows):
    if name == "agents":
        yield from _agent_turns(rows)
        return
    for row in rows:
        if name == "ten_questions":
            messages = [{"role": "user", "content": "Answer these ten questions, as JSON."}]
            request = {"messages": messages, "response_format": {"type": "json_object"}}
            yield row["model"], request, {"content": json.dumps(row["answers"])}
            continue
        system = [{"role": "system", "content": row["system"]}] if "system" in row else []
        request = {"messages": [*system, {"role": "user", "content": row["prompt"]}]}
        for model, answer in (row.get("answers") or {row["model"]: row["answer"]}).items():
            yield model, request, {"content": answer["text"] if name == "canary" else answer}


def _agent_turns(rows):
    """The file lists no tools, so a suite has those that any model called in it."""
    names = defaultdict(set)
    for row in rows:
        calls = (call for each in row["messages"] for call in each.get("tool_calls") or ())
        names[row["suite"]] |= {call["function"]["name"] for call in calls}
    for row in rows:
        tools = [{"type": "function", "function": {"name": n}} for n in sorted(names[row["suite"]])]
        for index, message in enumerate(row["messages"]):
            if message["role"] == "assistant":
                yield row["model"], {"messages": row["messages"][:index], "tools": tools}, message
