"""Cohere chat, versions 1 and 2."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.fields import (
    Json,
    as_budget,
    as_count,
    as_label,
    as_object,
    as_objects,
    as_text,
    dig,
    text_of,
)
from servedby.dialects.probing import Feature, ProbeDialect, Question, chat_messages, function_tool
from servedby.dialects.quirks import Quirks
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request

_EVENT_TYPES = ("message-start", "content-delta", "stream-start", "text-generation")


class Cohere(ProbeDialect):
    name = "cohere"
    path = re.compile(r"/v[12]/chat$")
    path_is_common = True
    probe_path = "/v2/chat"
    list_path = None
    usual_base_path = ""
    features = frozenset({Feature.STREAM, Feature.TOOL, Feature.PICTURE})

    def base_url(self, url: str) -> str:
        return re.sub(r"/v[12](/chat)?$", "", super().base_url(url))

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        return {
            "model": model,
            "messages": chat_messages(question),
            "max_tokens": question.limit(quirks),
            "temperature": question.sent_temperature(quirks),
            "stream": question.is_streamed(quirks),
            "thinking": {"type": "disabled"} if quirks.effort == "none" else None,
            "tools": [function_tool()] if question.feature is Feature.TOOL else None,
        }

    def recognises(self, event: Json) -> bool:
        is_whole = "finish_reason" in event and (
            "generation_id" in event or isinstance(event.get("message"), dict)
        )
        return is_whole or (event.get("type") or event.get("event_type")) in _EVENT_TYPES

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("preamble"))
        request.add_messages(body.get("messages") or body.get("chat_history"))
        request.add_messages(body.get("message"))
        request.add_tools(body.get("tools"))
        request.effort = as_budget(dig(body, "thinking", "token_budget"))
        request.has_stored_context = True  # Its own preamble runs to 1,500 tokens.

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.id = as_label(reply.id, event.get("id"), event.get("generation_id"))
        delta, index = as_object(event.get("delta")), as_count(event.get("index"))
        function = as_object(dig(delta, "message", "tool_calls", "function"))
        match event.get("type") or event.get("event_type"):
            case None:
                _read_whole(event, reply)
            case "content-delta":
                reply.add_text(dig(delta, "message", "content", "text"))
                reply.reasoned |= bool(dig(delta, "message", "content", "thinking"))
            case "tool-call-start" | "tool-call-delta":
                name = as_label(function.get("name")) or ""
                call = reply.tool_calls.setdefault(index, ToolCall(name))
                call.arguments.append(as_text(function.get("arguments")))
            case "message-end":
                _read_ending(delta, reply)
            case "text-generation":
                reply.add_text(event.get("text"))
            case "stream-end":
                reply.text_parts.clear()
                _read_whole(event | as_object(event.get("response")), reply)


def _read_whole(response: Json, reply: Reply) -> None:
    message = as_object(response.get("message")) or response
    reply.add_text(text_of(message.get("content")) or response.get("text"))
    reply.has_other_output |= any("thinking" in part for part in as_objects(message.get("content")))
    for call in as_objects(message.get("tool_calls")):
        function = as_object(call.get("function")) or call
        reply.add_tool_call(function.get("name"), function.get("arguments"))
    _read_ending(response, reply)


def _read_ending(ending: Json, reply: Reply) -> None:
    reply.has_other_output |= bool(reply.tool_calls)  # A plan comes with them, and is billed.
    reply.finish(ending.get("finish_reason"))
    usage = as_object(ending.get("usage") or ending.get("meta"))
    # `billed_units` leaves the chat template out.
    tokens = as_object(usage.get("tokens") or usage.get("billed_units"))
    reply.usage = Usage(
        input_tokens=as_count(tokens.get("input_tokens")),
        output_tokens=as_count(tokens.get("output_tokens")),
        cached_tokens=as_count(usage.get("cached_tokens")),
        reasoning_tokens=as_count(tokens.get("reasoning_tokens")),
    )
