"""Turns a span into an exchange, and notes what it does not carry."""

import re
from dataclasses import replace
from typing import NamedTuple

import orjson

from servedby.core.apps import app_name
from servedby.core.capture import Capture
from servedby.core.exchange import Exchange, Target, Usage
from servedby.core.hashing import Hasher
from servedby.core.lacks import SPANS, Lack
from servedby.core.urls import Address
from servedby.core.words import Outcome
from servedby.dialects.captures import read_capture
from servedby.dialects.client import Client
from servedby.dialects.credentials import Credential
from servedby.dialects.demands import read_demands
from servedby.dialects.fields import Json, as_label, as_text
from servedby.dialects.openai_chat import OpenAIChat
from servedby.dialects.reading import Reading, SpanOrigin
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request
from servedby.dialects.runs import Run
from servedby.spans.genai import read_genai
from servedby.spans.openinference import read_openinference
from servedby.spans.span import OPENINFERENCE_KIND, Span, uid_of
from servedby.spans.told import Told, is_hidden

_NO_NAMES = (None, "unknown", "None")
_STATUS = re.compile(r"(?:Error code:|status(?: code)?:?|^) ?([45]\d\d)\b")
_LEFT = re.compile("Cancel|Abort|GeneratorExit|KeyboardInterrupt")
_UNREACHED = re.compile("Connect|Timeout|RemoteProtocol|ReadError", re.IGNORECASE)
_FIRST_TOKEN_EVENTS = ("First Token Stream Event", "gen_ai.content.completion.chunk")


class _Call(NamedTuple):
    dialect: str
    request: Request
    reply: Reply
    request_json: bytes = b""
    """Only if the span has the bodies whole."""


def read_span(span: Span, hasher: Hasher) -> Reading:
    told = read_openinference(span) if OPENINFERENCE_KIND in span.attributes else read_genai(span)
    call = _from_bodies(span, told, hasher) or _from_attributes(span, told)
    request, reply = call.request, call.reply
    _settle_names(request, reply, is_ambiguous=told.is_name_ambiguous and not call.request_json)
    reply.usage = _plausible(reply.usage, is_embedding=span.is_embedding)
    outcome, status = _ending(span, reply)
    lacks = _lacks(span, call)
    conversation = span.label("gen_ai.conversation.id", "session.id")
    # Without text, nothing else shows that an agent's turns belong together.
    client = Client(
        span.scope,
        span.scope_version,
        conversation or span.trace_id * (not request.turns),
        None,
        None,
    )
    first_token_s = _first_token_s(span)
    exchange = Exchange(
        uid=span.uid,
        time=span.time,
        target=Target(Address.of_url(span.url).label, request.model or "", SPANS),
        dialect=call.dialect,
        status=status,
        outcome=outcome,
        error=reply.error_code,
        returned_model=reply.model,
        served_model=reply.model,
        system_fingerprint=reply.system_fingerprint,
        request_id=reply.id,
        usage=reply.usage,
        finish_reason=reply.finish_reason,
        tool_calls=tuple(each.name for each in reply.tool_calls.values()),
        refusal=reply.refusal or reply.finish_reason == "content_filter",
        text_chars=None if Lack.TEXT in lacks or outcome is not Outcome.OK else len(reply.text),
        streamed=told.settings.get("stream") is True or first_token_s is not None,
        latency_s=span.end_time - span.time,
        first_token_s=first_token_s,
        client=f"{span.scope} {span.scope_version}".strip(),
        requested_effort=request.effort,
        served_effort=reply.effort,
        requested_tier=request.service_tier,
        served_tier=reply.service_tier,
        provider=reply.provider,
        app=_app(span),
        trace_id=span.trace_id,
        response_id=reply.id,
    )
    origin = SpanOrigin(
        span.scope,
        span.span_id,
        uid_of(span.trace_id, span.parent_id) if span.parent_id else None,
        is_azure=span.provider.startswith(("az-", "azure")),
    )
    nothing_on_the_wire = Capture(span.uid, span.time, span.url, {}, b"")
    return Reading(
        nothing_on_the_wire,
        exchange,
        request,
        [Run(call.request_json)],
        reply,
        client,
        Credential(),
        lacks=lacks,
        span=origin,
    )


def _from_bodies(span: Span, told: Told, hasher: Hasher) -> _Call | None:
    if told.bodies is None or span.is_embedding:
        return None
    sent, received = told.bodies
    path = "/responses" if "input" in sent else "/chat/completions"
    try:
        body, chunks = orjson.dumps(sent), [(0.0, orjson.dumps(received))]
    except orjson.JSONEncodeError:  # Half a character, or a number beyond 64 bits.
        return None
    capture = Capture(span.uid, span.time, span.url + path, {}, body, status=200, chunks=chunks)
    if (reading := read_capture(capture, hasher)) is None:
        return None
    reply = reading.reply if received else Reply()
    reply.is_failure_as_success = False
    # An app that leaves a stream early has only the start of the answer.
    if not (span.has_failed or reply.error_code or reply.finish_reason):
        told.messages = []
        return None
    return _Call(reading.exchange.dialect, reading.request, reply, body)


