"""OpenInference's attributes."""

from servedby.core.exchange import Usage
from servedby.dialects.fields import Json, as_label, as_object, as_text, dig
from servedby.dialects.reply import Reply, ToolCall
from servedby.spans.span import Span, listed
from servedby.spans.told import Told, objects_in, structured

NAME = "openinference"

# Its values are the bodies themselves. Those of frameworks are their own objects.
_KEEPS_BODIES = "openinference.instrumentation.openai"
_COUNTS = (
    "prompt",
    "completion",
    "prompt_details.cache_read",
    "prompt_details.cache_write",
    "completion_details.reasoning",
)
"""In the order of the fields of `Usage`."""


def read_openinference(span: Span) -> Told:
    sent, received, parameters, of_embedding = (
        as_object(structured(span.attributes.get(key)))
        for key in (
            "input.value",
            "output.value",
            "llm.invocation_parameters",
            "embedding.invocation_parameters",
        )
    )
    settings = parameters or of_embedding
    settings["model"] = as_label(
        span.label("llm.request.model_name", "gen_ai.request.model"),
        *map(settings.get, ("model", "model_name", "model_id")),
        sent.get("model"),
    )
    # A framework's own objects have ids too, but no model beside them.
    answered = received if as_text(received.get("model")) else {}
    served = as_label(
        span.label("llm.response.model_name", "gen_ai.response.model"), answered.get("model")
    )
    reply = Reply(
        id=as_label(span.label("gen_ai.response.id"), answered.get("id")),
        model=served or span.label("llm.model_name", "embedding.model_name"),
        system_fingerprint=as_label(answered.get("system_fingerprint")),
        service_tier=as_label(answered.get("service_tier")),
        effort=as_label(dig(answered, "reasoning", "effort")),
        usage=Usage(*(span.count(f"llm.token_count.{name}") for name in _COUNTS)),
    )
    reply.finish(span.label("llm.finish_reason"))
    for answer in span.listed("llm.output_messages")[:1]:
        _read_answer(answer, reply)
    messages = [
        {"role": each.get("message.role"), "content": each.get("message.content") or _parts(each)}
        for each in span.listed("llm.input_messages")
    ]
    schemas = [each.get("tool.json_schema") for each in span.listed("llm.tools")]
    tools = objects_in(schemas) or objects_in(settings.get("tools"))
    told = Told(NAME, settings, reply, messages, tools, is_name_ambiguous=not served)
    if span.scope == _KEEPS_BODIES and sent.get("model") and (received or span.has_failed):
        told.bodies = sent, received
    return told


def _parts(message: Json) -> list[Json]:
    return [
        {"type": each.get("message_content.type"), "text": each.get("message_content.text")}
        for each in listed(message, "message.contents")
    ]


def _read_answer(answer: Json, reply: Reply) -> None:
    texts = (part["text"] for part in _parts(answer) if part["type"] == "text")
    reply.add_text(answer.get("message.content") or "".join(map(as_text, texts)))
    for index, call in enumerate(listed(answer, "message.tool_calls")):
        reply.tool_calls[index] = ToolCall.of(
            call.get("tool_call.function.name"),
            call.get("tool_call.function.arguments"),
            call.get("tool_call.id"),
        )
