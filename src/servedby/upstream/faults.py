"""The ways in which an upstream's answer can break its protocol. Checks and probes both ask."""

from servedby.core.words import Fault, Outcome
from servedby.dialects.fields import parse_json
from servedby.dialects.reading import Reading
from servedby.identity.names import parse_name
from servedby.text.scripts import has_other_scripts, stray_script

_TOOL_FINISHES = ("tool_calls", "tool_call", "tool_use", "function_call")


def faults_of(reading: Reading) -> dict[Fault, bool]:
    """Each fault that this exchange could have shown, and whether it did."""
    exchange, reply = reading.exchange, reading.reply
    if exchange.outcome is not Outcome.OK:
        return {}
    faults = {}
    is_whole = reply.ended and not reply.is_cut_off and not reply.refusal
    if exchange.streamed:
        faults[Fault.UNFINISHED_STREAM] = not reply.ended
    if (reply.finish_reason or "").lower() in _TOOL_FINISHES:
        faults[Fault.MISSING_TOOL_CALL] = not any(call.name for call in reply.tool_calls.values())
    if reply.tool_calls and is_whole:
        arguments = ("".join(call.arguments).strip() for call in reply.tool_calls.values())
        faults[Fault.INVALID_TOOL_ARGUMENTS] = any(
            parse_json(text) is None for text in arguments if text not in ("", "null")
        )
    # Others who speak Anthropic's dialect sign nothing.
    family = parse_name(exchange.served_model or exchange.target.model).family
    if reply.thinking_signed and is_whole and family == "claude":
        faults[Fault.UNSIGNED_THINKING] = not all(reply.thinking_signed.values())
    if reply.text_parts and not (reading.request.has_unseen_text or reading.request.has_media):
        faults[Fault.STRAY_SCRIPT] = has_other_scripts(reply.text) and _has_stray_script(reading)
    return faults


def _has_stray_script(reading: Reading) -> bool:
    request = reading.request
    texts = [turn.text for turn in request.turns if not turn.is_assistant]
    everything = "\n".join([request.system, repr(request.tools), *texts])
    # An agent's long prompt mentions every subject somewhere.
    instructions = "\n".join([request.system[:2000], *(text[:2000] for text in texts[-3:])])
    return stray_script(reading.reply.text, everything, instructions) is not None
