"""Gemini, on its own API and on Vertex."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.fields import (
    Json,
    as_budget,
    as_count,
    as_label,
    as_object,
    as_objects,
    dig,
    total,
)
from servedby.dialects.probing import PROBE_SCHEMA, PROBE_TOOL, Feature, ProbeDialect, Question
from servedby.dialects.quirks import LessThinking, Quirks, Switch
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request, sets_any

# Some SDKs ask for enums as numbers. Past these, the two APIs number them differently.
_FINISH_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}
# Recitation, an unsupported language, a missing image and a malformed call are no refusals.
_FILTERED = """
    SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION IMAGE_SAFETY
    IMAGE_PROHIBITED_CONTENT
    """.split()
_PLAIN_PART_KEYS = frozenset(("text", "thought", "thoughtSignature", "functionCall"))
_ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"
_SMALLEST_BUDGET = 128


class Gemini(ProbeDialect):
    name = "gemini"
    path = re.compile(r":(generateContent|streamGenerateContent)$")
    probe_path = "/models/{model}:generateContent"
    list_path = "/models?pageSize=1000"
    usual_base_path = "/v1beta"
    features = frozenset({Feature.STREAM, Feature.TOOL, Feature.SCHEMA, Feature.PICTURE})

    def recognises(self, event: Json) -> bool:
        return any(
            key in _unwrapped(event) for key in ("candidates", "promptFeedback", "modelVersion")
        )

    def read_request(self, body: Json, request: Request) -> None:
        body = as_object(body.get("request")) or body
        request.add_system(body.get("systemInstruction") or body.get("system_instruction"))
        request.add_messages(body.get("contents"))
        request.add_tools(body.get("tools"))
        request.has_stored_context |= sets_any(body, "cachedContent", "cached_content")
        thinking = as_object(dig(body, "generationConfig", "thinkingConfig"))
        level = as_label(thinking.get("thinkingLevel"), thinking.get("thinking_level"))
        budget = as_budget(thinking.get("thinkingBudget", thinking.get("thinking_budget")))
        request.effort = level.lower() if level else budget
        request.service_tier = as_label(body.get("serviceTier"), body.get("service_tier"))

    def read_event(self, event: Json, reply: Reply) -> None:
        event = _unwrapped(event)
        reply.id = as_label(event.get("responseId"), reply.id)
        reply.model = as_label(event.get("modelVersion"), reply.model)
        candidate = next((c for c in as_objects(event.get("candidates")) if not c.get("index")), {})
        for part in as_objects(dig(candidate, "content", "parts")):
            if part.get("thought"):
                reply.reasoned = True
            else:
                reply.add_text(part.get("text"))
            reply.has_other_output |= not _PLAIN_PART_KEYS.issuperset(part)
            # Streamed arguments follow in parts that have no name.
            if name := dig(part, "functionCall", "name"):
                reply.add_tool_call(name, dig(part, "functionCall", "args"))
        blocked = dig(event, "promptFeedback", "blockReason")
        reason = candidate.get("finishReason")
        if isinstance(reason, int) and reason:
            reason = _FINISH_REASONS.get(reason, str(reason))
        reply.finish(str(blocked) if blocked else reason)
        reply.refusal |= bool(blocked) or reply.finish_reason in _FILTERED
        if reason == _ACCOUNT_DISABLED:
            reply.fail({"code": reason})
        _read_usage(as_object(event.get("usageMetadata")), reply)

    def probe_url(self, base_url: str, model: str, *, stream: bool) -> str:
        url = super().probe_url(base_url, model.removeprefix("models/"), stream=stream)
        return url.replace(":generateContent", ":streamGenerateContent?alt=sse") if stream else url

    def probe_headers(self, api_key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": api_key} if api_key else {}

    def ways_to_think_less(self, vendor: str | None) -> list[LessThinking]:
        """Gemini 2.5 Pro knows no levels, and cannot stop."""
        by_budget = LessThinking("minimal", Switch.SMALLEST_BUDGET)
        return [*super().ways_to_think_less(vendor), by_budget]

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        thinking: Json = {"thinkingLevel": quirks.effort}
        if quirks.switch or quirks.effort == "none":
            thinking = {"thinkingBudget": _SMALLEST_BUDGET if quirks.switch else 0}
        settings: Json = {
            "maxOutputTokens": question.limit(quirks),
            "temperature": question.sent_temperature(quirks),
            "thinkingConfig": thinking if quirks.effort else None,
        }
        picture = {"inlineData": {"mimeType": "image/png", "data": question.picture}}
        parts = [*([picture] if question.picture else []), {"text": question.prompt}]
        body: Json = {
            "systemInstruction": question.system and {"parts": [{"text": question.system}]},
            "contents": [{"role": "user", "parts": parts}],
            "generationConfig": settings,
        }
        if question.feature is Feature.TOOL:
            declaration = PROBE_TOOL | {"parametersJsonSchema": PROBE_SCHEMA}
            body["tools"] = [{"functionDeclarations": [declaration]}]
            body["toolConfig"] = {"functionCallingConfig": {"mode": "ANY"}}
        if question.feature is Feature.SCHEMA:
            settings |= {"responseMimeType": "application/json", "responseJsonSchema": PROBE_SCHEMA}
        return body


def _unwrapped(event: Json) -> Json:
    """Code Assist, which Gemini CLI talks to, puts each response in an envelope."""
    return as_object(event.get("response")) or event


def _read_usage(usage: Json, reply: Reply) -> None:
    reply.service_tier = as_label(usage.get("serviceTier"), reply.service_tier)
    # Counts are cumulative, but Vertex sends most chunks without any.
    if not any(key.endswith("TokenCount") for key in usage):
        return

    def count(name: str) -> int | None:
        return as_count(usage.get(f"{name}TokenCount"))

    reply.usage = Usage(
        input_tokens=total(count("prompt"), count("toolUsePrompt")),
        output_tokens=total(count("candidates"), count("thoughts")),
        cached_tokens=count("cachedContent"),
        reasoning_tokens=count("thoughts"),
    )
