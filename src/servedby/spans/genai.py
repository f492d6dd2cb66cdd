"""OpenTelemetry's GenAI conventions, under their present and earlier names, and OpenLLMetry's."""

from typing import Any

from servedby.core.exchange import Usage
from servedby.dialects.fields import Json, as_label, as_list, as_object, as_text, dig, text_of
from servedby.dialects.reply import Reply, ToolCall
from servedby.spans.span import Span, listed
from servedby.spans.told import Told, objects_in, structured

NAME = "otel-genai"

_SETTINGS = {
    "model": ("gen_ai.request.model",),
    "max_tokens": ("gen_ai.request.max_tokens", "gen_ai.request.max_completion_tokens"),
    "temperature": ("gen_ai.request.temperature",),
    "top_p": ("gen_ai.request.top_p",),
    "top_k": ("gen_ai.request.top_k",),
    "frequency_penalty": ("gen_ai.request.frequency_penalty",),
    "presence_penalty": ("gen_ai.request.presence_penalty",),
    "stop": ("gen_ai.request.stop_sequences",),
    "n": ("gen_ai.request.choice.count", "gen_ai.request.n"),
    "stream": ("gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming"),
    "format": (
        "gen_ai.request.structured_output_schema",
        "gen_ai.output.type",
        "gen_ai.openai.request.response_format",
    ),
    "reasoning_effort": (
        "gen_ai.request.reasoning.level",
        "gen_ai.request.reasoning_effort",
        "llm.request.reasoning_effort",
    ),
    "service_tier": ("openai.request.service_tier", "gen_ai.openai.request.service_tier"),
    "previous_response_id": ("gen_ai.request.previous_response.id",),
}
_COUNTS = (
    ("input_tokens", "prompt_tokens"),
    ("output_tokens", "completion_tokens"),
    ("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached"),
    ("cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens"),
    ("reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning"),
)
"""In the order of the fields of `Usage`."""
_FINISH_KEYS = ("finish_reasons", "finish_reason", "stop_reason")
_ROLES = ("system", "user", "assistant", "tool")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in _ROLES}
_PART_TYPES = {"tool_call": "tool_use", "tool_call_response": "tool_result"}


def read_genai(span: Span) -> Told:
    content = {k: v for event in span.events for k, v in event.attributes.items()} | span.attributes
    settings = {name: span.values(keys)[0] for name, keys in _SETTINGS.items() if span.values(keys)}
    reply = Reply(
        id=span.label("gen_ai.response.id"),
        model=span.label("gen_ai.response.model"),
        system_fingerprint=span.label(
            "openai.response.system_fingerprint",
            "gen_ai.openai.response.system_fingerprint",
            "gen_ai.openai.system_fingerprint",
        ),
        effort=span.label("gen_ai.response.reasoning_effort"),
        service_tier=span.label(
            "openai.response.service_tier", "gen_ai.openai.response.service_tier"
        ),
        usage=Usage(*(span.count(*(f"gen_ai.usage.{n}" for n in names)) for names in _COUNTS)),
    )
    _read_answer(_answer(span, content), reply)
    for stated in span.values(f"gen_ai.response.{key}" for key in _FINISH_KEYS)[:1]:
        reply.finish(next(iter(as_list(structured(stated))), stated))
    tools = objects_in(content.get("gen_ai.tool.definitions"))
    tools = tools or span.listed("llm.request.functions")
    return Told(NAME, settings, reply, _messages(span, content), tools)


def _messages(span: Span, content: Json) -> list[Json]:
    messages = (
        objects_in(content.get("gen_ai.input.messages") or content.get("gen_ai.prompt"))
        or span.listed("gen_ai.prompt")
        or [
            {"role": _MESSAGE_EVENTS[event.name], "content": _event_body(event.attributes)}
            for event in span.events
            if event.name in _MESSAGE_EVENTS
        ]
    )
    system = content.get("gen_ai.system_instructions")
    if messages and system:
        messages.insert(0, {"role": "system", "content": objects_in(system) or system})
    return [
        {"role": each.get("role"), "content": _content(each.get("parts") or each.get("content"))}
        for each in messages
    ]


def _event_body(attributes: Json) -> Any:
    body = structured(attributes.get("gen_ai.event.content"))
    return attributes.get("content") or dig(body, "content")


def _content(parts: Any) -> Any:
    if not isinstance(parts, list):
        return parts
    return [
        {
            "type": _PART_TYPES.get(kind := as_text(part.get("type")), kind),
            "text": part.get("content") or part.get("text") or part.get("response"),
        }
        for part in objects_in(parts)
    ]


def _answer(span: Span, content: Json) -> Json:
    """The first choice. Further ones are alternatives to it."""
    choices = (
        as_object(structured(event.attributes.get("gen_ai.event.content"))) or event.attributes
        for event in span.events
        if event.name == "gen_ai.choice"
    )
    answers = (
        objects_in(content.get("gen_ai.output.messages") or content.get("gen_ai.completion"))
        or span.listed("gen_ai.completion")
        or [each | as_object(structured(each.get("message"))) for each in choices]
    )
    return answers[0] if answers else {}


def _read_answer(answer: Json, reply: Reply) -> None:
    parts = objects_in(answer.get("parts"))
    reply.add_text(text_of(answer.get("content")))
    for part in parts:
        if part.get("type") == "text":
            reply.add_text(part.get("content"))
    reply.refusal = bool(answer.get("refusal")) or any(p.get("type") == "refusal" for p in parts)
    calls = [part for part in parts if part.get("type") == "tool_call"]
    calls += [*listed(answer, "tool_calls"), *objects_in(answer.get("tool_calls"))]
    for index, call in enumerate(calls):
        function = as_object(call.get("function")) or call
        reply.tool_calls[index] = ToolCall.of(
            function.get("name"), function.get("arguments"), call.get("id")
        )
    reply.finish(as_label(answer.get("finish_reason")))
