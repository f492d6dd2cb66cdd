"""Faults in what an answer says. The prompt is read only to excuse an answer that looks broken."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from servedby.core.words import Fault
from servedby.dialects.demands import tool_names
from servedby.dialects.fields import as_list, as_object, parse_json
from servedby.dialects.reading import Reading
from servedby.dialects.request import Request
from servedby.text import leaks, loops
from servedby.text.answers import without_thinking
from servedby.text.prompts import ends_of
from servedby.text.scripts import has_other_scripts, stray_script

# Ending a turn is itself billed a few tokens.
_TOKENS_OF_SILENCE = 8
_ASKS_FOR_SILENCE = re.compile(
    r"(?:return|reply|respond|answer|output|say|write)\w{0,3} (?:with )?(?:an? |the )?"
    r"(?:(?:nothing|no text)(?! (?:else|but|more|other|outside|before|after))"
    r"|\"\"(?!\")|''(?!')|(?:empty|blank) (?:string|re|answer|message|output|text))"
    r"|(?:do not|don['’]t) (?:reply|respond|answer|(?:return|output|say|write) anything)"
    r"(?: at all)?(?:[.,;\n]|\Z| if\b)"
    r"|leave (?:it|(?:the|your) (?:answer|reply|response|output)) (?:blank|empty)"
    r"|(?:stay|remain) silent|(?:返回|输出|回复)空(?!格|行)|留空(?!格|行)"
    r"|(?:不要?|无需)(?:返回|输出|回复)任何(?:内容|东西)",
    re.IGNORECASE,
)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


class _Prompt(NamedTuple):
    everything: str
    """Without the model's earlier turns: a fault in those excuses nothing."""
    instructions: str
    """An agent's long prompt mentions every subject somewhere, so this is only its latest part."""


def content_faults(reading: Reading) -> Iterator[tuple[Fault, bool]]:
    request, reply, text = reading.request, reading.reply, reading.reply.text
    if (is_empty := is_empty_answer(reading)) is not None:
        yield Fault.EMPTY_ANSWER, is_empty and not may_end_in_silence(reading)
    if text and not (request.has_unseen_text or request.has_media):
        is_stray = has_other_scripts(text) and stray_script(text, *_prompt(request)) is not None
        yield Fault.STRAY_SCRIPT, is_stray
    if not (text or reply.tool_calls):
        return
    arguments = ["".join(call.arguments) for call in reply.tool_calls.values()]
    if not request.demands.is_raw_prompt:
        yield Fault.LEAKED_MARKUP, _has_leaked_markup(text, reading)
        yield Fault.REPETITION_LOOP, _loops(text, arguments, reading)
    if not request.has_server_tools or not reply.has_other_output:  # Web pages hold anything.
        yield Fault.BROKEN_CHARACTERS, _has_broken_characters("".join([text, *arguments]), reading)


def is_empty_answer(reading: Reading) -> bool | None:
    """None where an answer may well be empty."""
    request, reply = reading.request, reading.reply
    if not request.turns or request.is_prefilled or request.demands.is_raw_prompt:
        return None
    text = reply.text.lstrip()
    if reply.tool_calls or (without_thinking(text) if text.startswith("<think") else text):
        return False
    if reply.has_other_output or not reply.has_stopped_by_itself:
        return None
    if reading.may_have_met_a_stop_sequence or _is_given_nothing(request):
        return None
    return None if _ASKS_FOR_SILENCE.search(_prompt(request).instructions) else True


def _is_given_nothing(request: Request) -> bool:
    """As when an app passes on a blank page to translate, or has Ollama load a model."""
    is_blank = not request.turns[-1].text.strip()
    return is_blank and not (request.has_media or request.follows_tool_result)


def may_end_in_silence(reading: Reading) -> bool:
    """Some models have nothing to add to a tool's result. Then no text is billed either."""
    usage, reply = reading.exchange.usage, reading.reply
    is_split_unknown = usage.reasoning_tokens is None and (reply.reasoned or reply.text_parts)
    visible = 0 if is_split_unknown else (usage.output_tokens or 0) - (usage.reasoning_tokens or 0)
    return reading.request.follows_tool_result and visible <= _TOKENS_OF_SILENCE


def _prompt(request: Request) -> _Prompt:
    texts = [turn.text for turn in request.turns if not turn.is_assistant]
    latest = map(ends_of, (request.system, *texts[-3:]))
    return _Prompt("\n".join([request.system, request.tools_text, *texts]), "\n".join(latest))


def _has_leaked_markup(text: str, reading: Reading) -> bool:
    request = reading.request
    if leaks.has_markup(text, of_calls=request.has_tools):
        # An agent's prompt may show how a call is written, and that excuses no special token.
        of_calls = not leaks.has_markup(text, of_calls=False)
        return not leaks.is_about_markup(*_prompt(request), of_calls=of_calls)
    may_be_a_call = request.has_tools and not request.demands.wants_json
    return may_be_a_call and not reading.reply.tool_calls and _is_a_call_in_json(text, request)


def _is_a_call_in_json(text: str, request: Request) -> bool:
    if request.demands.most_calls == 0 or not text.lstrip().startswith(("{", "[")):
        return False
    parsed = parse_json(text)
    call = as_object(next(iter(as_list(parsed)), parsed))
    has_arguments = any(key in call for key in _ARGUMENT_KEYS)
    return has_arguments and call.get("name") in list(filter(None, tool_names(request.tools)))


def _loops(text: str, arguments: list[str], reading: Reading) -> bool:
    is_cut_off = reading.reply.is_cut_off
    unit = loops.looping_unit(text, is_cut_off=is_cut_off and not arguments)
    if not unit and is_cut_off and arguments:  # A whole call may write a file of like lines.
        unit = loops.looping_unit(arguments[-1], is_cut_off=True)
    return unit is not None and not loops.is_asked_for(unit, *_prompt(reading.request))


def _has_broken_characters(text: str, reading: Reading) -> bool:
    if reading.reply.is_cut_off:  # The limit can fall between the tokens of one character.
        text = text.rstrip("\ufffd")
    is_broken = leaks.has_broken_characters(text) or (
        bool(reading.reply.tool_calls) and "\\ufffd\\ufffd" in text
    )
    return is_broken and not leaks.is_about_characters(*_prompt(reading.request))
