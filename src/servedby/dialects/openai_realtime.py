"""OpenAI Realtime: one response of a session, as `realtime_socket` cuts it out."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.base import Dialect
from servedby.dialects.fields import Json, as_count, as_label, as_object, as_objects, dig
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request

TEXT_DELTAS = (
    "response.output_text.delta",
    "response.output_audio_transcript.delta",
    # The beta's names.
    "response.text.delta",
    "response.audio_transcript.delta",
)


class OpenAIRealtime(Dialect):
    name = "openai-realtime"
    path = re.compile(r"/realtime$")
    path_is_common = True

    def recognises(self, event: Json) -> bool:
        return event.get("type") == "session.created" and "model" in as_object(event.get("session"))

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("instructions"))
        request.add_tools(body.get("tools"))
        request.effort = as_label(dig(body, "reasoning", "effort"))
        request.has_stored_context = True
        # We do not hear what was said, and a long session loses its cache each time it is trimmed.
        request.is_comparable = False

    def read_event(self, event: Json, reply: Reply) -> None:
        match event.get("type"):
            case "session.created":
                reply.model = as_label(dig(event, "session", "model"))
            case "response.created":
                reply.id = as_label(dig(event, "response", "id"))
            case "response.output_item.added":
                _read_call(as_object(event.get("item")), reply)
            case "response.done":
                _read_response(as_object(event.get("response")), reply)
            case kind if kind in TEXT_DELTAS:
                reply.add_text(event.get("delta"))


def _read_response(response: Json, reply: Reply) -> None:
    if items := as_objects(response.get("output")):
        reply.text_parts, reply.tool_calls = [], {}  # They repeat whatever was streamed.
    for item in items:
        _read_call(item, reply)
        for part in as_objects(item.get("content")):
            reply.add_text(part.get("text") or part.get("transcript"))
    usage = as_object(response.get("usage"))
    reply.usage = Usage(
        input_tokens=as_count(usage.get("input_tokens")),
        output_tokens=as_count(usage.get("output_tokens")),
        cached_tokens=as_count(dig(usage, "input_token_details", "cached_tokens")),
    )
    reply.has_other_output = bool(dig(usage, "output_token_details", "audio_tokens"))
    status, details = response.get("status"), as_object(response.get("status_details"))
    if details.get("error"):
        reply.fail(details["error"])
    reply.finish(as_label(status == "incomplete" and details.get("reason"), status))
    reply.refusal = details.get("reason") == "content_filter"
    reply.ended = True


def _read_call(item: Json, reply: Reply) -> None:
    if item.get("type") == "function_call":
        call = ToolCall.of(item.get("name"), item.get("arguments"))
        reply.tool_calls[as_label(item.get("call_id"))] = call
