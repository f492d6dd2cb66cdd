"""OpenAI Chat Completions and legacy Completions, with the extensions of those who copy them."""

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
    parse_json,
    text_of,
)
from servedby.dialects.probing import (
    PROBE_SCHEMA,
    Feature,
    ProbeDialect,
    Question,
    appended,
    chat_messages,
    function_tool,
)
from servedby.dialects.quirks import LessThinking, Quirks, Switch
from servedby.dialects.reply import Reply, ToolCall
from servedby.dialects.request import Request, sets_any

_SEARCH_KEYS = (
    "web_search_options",
    "search_parameters",
    "enable_search",
    "plugins",
    "data_sources",
    "preset",
)
_OTHER_OUTPUT_KEYS = ("audio", "images", "executed_tools")
_UNWRITTEN_TOKENS = ("audio_tokens", "image_tokens", "rejected_prediction_tokens")
_SWITCHES: dict[Switch, Json] = {
    Switch.THINKING: {"thinking": {"type": "disabled"}},
    Switch.ENABLE_THINKING: {"enable_thinking": False},
    Switch.CHAT_TEMPLATE: {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
}
_VENDORS_SWITCHES = {
    "alibaba": Switch.ENABLE_THINKING,
    **dict.fromkeys(("bytedance", "deepseek", "moonshot", "xiaomi", "zai"), Switch.THINKING),
}
_VENDORS_WITH_EFFORTS = ("openai", "xai")


class OpenAIChat(ProbeDialect):
    name = "openai-chat"
    path = re.compile(r"/completions$")
    probe_path = "/chat/completions"
    features = frozenset(
        {Feature.LOGPROBS, Feature.STREAM, Feature.TOOL, Feature.SCHEMA, Feature.PICTURE}
    )

    def recognises(self, event: Json) -> bool:
        return isinstance(event.get("choices"), list)

    def read_request(self, body: Json, request: Request) -> None:
        request.add_messages(body.get("messages") or body.get("prompt"))
        request.add_tools(body.get("tools") or body.get("functions"))
        request.has_server_tools |= sets_any(body, *_SEARCH_KEYS)
        switches = (
            body.get("enable_thinking"),
            dig(body, "chat_template_kwargs", "enable_thinking"),
            dig(body, "chat_template_kwargs", "thinking"),
            dig(body, "reasoning", "enabled"),
        )
        request.effort = as_label(
            "disabled" if False in switches else None,
            body.get("reasoning_effort"),
            dig(body, "reasoning", "effort"),
            as_budget(dig(body, "reasoning", "max_tokens") or body.get("thinking_budget")),
            as_budget(dig(body, "thinking", "budget_tokens")),
            dig(body, "thinking", "type"),
            dig(body, "chat_template_kwargs", "reasoning_effort"),
            "enabled" if True in switches else None,
        )
        request.service_tier = as_label(body.get("service_tier"))
        for listed in (body.get("models"), body.get("fallbacks")):
            request.allow_fallbacks(listed)
        request.allow_fallbacks(dig(body, "providerOptions", "gateway", "models"))

    def read_event(self, event: Json, reply: Reply) -> None:
        # Nearly every chunk of a stream differs from the one before only in its text.
        text, rest = _text_and_rest(event)
        if text and rest == reply.scratch.get("rest"):
            reply.text_parts.append(text)
            return
        reply.scratch["rest"] = rest
        reply.id = as_label(event.get("id"), reply.id)
        reply.model = as_label(event.get("model"), reply.model)
        reply.system_fingerprint = as_label(
            event.get("system_fingerprint"), reply.system_fingerprint
        )
        reply.service_tier = as_label(event.get("service_tier"), reply.service_tier)
        reply.provider = as_label(event.get("provider"), reply.provider)
        read_choices(event.get("choices"), reply)
        # Groq and Moonshot stream it in places of their own.
        holders = (event, event.get("x_groq"), *as_objects(event.get("choices"))[:1])
        if usage := as_object(next(filter(None, (dig(each, "usage") for each in holders)), None)):
            reply.usage = _usage(usage)
            details = as_object(usage.get("completion_tokens_details"))
            reply.has_other_output |= any(map(details.get, _UNWRITTEN_TOKENS))

    def ways_to_think_less(self, vendor: str | None) -> list[LessThinking]:
        """A relay passes on whatever the model's maker, or the engine behind it, understands."""
        none, *lower = super().ways_to_think_less(vendor)
        if vendor in _VENDORS_WITH_EFFORTS:
            return [none, *lower]
        switches = [LessThinking("none", each) for each in _SWITCHES]
        own = [each for each in switches if each.switch is _VENDORS_SWITCHES.get(vendor or "")]
        return list(dict.fromkeys([*own, none, *switches, *lower]))

    def probe_body(self, model: str, question: Question, quirks: Quirks) -> Json:
        # The older name comes first: a server that ignores the newer one would run unbounded.
        limit = "max_tokens" if quirks.takes_max_tokens else "max_completion_tokens"
        body: Json = {
            "model": model,
            "messages": chat_messages(question),
            limit: question.limit(quirks),
            "temperature": question.sent_temperature(quirks),
        }
        body |= _SWITCHES[quirks.switch] if quirks.switch else {"reasoning_effort": quirks.effort}
        if question.is_streamed(quirks):
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if question.wants_logprobs(quirks):
            body |= {"logprobs": True, "top_logprobs": 5}
        if question.feature is Feature.TOOL:
            body |= {"tools": [function_tool()], "tool_choice": "required"}
        if question.feature is Feature.SCHEMA:
            schema = {"name": "place", "strict": True, "schema": PROBE_SCHEMA}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def fork_body(self, body: Json, prompt: str, limit: int, *, bar_tools: bool) -> Json | None:
        if "messages" not in body:
            return None
        name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        fork = body | {"messages": appended(body["messages"], prompt), name: limit}
        fork |= dict.fromkeys(("n", "stop", "store", "response_format", *_SEARCH_KEYS))
        if body.get("tools") and (bar_tools or body.get("tool_choice", "auto") != "auto"):
            fork["tool_choice"] = "none"
        return fork


def _text_and_rest(event: Json) -> tuple[str, object]:
    """Of a chunk with only text in its delta. Any other has no text, and equals nothing."""
    try:
        [choice] = event["choices"]
        [(name, text)] = choice["delta"].items()
    except (LookupError, TypeError, ValueError, AttributeError):
        return "", object()
    if name != "content" or type(text) is not str or choice.get("index"):
        return "", object()
    # OpenAI pads each chunk with random letters.
    return text, (event | {"choices": None, "obfuscation": None}, choice | {"delta": None})


def read_choices(choices: object, reply: Reply) -> None:
    """Fold in the first choice; further ones are alternatives to it."""
    choice = next((choice for choice in as_objects(choices) if not choice.get("index")), {})
    message = as_object(choice.get("delta"))
    # Perplexity sends both a delta and the whole message so far, streamed or not.
    if not message or not (reply.has_output or message.get("content") or message.get("tool_calls")):
        message = as_object(choice.get("message")) or message
    reply.add_text(text_of(message.get("content")) or choice.get("text"))
    reply.note_logprobs(dig(choice, "logprobs", "content"))
    reply.reasoned |= bool(message.get("reasoning") or message.get("reasoning_content"))
    reply.has_other_output |= any(map(message.get, _OTHER_OUTPUT_KEYS)) or any(
        part.get("type") not in (None, "text") for part in as_objects(message.get("content"))
    )
    reply.has_other_output |= any(each.get("index") for each in as_objects(choices))
    reply.finish(choice.get("finish_reason") or choice.get("stop_reason"))
    reply.refusal |= bool(message.get("refusal")) or reply.finish_reason == "content_filter"
    for detail in as_objects(message.get("reasoning_details")):
        reply.note_signature(detail.get("signature") or detail.get("data"))
    for call in as_objects(message.get("tool_calls")):
        _read_tool_call(call, reply)
    if legacy := as_object(message.get("function_call")):
        _read_tool_call({"function": legacy}, reply)
    if choice.get("error"):
        reply.fail(choice["error"])


def _read_tool_call(fragment: Json, reply: Reply) -> None:
    function = as_object(fragment.get("function") or fragment.get("custom"))
    name, call_id = as_label(function.get("name")), as_label(fragment.get("id"))
    # Servers variously reuse one index for every call, or repeat the name in every fragment.
    slots = reply.scratch.setdefault("calls_by_index", {})
    index = as_count(fragment.get("index"))
    known_id, call = slots.get(index, (None, None))
    is_next_call = name and (index is None or call_id) and (not call_id or call_id != known_id)
    if name and call and not call_id and parse_json("".join(call.arguments)) is not None:
        is_next_call = is_next_call or as_text(function.get("arguments")).startswith("{")
    if call is None or (is_next_call and call.name):
        if not any(function.values()):
            return
        call = reply.tool_calls[len(reply.tool_calls)] = ToolCall("")
    slots[index] = (call_id or known_id, call)
    call.name, call.id = call.name or name or "", call.id or call_id
    call.arguments.append(as_text(function.get("arguments")))


def _usage(usage: Json) -> Usage:
    prompt = as_count(usage.get("prompt_tokens"))
    completion = as_count(usage.get("completion_tokens"))
    reasoning = as_count(
        dig(usage, "completion_tokens_details", "reasoning_tokens"), usage.get("reasoning_tokens")
    )
    stated_total = as_count(usage.get("total_tokens")) or 0
    if prompt is not None and completion is not None and stated_total > prompt + completion:
        # xAI and Gemini leave reasoning out of the completion; Mistral, audio out of the prompt.
        surplus = stated_total - prompt - completion
        if usage.get("prompt_audio_seconds") is not None:
            prompt += surplus
        elif reasoning in (None, surplus):
            completion += surplus
    return Usage(
        input_tokens=prompt,
        output_tokens=completion,
        cached_tokens=as_count(
            dig(usage, "prompt_tokens_details", "cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            usage.get("num_cached_tokens"),
            usage.get("cached_tokens"),
            usage.get("cache_read_input_tokens"),
        ),
        cache_write_tokens=as_count(
            dig(usage, "prompt_tokens_details", "cache_write_tokens"),
            usage.get("cache_creation_input_tokens"),
        ),
        reasoning_tokens=reasoning,
    )
