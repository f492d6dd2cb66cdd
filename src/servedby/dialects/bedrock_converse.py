"""Bedrock Converse. Nova models answer Invoke in the same shape."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.anthropic import requested_effort
from servedby.dialects.fields import (
    Json,
    as_count,
    as_label,
    as_object,
    as_objects,
    as_text,
    dig,
    total,
)
from servedby.dialects.probing import PROBE_SCHEMA, PROBE_TOOL, Feature, ProbeDialect, Question
from servedby.dialects.quirks import Quirks
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request, sets_any

_SHAPE_KEYS = ("stopReason", "messageStart", "contentBlockDelta")
_FILTERED = ("guardrail_intervened", "content_filtered", "refusal")


class BedrockConverse(ProbeDialect):
    name = "bedrock-converse"
    path = re.compile(r"/model/.+/converse(-stream)?$")
    probe_path = "/model/{model}/converse"
    list_path = None  # It is on another host.
    usual_base_path = ""
    features = frozenset({Feature.STREAM, Feature.TOOL, Feature.PICTURE})

    def probe_url(self, base_url: str, model: str, *, stream: bool) -> str:
        return super().probe_url(base_url, model, stream=stream) + "-stream" * stream

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        tool = {"toolSpec": PROBE_TOOL | {"inputSchema": {"json": PROBE_SCHEMA}}}
        picture = {"image": {"format": "png", "source": {"bytes": question.picture}}}
        content = [*([picture] if question.picture else []), {"text": question.prompt}]
        return {
            "system": question.system and [{"text": question.system}],
            "messages": [{"role": "user", "content": content}],
            "inferenceConfig": {
                "maxTokens": question.limit(quirks),
                "temperature": question.sent_temperature(quirks),
            },
            "toolConfig": {"tools": [tool]} if question.feature is Feature.TOOL else None,
        }

    def recognises(self, event: Json) -> bool:
        return any(key in event for key in _SHAPE_KEYS)

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("system"))
        request.add_messages(body.get("messages"))
        request.add_tools(dig(body, "toolConfig", "tools"))
        request.has_stored_context |= sets_any(body, "promptVariables")
        request.effort = requested_effort(as_object(body.get("additionalModelRequestFields")))
        request.service_tier = as_label(dig(body, "serviceTier", "type"))

    def read_event(self, event: Json, reply: Reply) -> None:
        for index, block in enumerate(as_objects(dig(event, "output", "message", "content"))):
            _read_block(block, index, reply)
        for name, part in (("contentBlockStart", "start"), ("contentBlockDelta", "delta")):
            if block := as_object(dig(event, name, part)):
                _read_block(block, as_count(dig(event, name, "contentBlockIndex")), reply)
        reply.finish(event.get("stopReason") or dig(event, "messageStop", "stopReason"))
        reply.refusal |= reply.finish_reason in _FILTERED

        summary = as_object(event.get("metadata")) or event
        routed_to = dig(summary, "trace", "promptRouter", "invokedModelId")
        reply.model = as_label(routed_to, reply.model)
        reply.service_tier = as_label(dig(summary, "serviceTier", "type"), reply.service_tier)
        if usage := as_object(summary.get("usage")):
            reply.usage = bedrock_usage(
                usage.get("inputTokens"),
                usage.get("outputTokens"),
                as_count(usage.get("cacheReadInputTokens"), usage.get("cacheReadInputTokenCount")),
                as_count(
                    usage.get("cacheWriteInputTokens"), usage.get("cacheWriteInputTokenCount")
                ),
            )


def bedrock_usage(uncached: object, output: object, read: object, written: object) -> Usage:
    return Usage(
        input_tokens=total(as_count(uncached), as_count(read), as_count(written)),
        output_tokens=as_count(output),
        cached_tokens=as_count(read),
        cache_write_tokens=as_count(written),
    )


def _read_block(block: Json, index: int | None, reply: Reply) -> None:
    reply.add_text(block.get("text"))
    for cited in as_objects(dig(block, "citationsContent", "content")):
        reply.add_text(cited.get("text"))
    if reasoning := as_object(block.get("reasoningContent")):
        reply.reasoned = True
        signature = reasoning.get("signature") or dig(reasoning, "reasoningText", "signature")
        is_signed = bool(signature or reasoning.get("redactedContent"))
        reply.thinking_signed[index] = reply.thinking_signed.get(index, False) or is_signed
    reply.has_other_output |= any(key in block for key in ("image", "audio", "video", "toolResult"))
    tool = as_object(block.get("toolUse"))
    if (name := as_label(tool.get("name"))) and tool.get("type") != "server_tool_use":
        arguments = as_object(tool.get("input"))
        reply.tool_calls[index] = ToolCall.of(name, arguments, tool.get("toolUseId"))
    elif index in reply.tool_calls:
        reply.tool_calls[index].arguments.append(as_text(tool.get("input")))
