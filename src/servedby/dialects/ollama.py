"""Ollama's own API."""

import re
from dataclasses import replace

from servedby.core.exchange import Usage
from servedby.dialects.fields import Json, as_count, as_label, as_object, as_objects, dig
from servedby.dialects.probing import (
    PROBE_SCHEMA,
    Feature,
    ProbeDialect,
    Question,
    chat_messages,
    function_tool,
)
from servedby.dialects.quirks import Quirks
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request, sets_any


class Ollama(ProbeDialect):
    name = "ollama"
    path = re.compile(r"/api/(chat|generate)$")
    path_is_common = True
    probe_path = "/api/chat"
    list_path = "/api/tags"
    usual_base_path = ""
    features = frozenset({Feature.STREAM, Feature.TOOL, Feature.SCHEMA, Feature.PICTURE})

    def base_url(self, url: str) -> str:
        return super().base_url(url).removesuffix("/api/generate")

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        messages = chat_messages(replace(question, picture=None))
        if question.picture:
            messages[-1]["images"] = [question.picture]
        return {
            "model": model,
            "messages": messages,
            "stream": question.is_streamed(quirks),
            "think": False if quirks.effort == "none" else quirks.effort,
            "options": {
                "num_predict": question.limit(quirks),
                "temperature": question.sent_temperature(quirks),
            },
            "tools": [function_tool()] if question.feature is Feature.TOOL else None,
            "format": PROBE_SCHEMA if question.feature is Feature.SCHEMA else None,
        }

    def recognises(self, event: Json) -> bool:
        return isinstance(event.get("done"), bool) and "model" in event

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("system"))
        request.add_messages(body.get("messages") or body.get("prompt"))
        request.add_tools(body.get("tools"))
        request.has_stored_context |= sets_any(body, "context")
        request.is_plain_text &= not sets_any(body, "images")
        request.effort = as_label(body.get("think"))

    def read_event(self, event: Json, reply: Reply) -> None:
        message = as_object(event.get("message"))
        reply.model = as_label(event.get("model"), reply.model)
        reply.add_text(message.get("content") or event.get("response"))
        reply.reasoned |= bool(message.get("thinking") or event.get("thinking"))
        reply.has_other_output |= bool(message.get("images") or event.get("image"))
        for call in as_objects(message.get("tool_calls")):
            reply.add_tool_call(dig(call, "function", "name"), dig(call, "function", "arguments"))
        if event.get("done"):
            reply.ended = True
            reply.finish(event.get("done_reason"))
            reply.usage = Usage(
                as_count(event.get("prompt_eval_count")), as_count(event.get("eval_count"))
            )
