"""Bedrock Invoke, which passes each maker's own format through.

Answers in a format that has a dialect go to that dialect, by their shape. This one reads the
plain text formats that remain: Titan, Llama, Mistral, Jurassic, Command, and Claude's first API.
"""

import re
from dataclasses import replace

from servedby.core.capture import Headers
from servedby.dialects.anthropic import requested_effort
from servedby.dialects.base import Dialect
from servedby.dialects.bedrock_converse import bedrock_usage
from servedby.dialects.fields import Json, as_count, as_label, as_object, as_objects, dig
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request, sets_any

_CHOICE_LISTS = ("results", "outputs", "generations", "completions")
_TEXT_KEYS = ("outputText", "generation", "completion", "text")
_FINISH_KEYS = ("completionReason", "stop_reason", "finish_reason")
_COUNTS = ("input", "output", "cacheReadInput", "cacheWriteInput")
_COUNT_HEADERS = ("input", "output", "cache-read-input", "cache-write-input")


class BedrockInvoke(Dialect):
    name = "bedrock-invoke"
    path = re.compile(r"/model/.+/invoke(-with-response-stream)?$")

    def recognises(self, event: Json) -> bool:
        # A bare `text` is too common to tell anything by, unless it comes with these.
        has_command_text = "text" in event and ("is_finished" in event or "finish_reason" in event)
        choice = _first_choice(event)
        return (
            any(key in choice for key in (*_TEXT_KEYS[:3], "finishReason"))
            or (choice is not event and "text" in choice)
            or (has_command_text and "generation_id" not in event and "event_type" not in event)
        )

    def read_request(self, body: Json, request: Request) -> None:
        request.add_system(body.get("system"))
        prompts = (body.get(key) for key in ("messages", "prompt", "inputText", "message"))
        request.add_messages(next(filter(None, prompts), None))
        request.add_tools(body.get("tools") or dig(body, "toolConfig", "tools"))
        request.is_plain_text &= not sets_any(body, "images")
        request.effort = requested_effort(body)

    def read_event(self, event: Json, reply: Reply) -> None:
        choice = _first_choice(event)
        reply.model = as_label(event.get("model"), reply.model)
        texts = (*(choice.get(key) for key in _TEXT_KEYS), dig(choice, "data", "text"))
        reply.add_text(next(filter(None, texts), None))
        for call in as_objects(choice.get("tool_calls")):
            reply.add_tool_call(dig(call, "function", "name"))
        reasons = (
            *(choice.get(key) for key in _FINISH_KEYS),
            dig(choice, "finishReason", "reason"),
        )
        reply.finish(as_label(*reasons))

        counts = reply.scratch.setdefault("counts", {})
        counts |= {key: value for key, value in (event | choice).items() if as_count(value)}
        # Titan counts the tokens of a guardrail's canned answer too, but never finishes it.
        if reply.ended:
            reply.usage = replace(
                reply.usage,
                input_tokens=as_count(
                    *map(counts.get, ("inputTextTokenCount", "prompt_token_count"))
                ),
                output_tokens=as_count(
                    *map(counts.get, ("tokenCount", "totalOutputTextTokenCount")),
                    counts.get("generation_token_count"),
                ),
            )

    def conclude(self, body: Json, headers: Headers, events: list[Json], reply: Reply) -> None:
        """Bedrock's own counts stand in where the model gives none."""
        last = events[-1] if events else {}
        if metrics := as_object(last.get("amazon-bedrock-invocationMetrics")):
            reply.ended = True
            counts = [metrics.get(f"{name}TokenCount") for name in _COUNTS]
        else:
            values = (headers.get(f"x-amzn-bedrock-{n}-token-count", "") for n in _COUNT_HEADERS)
            counts = [
                int(value) if re.fullmatch(r"[0-9]{1,9}", value) else None for value in values
            ]
        if reply.usage.input_tokens is None:
            reply.usage = bedrock_usage(*counts)
        if any(event.get("amazon-bedrock-guardrailAction") == "INTERVENED" for event in events):
            reply.refusal = reply.ended = True


def _first_choice(event: Json) -> Json:
    lists = (as_objects(event.get(key)) for key in _CHOICE_LISTS)
    return next(filter(None, lists), [event])[0]
