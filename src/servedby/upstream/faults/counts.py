"""Faults that an answer's token counts give away."""

from collections.abc import Iterator

from servedby.core.lacks import Lack
from servedby.core.words import Fault
from servedby.dialects.pictures import Picture
from servedby.dialects.reading import Reading
from servedby.identity import abilities
from servedby.identity.names import parse_name
from servedby.text.tokens import most_tokens, typical_tokens

_NOT_REASONING = (None, "none", "disabled", "0 tokens")
# What a template adds to an answer, and to each call in it.
_SLACK_TOKENS = 100

# Providers stop a little short of the limit, and some count reasoning in steps of 64.
_SHORT_SHARE, _SHORT_TOKENS = 0.9, 128
# Fewer may be all that was left after reasoning that the count leaves out.
_LEAST_CAP_BESIDE_REASONING = 500
_ROUND_STEPS = (50, 64)
_WINDOWS = (
    *(2**power for power in range(11, 22)),
    *(1000 * each for each in (8, 16, 32, 64, 128, 200, 256, 400, 1000, 2000)),
    *(16_385, 1_047_576),
)

# Any vision model spends this many on a picture of 224 by 224 pixels, or at its lowest detail.
_LEAST_PICTURE_TOKENS = 48
_LARGE_PICTURE_BYTES, _LARGE_PICTURE_PIXELS = 20_000, 224 * 224
# In a longer prompt, a picture's tokens are lost in the doubt about those of the text.
_MAX_CHARS_BESIDE_A_PICTURE = 4000


def count_faults(reading: Reading) -> Iterator[tuple[Fault, bool]]:
    exchange, request = reading.exchange, reading.request
    model = exchange.served_model or exchange.target.model
    if exchange.usage.output_tokens and request.demands.output_limit:
        yield Fault.OUTPUT_CAPPED, _is_capped(reading, model, request.demands.output_limit)
    if (billed := exchange.usage.output_tokens) and _shows_all_its_output(reading, model):
        slack = _SLACK_TOKENS * (1 + len(reading.reply.tool_calls))
        is_over = billed > slack and billed > slack + most_tokens(_output(reading))
        yield Fault.OUTPUT_OVERBILLED, is_over
    if request.pictures and (is_dropped := _is_picture_dropped(reading, model)) is not None:
        yield Fault.IMAGE_DROPPED, is_dropped


def unexplained_output_tokens(reading: Reading) -> int:
    """An estimate, of an answer that is overbilled."""
    output = _output(reading)
    # Outside ASCII, a token is about three bytes or fewer.
    likely = typical_tokens(output) if output.isascii() else len(output) // 3
    return (reading.exchange.usage.output_tokens or 0) - likely


def _output(reading: Reading) -> bytes:
    calls = (part for call in reading.reply.tool_calls.values() for part in call.arguments)
    return "".join([*reading.reply.text_parts, *calls]).encode(errors="replace")


def _shows_all_its_output(reading: Reading, model: str) -> bool:
    request, reply = reading.request, reading.reply
    if Lack.BODIES in reading.lacks:
        return False
    if reply.reasoned or reply.usage.reasoning_tokens or request.effort not in _NOT_REASONING:
        return False
    if reply.has_other_output or request.demands.wants_more_than_text or request.has_server_tools:
        return False
    # A call that was cut off, filtered or written as free text is not all in the reply.
    is_whole = reply.ended and not reply.refusal and not (reply.is_cut_off and request.has_tools)
    has_it_all = all(any(call.arguments) for call in reply.tool_calls.values())
    names = (model, reading.exchange.target.model)
    return (
        is_whole
        and has_it_all
        and reply.has_output
        and not any(map(abilities.may_reason_unasked, names))
    )


def _is_capped(reading: Reading, model: str, limit: int) -> bool:
    usage = reading.exchange.usage
    output = usage.output_tokens or 0
    own_limit = min(map(abilities.least_output_limit, (model, reading.exchange.target.model)))
    if output > min(_SHORT_SHARE * min(limit, own_limit), limit - _SHORT_TOKENS):
        return False
    if not reading.reply.has_met_the_output_limit:
        return False
    is_all_shown = _shows_all_its_output(reading, model)
    if output < _LEAST_CAP_BESIDE_REASONING and not is_all_shown:
        return False
    is_round = any(not output % step for step in _ROUND_STEPS)
    margin = 0.0 if is_round else 0.01
    if any(abs(usage.total_tokens - window) <= 1 + margin * window for window in _WINDOWS):
        return False
    # Elsewhere an odd count may be a window of the host's choosing, or leave reasoning out.
    return is_round or (parse_name(model).is_closed and is_all_shown)


def _is_picture_dropped(reading: Reading, model: str) -> bool | None:
    exchange, request = reading.exchange, reading.request
    # These leave pictures, or whatever they have cached, out of the count.
    if exchange.dialect in ("ollama", "cohere") or exchange.system_fingerprint == "fp_ollama":
        return None
    is_tiled = abilities.bills_pictures_by_the_tile(model)
    pictures = sum(is_tiled or _is_large(each) for each in request.pictures)
    texts = [*request.system_parts, *(turn.text for turn in request.turns)]
    if not pictures or sum(map(len, texts)) > _MAX_CHARS_BESIDE_A_PICTURE:
        return None
    billed, least = exchange.usage.input_tokens, sum(map(_least_tokens, texts))
    if not billed or billed < least:  # Then the count is not even the text's.
        return None
    return billed < least + pictures * _LEAST_PICTURE_TOKENS


def _is_large(picture: Picture) -> bool:
    if picture.pixels is None:
        return picture.size_bytes >= _LARGE_PICTURE_BYTES
    return picture.pixels >= _LARGE_PICTURE_PIXELS


def _least_tokens(text: str) -> int:
    """A word is a token or more, and so are three characters of a script without spaces."""
    wide = len(text) - len(text.encode("ascii", "ignore"))
    return max(len(text.split()), wide // 3)
