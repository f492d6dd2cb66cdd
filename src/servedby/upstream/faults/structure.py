"""Faults in an answer's form: its stream, its tool calls, and the JSON that was asked for."""

import re
from collections.abc import Iterator

from servedby.core.words import Fault
from servedby.dialects.demands import tool_names
from servedby.dialects.fields import parse_json
from servedby.dialects.reading import Reading
from servedby.identity.names import parse_name
from servedby.text.answers import without_thinking
from servedby.text.refusals import is_refusal
from servedby.text.shapes import breaks_schema

_TOOL_FINISHES = ("tool_calls", "tool_call", "tool_use", "function_call")
_TOOL_SEARCH = re.compile(rb"tool_search|tool_reference|defer_loading")


def structure_faults(reading: Reading) -> Iterator[tuple[Fault, bool]]:
    exchange, request, reply = reading.exchange, reading.request, reading.reply
    is_whole = reply.ended and not reply.is_cut_off and not reply.refusal
    if exchange.streamed:
        yield Fault.UNFINISHED_STREAM, not reply.ended
    if (reply.finish_reason or "").lower() in _TOOL_FINISHES:
        yield Fault.MISSING_TOOL_CALL, not any(call.name for call in reply.tool_calls.values())
    if reply.tool_calls and is_whole:
        arguments = ("".join(call.arguments).strip() for call in reply.tool_calls.values())
        is_invalid = any(parse_json(text) is None for text in arguments if text not in ("", "null"))
        yield Fault.INVALID_TOOL_ARGUMENTS, is_invalid
    # Others who speak Anthropic's dialect sign nothing.
    family = parse_name(exchange.served_model or exchange.target.model).family
    if reply.thinking_signed and is_whole and family == "claude":
        yield Fault.UNSIGNED_THINKING, not all(reply.thinking_signed.values())

    if reply.tool_calls:
        if request.has_tools or request.demands.most_calls == 0:
            yield Fault.TOOL_RULES_IGNORED, _has_forbidden_call(reading)
    elif (request.demands.must_call or request.demands.wants_json) and (text := _prose(reading)):
        # In a chat completion, a call that the provider ran itself leaves no trace.
        may_have_run_one = request.has_server_tools and exchange.dialect == "openai-chat"
        if request.demands.must_call and request.has_tools and not may_have_run_one:
            yield Fault.TOOL_RULES_IGNORED, True
        elif request.demands.wants_json:
            yield Fault.JSON_IGNORED, _is_not_the_json_asked_for(text, reading)


def _prose(reading: Reading) -> str:
    """The text, if the model meant it as its whole answer."""
    reply = reading.reply
    if not reply.has_stopped_by_itself or reply.has_other_output or reading.request.is_prefilled:
        return ""
    text = reply.text.strip()
    if text.startswith("<think"):
        text = without_thinking(text)
    return "" if not text.startswith(("{", "[")) and is_refusal(text) else text


def _is_not_the_json_asked_for(text: str, reading: Reading) -> bool:
    value, demands = parse_json(text), reading.request.demands
    if value is None and text != "null":
        return not (reading.may_have_met_a_stop_sequence and text.startswith(("{", "[")))
    return demands.strict_schema is not None and breaks_schema(demands.strict_schema, value)


def _has_forbidden_call(reading: Reading) -> bool:
    request, demands = reading.request, reading.request.demands
    called = [call.name for call in reading.reply.tool_calls.values() if call.name]
    if demands.most_calls is not None and len(called) > demands.most_calls:
        return True
    if demands.chosen_tools:
        return not demands.chosen_tools.issuperset(called)
    listed = set(tool_names(request.tools))
    if listed.issuperset(called):
        return False
    # A provider's own tool has no name in the request, and a search finds tools that it lacks.
    return not ("" in listed or demands.may_hold_tools or reading.first_in_request(_TOOL_SEARCH))
