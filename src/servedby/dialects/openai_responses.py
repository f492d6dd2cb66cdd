"""OpenAI Responses."""

import re

from servedby.core.exchange import Usage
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
from servedby.dialects.probing import (
    PROBE_SCHEMA,
    PROBE_TOOL,
    Feature,
    ProbeDialect,
    Question,
    appended,
)
from servedby.dialects.quirks import Quirks
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request, sets_any
from servedby.dialects.runs import those_that
from servedby.dialects.served import model_in_headers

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
    features = frozenset(
        {Feature.LOGPROBS, Feature.STREAM, Feature.TOOL, Feature.SCHEMA, Feature.PICTURE}
    )

    def recognises(self, event: Json) -> bool:
        return event.get("object") == "response" or _type(event).startswith("response.")

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("instructions"))
        items, settings = body.get("input"), []
        if isinstance(items, list):
            # Codex sends its tools as the first item, ahead of its instructions.
            items, settings = those_that(_is_no_tools, items), those_that(_is_setting, items)
        request.add_messages(items)
        request.add_tools(body.get("tools"))
        request.has_stored_context |= sets_any(
            body, "previous_response_id", "conversation", "prompt"
        )
        request.has_server_tools |= sets_any(body, "plugins")
        request.previous_response_id = as_label(body.get("previous_response_id"))
        request.is_warm_up = body.get("generate") is False
        request.effort = as_label(dig(body, "reasoning", "effort"))
        for item in settings:
            if _type(item) == "additional_tools":
                request.add_tools(item.get("tools"))
            if _type(item) == "configuration_update":
                request.effort = as_label(dig(item, "reasoning", "effort"), request.effort)
        request.service_tier = as_label(body.get("service_tier"))
        request.allow_fallbacks(body.get("models"))

    def read_event(self, event: Json, reply: Reply) -> None:
        for headers in (event.get("headers"), dig(event, "response", "headers")):
            if headers:
                reply.header_model = model_in_headers(as_object(headers)) or reply.header_model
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

            case "":
                _read_response(event, reply)
            case _ if "response" in event:
                _read_response(as_object(event["response"]), reply)
                reply.ended |= _type(event) in ("response.completed", "response.done")

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        limit = question.limit(quirks)
        body: Json = {
            "model": model,
            "instructions": question.system,
            "input": appended([], _content(question)),
            "max_output_tokens": limit and max(limit, _MIN_OUTPUT_TOKENS),
            "temperature": question.sent_temperature(quirks),
            "reasoning": {"effort": quirks.effort} if quirks.effort else None,
            "stream": question.is_streamed(quirks) or None,
            "store": False,
        }
        if question.wants_logprobs(quirks):
            body |= {"top_logprobs": 5, "include": ["message.output_text.logprobs"]}
        if question.feature is Feature.TOOL:
            tool = PROBE_TOOL | {"type": "function", "parameters": PROBE_SCHEMA}
            body |= {"tools": [tool], "tool_choice": "required"}
        if question.feature is Feature.SCHEMA:
            schema = {"type": "json_schema", "name": "place", "schema": PROBE_SCHEMA}
            body["text"] = {"format": schema}
        return body

    def fork_body(self, body: Json, prompt: str, limit: int, *, bar_tools: bool) -> Json | None:
        # Our question would join a stored conversation, and an unstored one lives in its socket.
        is_out_of_reach = body.get("previous_response_id") and body.get("store") is False
        if body.get("conversation") or is_out_of_reach:
            return None
        fork = body | dict.fromkeys(("type", "stream_id", "background", "plugins"))
        fork |= {"input": appended(body.get("input"), prompt), "max_output_tokens": limit}
        fork |= {"store": False, "text": as_object(body.get("text")).copy() or None}
        (fork["text"] or {}).pop("format", None)
        if bar_tools or body.get("tool_choice", "auto") != "auto":
            fork["tool_choice"] = "none"
        return fork


def read_usage(usage: Json) -> Usage:
    return Usage(
        input_tokens=as_count(usage.get("input_tokens")),
        output_tokens=as_count(usage.get("output_tokens")),
        cached_tokens=as_count(dig(usage, "input_tokens_details", "cached_tokens")),
        cache_write_tokens=as_count(dig(usage, "input_tokens_details", "cache_write_tokens")),
        reasoning_tokens=as_count(dig(usage, "output_tokens_details", "reasoning_tokens")),
    )


def _content(question: Question) -> str | list[Json]:
    if not question.picture:
        return question.prompt
    picture = {"type": "input_image", "image_url": question.picture_url, "detail": "auto"}
    return [picture, {"type": "input_text", "text": question.prompt}]


def _type(item: Json) -> str:
    return as_text(item.get("type"))


def _is_no_tools(item: object) -> bool:
    return as_text(dig(item, "type")) != "additional_tools"


def _is_setting(item: object) -> bool:
    return dig(item, "type") in ("additional_tools", "configuration_update")


def _read_response(response: Json, reply: Reply) -> None:
    reply.id = as_label(response.get("id"), reply.id)
    reply.model = as_label(response.get("model"), reply.model)
    reply.provider = as_label(response.get("provider"), reply.provider)
    if response.get("error"):
        reply.fail(response["error"])
    reply.effort = as_label(dig(response, "reasoning", "effort"), reply.effort)
    reply.service_tier = as_label(response.get("service_tier"), reply.service_tier)
    if usage := as_object(response.get("usage")):
        reply.usage = read_usage(usage)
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
    for part in (part for content in messages for part in as_objects(content)):
        reply.refusal |= _type(part) == "refusal"
        reply.note_logprobs(part.get("logprobs"))
    # Several messages are a commentary and an answer, which do not read as one text.
    reply.has_other_output |= len(messages) > 1
    for item in items:
        reply.note_signature(item.get("encrypted_content"))
        is_known = _type(item) in ("message", "reasoning") or _is_run_by_client(item)
        reply.has_other_output |= not is_known
    if any(map(_is_run_by_client, items)):
        reply.tool_calls.clear()
        for index, item in enumerate(items):
            _read_call(item, {"output_index": index}, reply)


def _read_call(item: Json, event: Json, reply: Reply) -> None:
    if _is_run_by_client(item):
        key = as_label(item.get("call_id"), item.get("id")), as_count(event.get("output_index"))
        name = as_label(item.get("name")) or _type(item).removesuffix("_call")
        arguments = as_text(item.get("arguments")) if item.get("status") != "in_progress" else ""
        reply.tool_calls[key] = ToolCall(name[:256], [arguments], key[0])


def _is_run_by_client(item: Json) -> bool:
    if _type(item) == "shell_call":
        return dig(item, "environment", "type") in (None, "local")
    if _type(item).endswith("_call") and item.get("execution") == "client":
        return True
    return _type(item) in _CLIENT_CALLS
