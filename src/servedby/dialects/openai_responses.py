"""OpenAI Responses."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.base import ProbeDialect, Question, Quirks, Reply, Request, ToolCall
from servedby.dialects.fields import (
    Json,
    as_count,
    as_label,
    as_object,
    as_objects,
    as_text,
    dig,
    text_of,
)

_MIN_OUTPUT_TOKENS = 16
_UNFINISHED = ("queued", "in_progress")
_CLIENT_CALLS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
)


class OpenAIResponses(ProbeDialect):
    name = "openai-responses"
    path = re.compile(r"/responses$")
    probe_path = "/responses"

    def recognises(self, event: Json) -> bool:
        return event.get("object") == "response" or _type(event).startswith("response.")

    def read_request(self, path: str, body: Json) -> Request:
        return Request(model=as_label(body.get("model")))

    def read_event(self, event: Json, reply: Reply) -> None:
        match _type(event):
            case "response.output_text.delta":
                reply.add_text(event.get("delta"))
            case "response.refusal.delta":
                reply.refusal = True
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
                reply.reasoned = True
            case "response.output_item.added":
                _read_call(as_object(event.get("item")), event, reply)
            case "response.output_item.done":
                item = as_object(event.get("item"))
                reply.scratch.setdefault("done_items", []).append(item)
                _read_call(item, event, reply)
            case "error":
                reply.fail(event.get("error") or event)
            case "":
                _read_response(event, reply)
            case _ if "response" in event:
                _read_response(as_object(event["response"]), reply)
                reply.ended |= _type(event) in ("response.completed", "response.done")

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        limit = max(question.max_tokens + quirks.reasoning_allowance, _MIN_OUTPUT_TOKENS)
        return {
            "model": model,
            "instructions": question.system,
            "input": [{"role": "user", "content": question.prompt}],
            "max_output_tokens": limit,
            "temperature": question.temperature if quirks.takes_temperature else None,
            "reasoning": {"effort": quirks.effort} if quirks.effort else None,
            "store": False,
        }


def _type(item: Json) -> str:
    return as_text(item.get("type"))


def _read_response(response: Json, reply: Reply) -> None:
    reply.id = as_label(response.get("id"), reply.id)
    reply.model = as_label(response.get("model"), reply.model)
    if response.get("error"):
        reply.fail(response["error"])
    if usage := as_object(response.get("usage")):
        reply.usage = Usage(
            input_tokens=as_count(usage.get("input_tokens")),
            output_tokens=as_count(usage.get("output_tokens")),
            cached_tokens=as_count(dig(usage, "input_tokens_details", "cached_tokens")),
            cache_write_tokens=as_count(dig(usage, "input_tokens_details", "cache_write_tokens")),
            reasoning_tokens=as_count(dig(usage, "output_tokens_details", "reasoning_tokens")),
        )
    reason = as_label(dig(response, "incomplete_details", "reason"), response.get("status"))
    if reason in _UNFINISHED:
        reply.finish_reason = reason
        return
    reply.finish(reason)
    reply.refusal |= reason == "content_filter"
    # The ChatGPT backend ends with an empty `output`; what was streamed then stands.
    _read_output(as_objects(response.get("output")) or reply.scratch.get("done_items", []), reply)


def _read_output(items: list[Json], reply: Reply) -> None:
    messages = [item.get("content") for item in items if _type(item) == "message"]
    if text := "".join(map(text_of, messages)):
        reply.text_parts = [text]
    reply.refusal |= any(
        _type(part) == "refusal" for content in messages for part in as_objects(content)
    )
    if any(map(_is_run_by_client, items)):
        reply.tool_calls.clear()
        for index, item in enumerate(items):
            _read_call(item, {"output_index": index}, reply)


def _read_call(item: Json, event: Json, reply: Reply) -> None:
    if _is_run_by_client(item):
        key = as_label(item.get("call_id"), item.get("id")), as_count(event.get("output_index"))
        name = as_label(item.get("name")) or _type(item).removesuffix("_call")
        reply.tool_calls[key] = ToolCall(name[:256], [as_text(item.get("arguments"))])


def _is_run_by_client(item: Json) -> bool:
    if _type(item) == "shell_call":
        return dig(item, "environment", "type") in (None, "local")
    if _type(item).endswith("_call") and item.get("execution") == "client":
        return True
    return _type(item) in _CLIENT_CALLS