def _from_attributes(span: Span, told: Told) -> _Call:
    request = Request(model=as_label(told.settings.get("model")))
    messages = [] if span.has_dropped_any or span.is_embedding else told.messages
    fields: Json = told.settings | {"messages": messages, "tools": told.tools, "prompt": None}
    OpenAIChat().read_request(fields, request)
    texts = [turn.text for turn in request.turns]
    if any(map(is_hidden, [request.system, *texts])) or not any(texts):
        request.system_parts, request.turns = [], []
    request.note_sampling(fields)
    request.demands = read_demands(fields, told.convention)
    request.previous_response_id = as_label(fields.get("previous_response_id"))
    request.has_stored_context = bool(request.previous_response_id) or not request.turns
    return _Call("embeddings" if span.is_embedding else told.convention, request, told.reply)


def _settle_names(request: Request, reply: Reply, *, is_ambiguous: bool) -> None:
    """A name that may never have come from the upstream is not its claim."""
    asked, served = (None if name in _NO_NAMES else name for name in (request.model, reply.model))
    # With no id beside it, nothing shows that the instrumentation read the answer at all.
    is_copy = _is_same_name(asked, served) and (is_ambiguous or not reply.id)
    request.model, reply.model = asked or served, None if is_copy or not asked else served


def _is_same_name(asked: str | None, served: str | None) -> bool:
    """Frameworks put the provider before a name, and instrumentations take it off."""
    return (asked or "").rpartition("/")[2] == (served or "").rpartition("/")[2]


def _plausible(usage: Usage, *, is_embedding: bool) -> Usage:
    """Some write zeros for counts that they do not have. No call has no input."""
    if not usage.input_tokens:
        return Usage(
            output_tokens=usage.output_tokens or None,
            reasoning_tokens=usage.reasoning_tokens or None,
        )
    # Some pass on Anthropic's count, which leaves the cache out.
    cached = (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0)
    return replace(
        usage,
        input_tokens=usage.input_tokens + cached * (cached > usage.input_tokens),
        output_tokens=None if is_embedding else usage.output_tokens,
    )


def _ending(span: Span, reply: Reply) -> tuple[Outcome, int | None]:
    status = span.count("http.response.status_code", "http.status_code")
    if not (span.has_failed or span.label("error.type")):
        return Outcome.ERROR if reply.error_code else Outcome.OK, status
    thrown = next((each.attributes for each in span.events if each.name == "exception"), {})
    kind = as_label(span.label("error.type"), thrown.get("exception.type")) or ""
    message = span.status_message or as_text(thrown.get("exception.message"))
    reply.fail({"code": kind.rpartition(".")[2], "message": message})
    if stated := _STATUS.match(kind) or _STATUS.search(message[:200]):
        status = status or int(stated[1])
    if not status and _LEFT.search(kind):
        return Outcome.ABORTED, None
    return Outcome.FAILED if not status and _UNREACHED.search(kind) else Outcome.ERROR, status


def _lacks(span: Span, call: _Call) -> frozenset[Lack]:
    request, reply, usage = call.request, call.reply, call.reply.usage
    is_whole = bool(call.request_json)
    has_answer = bool(reply.text or reply.tool_calls) and not is_hidden(reply.text)
    carried = {
        Lack.WIRE: False,
        Lack.HOST: span.address,
        Lack.SERVED_MODEL: reply.model,
        Lack.OWN_NAME: is_whole or not _is_same_name(request.model, reply.model),
        Lack.BODIES: is_whole,
        Lack.TEXT: is_whole or (request.turns and has_answer),
        Lack.TOOLS: is_whole
        or request.has_tools
        or not (reply.tool_calls or request.follows_tool_result),
        Lack.TOKENS: usage.input_tokens,
        Lack.CACHED_TOKENS: usage.cached_tokens is not None,
        Lack.REASONING_TOKENS: usage.reasoning_tokens is not None or (is_whole and reply.reasoned),
        Lack.EFFORT: is_whole or (request.effort and reply.effort),
        Lack.TIER: is_whole or (request.service_tier and reply.service_tier),
        Lack.OUTPUT_LIMIT: is_whole or (request.demands.output_limit and reply.finish_reason),
    }
    return frozenset(lack for lack, is_carried in carried.items() if not is_carried)


def _first_token_s(span: Span) -> float | None:
    times = [each.time - span.time for each in span.events if each.name in _FIRST_TOKEN_EVENTS]
    stated = [*span.values(["gen_ai.response.time_to_first_chunk"]), *times[:1]]
    longest_s = span.end_time - span.time
    return next((s for s in stated if isinstance(s, float) and 0 <= s <= longest_s), None)


def _app(span: Span) -> str | None:
    name = as_text(span.resource.get("service.name"))
    return None if name.startswith("unknown_service") else app_name(name)
