"""Finds a stretch of text that repeats itself exactly. It looks in a fixed number of places."""

import re

# A shorter sample would also recur inside the repeated unit, as in a list of like items.
_SAMPLE_CHARS = 200
_MAX_UNIT_CHARS = 2000
# Running into the limit is itself a sign. An answer that came to an end needs more.
_CUT_OFF_CHARS, _CUT_OFF_REPEATS = 500, 6
_FINISHED_CHARS, _FINISHED_REPEATS = 2000, 20
_MAX_PLACES = 16
_ROW = re.compile(r"[|\t]|\d:\d\d|\b(?:INFO|WARN|WARNING|ERROR|DEBUG)\b")
_ASKS_FOR_IT = re.compile(
    r"(?<!not )(?<!n't )(?<!never )(?<!avoid )\brepe(?:at|tition)|over and over|\bforever\b"
    r"|(?:\d|hundred|thousand) (?:times|copies)"
    r"|(?<!不要)重[复複]|[\d百千万]\s?[遍次回]|繰り返|반복|\d번"
    r"|répét|repit|repet[ia]|wiederhol|повтор",
    re.IGNORECASE,
)


def looping_unit(text: str, *, is_cut_off: bool) -> str | None:
    """What is repeated, starting anywhere within it."""
    if is_cut_off and (unit := _unit_before(text, len(text), _CUT_OFF_CHARS, _CUT_OFF_REPEATS)):
        return unit
    step = max(_FINISHED_CHARS // 4, len(text) // _MAX_PLACES)
    for end in range(len(text), _FINISHED_CHARS - 1, -step):
        unit = _unit_before(text, end, _FINISHED_CHARS, _FINISHED_REPEATS)
        if unit and not _is_data(unit) and not _is_in_a_code_block(text, end):
            return unit
    return None


def is_asked_for(unit: str, prompt: str, instructions: str) -> bool:
    """The instructions speak of repeating, or the prompt repeats the same thing."""
    is_copied = bool(unit.strip()) and unit * max(3, 40 // len(unit)) in prompt
    return is_copied or _ASKS_FOR_IT.search(instructions) is not None


def _unit_before(text: str, end: int, least_chars: int, least_repeats: int) -> str | None:
    if end < least_chars:
        return None
    sample_at = end - _SAMPLE_CHARS
    earlier = text.rfind(text[sample_at:end], max(sample_at - _MAX_UNIT_CHARS, 0), end - 1)
    period = sample_at - earlier
    start = end - max(least_chars, least_repeats * period)
    if earlier < 0 or start < 0 or text[start : end - period] != text[start + period : end]:
        return None
    return text[end - period : end]


def _is_in_a_code_block(text: str, place: int) -> bool:
    """One that is closed. A loop never gets that far."""
    return bool(text.count("```", 0, place) % 2) and text.find("```", place) >= 0


def _is_data(unit: str) -> bool:
    """Rows of a table, lines of a log and lists of numbers can be all alike."""
    is_numbers = len(unit) > 1 and any(map(str.isdigit, unit)) and not any(map(str.isalpha, unit))
    return is_numbers or ("\n" in unit and _ROW.search(unit) is not None)
