"""Reduces a system prompt to its template: what is left without dates, paths, ids and the like."""

import re
from functools import lru_cache

_SURROUNDINGS = (
    "date|time|timezone|today|user|username|name|account|customer|branch|directory|folder|cwd"
    "|path|repo|project|workspace|platform|shell|os|version|host|hostname|id|session|locale|status"
)
_BLOCK_TAG = re.compile(r"<(/?)(env|environment\w*|\w{0,30}context|user_info\w*|project_layout)>")
_LABELLED_VALUES = re.compile(rf"\b({_SURROUNDINGS})(?::| is) [^\n]{{0,120}}?(?=\. |\n|$)")
_CALENDAR = frozenset(
    """
    monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun january
    february march april may june july august september october november december jan feb mar apr
    jun jul aug sep sept oct nov dec am pm
    """.split()
)
_VARIABLE = re.compile(r"[\d/\\@~]|^[a-f]{6,}$")
_MARK = "_"
_LIMIT = re.compile(
    r"\d(?:(?<!\w.)\d{0,4}[ -]?(?:word|sentence|char|line|paragraph|bullet|item)"
    r"|\d{0,4} ?个?[字句])"
)


def limits_in(prompt: str) -> list[str]:
    """A template masks numbers, since most are dates and ids. These are instructions."""
    return _LIMIT.findall(prompt)


def is_variable(word: str) -> bool:
    return word in _CALENDAR or _VARIABLE.search(word) is not None


def template_of(prompt: str) -> str:
    # Agents send the same long prompt with every request.
    return _cached_template(prompt) if len(prompt) < 200_000 else masked(prompt)


def masked(prompt: str) -> str:
    text = _LABELLED_VALUES.sub(rf"\1 {_MARK}", _without_blocks(prompt.lower()))
    words: list[str] = []
    for token in re.split(r"[\s，。；：、]+", text):
        word = token.strip(".,;:()[]\"'`")
        if is_variable(word):
            # Chinese has no spaces, so only the variable part of a token may go.
            word = re.sub(r"(?:[!-~]|(?<=\d)[年月日时分秒号])+", _MARK, word)
        word = re.sub(r"(星期|周)[一二三四五六日天]", _MARK, word)
        if word and not (word == _MARK and words[-1:] == [_MARK]):
            words.append(word)
    return " ".join(words)


def _without_blocks(text: str) -> str:
    """Drop what describes the surroundings: tagged blocks, and all from a git status on."""
    text, kept, end = text.partition("\ngitstatus:")[0], [], 0
    opened: dict[str, int] = {}
    for tag in _BLOCK_TAG.finditer(text):
        if not tag[1]:
            opened.setdefault(tag[2], tag.start())
        elif tag[2] in opened:
            kept += [text[end : opened.pop(tag[2])], _MARK]
            end = tag.end()
    return " ".join([*kept, text[end:]])


_cached_template = lru_cache(maxsize=64)(masked)
