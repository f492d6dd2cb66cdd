"""Gemini's Interactions, on its own API and on Vertex.

An answer is a list of steps. The API's first revision has bare `outputs` and `content.*` events.
"""

import re
from typing import Any

from servedby.core.capture import Headers
from servedby.core.exchange import Usage
from servedby.dialects.base import Dialect
from servedby.dialects.fields import (
    Json,
    as_count,
    as_label,
    as_object,
    as_objects,
    as_text,
    dig,
    text_of,
    total,
)
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request, sets_any

_UNFINISHED = ("queued", "in_progress")
_CONTENT_TYPES = ("text", "image", "audio", "video", "document")
_ROLES = {"user_input": "user", "model_output": "model", "system_input": "system"}


class GeminiInteractions(Dialect):
    name = "gemini-interactions"
    path = re.compile(r"/interactions$")
    path_is_common = True

    def recognises(self, event: Json) -> bool:
        return (
            event.get("object") == "interaction"
            or ("status" in event and isinstance(event.get("steps"), list))
            or as_text(event.get("event_type")).startswith(("interaction.", "step."))
        )

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("system_instruction"))
        request.add_messages(_messages(body.get("input")))
        request.add_tools(body.get("tools"))
        request.has_server_tools |= sets_any(body, "agent", "environment")
        request.has_stored_context |= sets_any(
            body, "previous_interaction_id", "cached_content", "continuation_token"
        )
        # An answer that is fetched later or began earlier, and a cache that is turned off.
        request.is_comparable = not sets_any(
            body, "background", "continuation_token", "cache_control"
        )
        request.previous_response_id = as_label(body.get("previous_interaction_id"))
        request.effort = as_label(dig(body, "generation_config", "thinking_level"))
        request.service_tier = as_label(body.get("service_tier"))

    def read_event(self, event: Json, reply: Reply) -> None:
        if step := as_object(event.get("step") or event.get("content") or event.get("delta")):
            _read_step(as_count(event.get("index")), step, reply)
        else:
            _read_interaction(as_object(event.get("interaction")) or event, reply)

    def conclude(self, body: Json, headers: Headers, events: list[Json], reply: Reply) -> None:
        # The work goes on without its stream, which the client may take up again.
        reply.ended |= body.get("background") is True


def _messages(given: Any) -> Any:
    """The input is a prompt, the parts of one, or the steps so far."""
    items = as_objects(given if isinstance(given, list) else [given])
    if all(item.get("type") in _CONTENT_TYPES for item in items):
        return {"content": given} if given else None
    return list(map(_message, items))


def _message(step: Json) -> Json:
    if role := _ROLES.get(as_text(step.get("type"))):
        return {"role": role, "content": step.get("content")}
    if step.get("type") == "function_result":
        result = step.get("result")
        return {"role": "tool", "content": result if isinstance(result, list) else str(result)}
    return step


def _read_interaction(interaction: Json, reply: Reply) -> None:
    reply.id = as_label(interaction.get("id"), reply.id)
    reply.model = as_label(interaction.get("agent"), interaction.get("model"), reply.model)
    reply.service_tier = as_label(interaction.get("service_tier"), reply.service_tier)
    if usage := as_object(interaction.get("usage")):
        reply.usage = _read_usage(usage)
    if steps := as_objects(interaction.get("steps") or interaction.get("outputs")):
        reply.text_parts, reply.tool_calls = [], {}  # They repeat whatever was streamed.
        for index, step in enumerate(steps):
            _read_step(index, step, reply)
    status = as_label(interaction.get("status"))
    if status == "failed" and (errors := as_objects(interaction.get("errors"))):
        reply.fail(errors[0])
    if status in _UNFINISHED:
        reply.finish_reason = status
    else:
        reply.finish(status)


def _read_step(index: int | None, step: Json, reply: Reply) -> None:
    """A whole step, its start, or a piece of it."""
    match step.get("type"):
        case "model_output":
            parts = as_objects(step.get("content"))
            reply.has_other_output |= any(part.get("type") not in (None, "text") for part in parts)
            reply.add_text(text_of(step.get("content")))
            if step.get("error"):
                reply.fail(step["error"])
        case "text":
            reply.add_text(step.get("text"))
        case "thought":
            reply.reasoned = True
        case "function_call":
            reply.tool_calls[index] = ToolCall.of(step.get("name"), step.get("arguments"))
        case "arguments_delta" if index in reply.tool_calls:
            reply.tool_calls[index].arguments.append(as_text(step.get("arguments")))
        case str(kind) if not kind.startswith("thought") and kind != "user_input":
            reply.has_other_output = True


def _read_usage(usage: Json) -> Usage:
    def count(name: str) -> int | None:
        return as_count(usage.get(f"total_{name}_tokens"))

    return Usage(
        input_tokens=total(count("input"), count("tool_use")),
        output_tokens=total(count("output"), count("thought")),
        cached_tokens=count("cached"),
        reasoning_tokens=count("thought"),
    )
