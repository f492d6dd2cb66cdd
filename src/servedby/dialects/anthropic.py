"""Anthropic Messages, direct and on Vertex."""

import re
from dataclasses import replace

from servedby.core.exchange import Extras, Usage
from servedby.dialects.fields import (
    Json,
    as_budget,
    as_count,
    as_label,
    as_object,
    as_objects,
    as_text,
    dig,
    total,
)
from servedby.dialects.probing import (
    PROBE_SCHEMA,
    PROBE_TOOL,
    Feature,
    ProbeDialect,
    Question,
    appended,
)
from servedby.dialects.quirks import LessThinking, Quirks, Switch
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request, sets_any


class Anthropic(ProbeDialect):
    name = "anthropic"
    # Assistants threads and chat products have a /messages too, but not right under a version.
    path = re.compile(
        r"(^|/v\d\w*|/anthropic)/messages$|(?<!count-tokens):(rawP|streamRawP)redict$"
    )
    probe_path = "/messages"
    list_path = "/models?limit=1000"
    features = frozenset(
        {Feature.STREAM, Feature.TOOL, Feature.SCHEMA, Feature.THINKING, Feature.PICTURE}
    )

    def recognises(self, event: Json) -> bool:
        return event.get("type") in ("message_start", "content_block_delta") or (
            event.get("type") == "message" and isinstance(event.get("content"), list)
        )

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("system"))
        request.add_messages(body.get("messages"))
        request.add_tools(body.get("tools"))
        request.has_server_tools |= sets_any(body, "mcp_servers", "container")
        request.effort = requested_effort(body)
        # Its `service_tier` only permits priority; `speed` asks for it.
        request.service_tier = "fast" if body.get("speed") == "fast" else None
        request.allow_fallbacks(body.get("fallbacks"))
        request.allow_fallbacks(body.get("models"))

    def read_event(self, event: Json, reply: Reply) -> None:
        index = as_count(event.get("index"))
        match event.get("type"):
            case "message" | None:
                _read_message(event, reply)
            case "message_start":
                _read_message(as_object(event.get("message")), reply)
            case "content_block_start":
                _read_block(as_object(event.get("content_block")), index, reply)
            case "content_block_delta":
                _read_delta(as_object(event.get("delta")), index, reply)
            case "message_delta":
                _read_stop(as_object(event.get("delta")), reply)
                _read_usage(as_object(event.get("usage")), reply)
            case "message_stop":
                reply.ended = True

    def probe_headers(self, api_key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": api_key} if api_key else {})

    def base_url(self, url: str) -> str:
        # Anthropic's base URLs leave the version out by convention.
        base = super().base_url(url)
        has_version = re.search(r"/v\d+$", base) or not url.endswith(base.rpartition("/")[2])
        return base if has_version else f"{base}/v1"

    def ways_to_think_less(self, vendor: str | None) -> list[LessThinking]:
        off = [LessThinking("none"), LessThinking("none", Switch.BETWEEN_TOOLS)]
        return [*off, LessThinking("low")]

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        body: Json = {
            "model": model,
            "system": question.system,
            "messages": appended([], _content(question)),
            "max_tokens": question.limit(replace(quirks, takes_a_limit=True)),
            "temperature": question.sent_temperature(quirks),
            "stream": question.is_streamed(quirks) or None,
        }
        output: Json = {}
        if question.feature is Feature.THINKING:
            budget = {"type": "enabled", "budget_tokens": 1024}
            thinking = budget if quirks.takes_a_thinking_budget else {"type": "adaptive"}
            body |= {"thinking": thinking, "temperature": None}
        elif quirks.effort == "none":
            body["thinking"] = {"type": quirks.switch or "disabled"}
        elif quirks.effort:
            output["effort"] = quirks.effort
        if question.feature is Feature.TOOL:
            tool = PROBE_TOOL | {"input_schema": PROBE_SCHEMA}
            body |= {"tools": [tool], "tool_choice": {"type": "any"}}
        if question.feature is Feature.SCHEMA:
            output["format"] = {"type": "json_schema", "schema": PROBE_SCHEMA}
        return body | {"output_config": output or None}

    def fork_body(self, body: Json, prompt: str, limit: int, *, bar_tools: bool) -> Json | None:
        if (as_count(dig(body, "thinking", "budget_tokens")) or 0) >= limit:
            return None  # It must stay below the limit, and a smaller one is another request.
        fork = body | {"messages": appended(body.get("messages"), prompt), "max_tokens": limit}
        fork |= dict.fromkeys(("stop_sequences", "container"))
        if bar_tools or dig(body, "tool_choice", "type") not in (None, "auto"):
            fork["tool_choice"] = {"type": "none"}
        return fork


def requested_effort(body: Json) -> str | None:
    return as_label(
        dig(body, "output_config", "effort"),
        as_budget(dig(body, "thinking", "budget_tokens")),
        dig(body, "thinking", "type"),
    )


def _content(question: Question) -> str | list[Json]:
    if not question.picture:
        return question.prompt
    source = {"type": "base64", "media_type": "image/png", "data": question.picture}
    return [{"type": "image", "source": source}, {"type": "text", "text": question.prompt}]


def _read_message(message: Json, reply: Reply) -> None:
    reply.id = as_label(message.get("id"), reply.id)
    reply.model = as_label(message.get("model"), reply.model)
    reply.provider = as_label(message.get("provider"), reply.provider)
    for index, block in enumerate(as_objects(message.get("content"))):
        _read_block(block, index, reply)
    _read_stop(message, reply)
    _read_usage(as_object(message.get("usage")), reply)


def _read_block(block: Json, index: int | None, reply: Reply) -> None:
    match block.get("type"):
        case "text":
            reply.add_text(block.get("text"))
        case "tool_use":
            reply.tool_calls[index] = ToolCall.of(
                block.get("name"), block.get("input"), block.get("id")
            )
        case "thinking":
            reply.reasoned, reply.thinking_signed[index] = True, bool(block.get("signature"))
            reply.note_signature(block.get("signature"))
        case "redacted_thinking":
            reply.reasoned = True
        case "fallback":
            reply.model = as_label(dig(block, "to", "model"), reply.model)
        case str():
            reply.has_other_output = True


def _read_delta(delta: Json, index: int | None, reply: Reply) -> None:
    match delta.get("type"):
        case "text_delta":
            reply.add_text(delta.get("text"))
        case "signature_delta" if delta.get("signature"):
            reply.thinking_signed[index] = True
            reply.note_signature(delta["signature"])
        case "input_json_delta" if index in reply.tool_calls:
            # Some relays send the input whole at the block's start, and then again.
            if index not in (begun := reply.scratch.setdefault("streamed_calls", set())):
                begun.add(index)
                reply.tool_calls[index].arguments.clear()
            reply.tool_calls[index].arguments.append(as_text(delta.get("partial_json")))


def _read_stop(message: Json, reply: Reply) -> None:
    reply.finish(message.get("stop_reason"))
    reply.refusal |= reply.finish_reason == "refusal"


def _read_usage(update: Json, reply: Reply) -> None:
    # Counts are cumulative, so later ones overwrite; a delta repeats only some of them.
    usage = reply.scratch.setdefault("usage", {})
    usage |= {key: value for key, value in update.items() if value is not None}
    reply.service_tier = as_label(usage.get("speed"))
    steps = as_objects(usage.get("iterations"))
    # Later turns that stay with the fallback model have no block to say so, only this.
    fallen_back_to = [step.get("model") for step in steps if step.get("type") == "fallback_message"]
    reply.model = as_label(*reversed(fallen_back_to), reply.model)
    reply.has_other_output |= len(steps) > 1
    # Compaction and advice are billed, but left out of the top-level counts.
    reply.usage, extras = _billed(usage, *(s for s in steps if s.get("type") == "compaction"))
    advice = (step for step in steps if step.get("type") == "advisor_message")
    advisors = tuple((as_label(step.get("model")), *_billed(step)) for step in advice)
    reply.extras = replace(extras, advisors=advisors)


def _billed(*parts: Json) -> tuple[Usage, Extras]:
    def summed(*keys: str) -> int | None:
        return total(*(as_count(dig(part, *keys)) for part in parts))

    read, written = summed("cache_read_input_tokens"), summed("cache_creation_input_tokens")
    usage = Usage(
        input_tokens=total(summed("input_tokens"), read, written),
        output_tokens=summed("output_tokens"),
        cached_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=as_count(dig(parts[0], "output_tokens_details", "thinking_tokens")),
    )
    for_an_hour = summed("cache_creation", "ephemeral_1h_input_tokens") or 0
    return usage, Extras(hour_cache_write_tokens=min(for_an_hour, written or 0))
