"""Reduces an answer to counts of its habits. None of them depends on knowing its language."""

import re
import zlib
from collections import Counter
from functools import lru_cache
from string import ascii_lowercase

_MAX_CHARS = 12_000
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_GAPLESS_CODE = re.compile(r"[^\n]\n *```\w")
_SENTENCE_ENDING_BACKWARDS = re.compile(r"[.!?:。！？]\w{1,3}")
# Chinese, Japanese and Thai have no spaces, so there a character stands for a word.
_WORD = re.compile(r"[\u0e01-\u0e5b\u3041-\u30fa\u4e00-\u9fff]|[^\W\d_\u0e01-\u0e5b\u3041-\u9fff]+")

_ASCII_LETTERS = "".join(c if c.isalpha() else " " for c in map(chr, range(128)))

# A pattern that starts with a character is found several times as quickly as one that starts with
# an anchor or a class of letters. So `^` is compiled as a line break, and others look behind.
# `(?=.*+(?<=x))` asks first whether the line ends in x, which spares most lines the rest.
_LINES = {
    name: (pattern[0] == "^", re.compile(re.sub(r"^\^", "\n", pattern), re.MULTILINE))
    for name, pattern in {
        "first-level headings": r"^# ",
        "second-level headings": r"^## ",
        "third-level headings": r"^### ",
        "deeper headings": r"^####",
        "bold headings": r"^#+ \*\*",
        "numbered headings": r"^#+ \W*\d",
        "headings with no gap below": r"^#.*\n[^\n]",
        "bold lines": r"^\*\*.*\*\*:? *$",
        "dash bullets": r"^- ",
        "other bullets": r"^[*•+] ",
        "numbered items": r"^\d+[.)] ",
        "items that open in bold": r"^ *(?:[-*]|\d+\.) \*\*",
        "items with a gap above": r"\n\n(?:[-*]|\d+\.) ",
        "lists with no gap above": r":\n(?:[-*]|1\.) ",
        "items indented by two": r"^  [-*] ",
        "items indented by more": r"^   +[-*] ",
        "items without a full stop": r"^ *(?:[-*]|\d+\.) (?=.*+(?<=[\w ])).*\w *$",
        "rules": r"^-{3,} *$",
        "table rows": r"^\|",
        "quotations": r"^> ",
        "trailing spaces": r"^.*+(?<= )",
        "lines ending in a colon": r"^(?=.*+(?<=[:： ])).*[:：] *$",
        "lines ending in a full stop": r"^(?=.*+(?<=[.。 ])).*[.。] *$",
        "blank lines": r"\n\n",
    }.items()
}
_MARKS: dict[str, tuple[str, ...] | re.Pattern[str]] = {
    "bold text": ("**",),
    "colons inside bold text": (":**",),
    "colons after bold text": ("**:",),
    "inline code": ("`",),
    "commas": (",", "，", "、"),
    "full stops": (".", "。"),
    "sentences within a line": re.compile(r"[.。](?<=[^\W\d].) \w[.。]?"),
    "colons": (":", "："),
    "semicolons": (";", "；"),
    "exclamation marks": ("!", "！"),
    "question marks": ("?", "？"),
    "brackets": ("(", "（"),
    "brackets with no space before": re.compile(r"\((?<=\w.)"),
    "straight quotes": ('"',),
    "apostrophes": ("'",),
    "curly quotes": ("“", "”", "’"),
    "long dashes": ("\u2013", "\u2014"),
    "slashes": ("/",),
    "arrows": ("→", "⇒"),
    "emoji": re.compile("[\u2600-\u27bf\U0001f300-\U0001faff]"),
    "LaTeX": ("\\(", "\\[", "$$"),
    "links": ("http://", "https://"),
    "digits": re.compile(r"\d"),
    "capitals": re.compile(r"[A-Z]"),
    "replacement characters": ("\ufffd",),
}
# These are single characters, and so can be sought in the little that is left without plain text.
_AMONG_SIGNS = frozenset({"emoji", "digits", "capitals"})
_PLAIN_TEXT = f"{ascii_lowercase} ".encode()


def words_of(text: str) -> list[str]:
    text = text.lower()
    return text.translate(_ASCII_LETTERS).split() if text.isascii() else _WORD.findall(text)


def _clipped(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else text[:half] + text[-half:]


def prose_of(answer: str) -> str:
    return _CODE_BLOCK.sub("\n", _clipped(answer))


@lru_cache(maxsize=1)
def _prose_and_words(answer: str) -> tuple[str, list[str]]:
    return (prose := prose_of(answer)), words_of(prose)


def style_of(answer: str) -> dict[str, float]:
    """Each habit under the name that a user reads. Those with a count of zero are left out."""
    text, (prose, words) = _clipped(answer), _prose_and_words(answer)
    data = text.encode(errors="replace")
    signs = prose.encode(errors="replace").translate(None, _PLAIN_TEXT).decode()
    lines = [line for line in prose.split("\n") if line.strip()] or [""]
    style = {
        "length": len(answer),
        "length of prose": len(prose),
        "lines": len(lines),
        "line length": len(prose) / len(lines),
        "longest line": max(map(len, lines)),
        "length of the first line": len(lines[0]),
        "length of the last line": len(lines[-1]),
        "word length": len("".join(words)) / max(len(words), 1),
        "variety of words": len(set(words[:100])) / max(len(words[:100]), 1),
        "repetition": len(data) / len(zlib.compress(data, 1)),
        "code blocks": text.count("```") / 2,
        "code blocks with no gap above": "```" in text and len(_GAPLESS_CODE.findall(text)),
        "indented code blocks": text.count(" ```"),
        "leading space": text[:1].isspace(),
        "trailing space": text[-1:].isspace(),
    }
    after_a_break = "\n" + prose
    for name, (starts_a_line, pattern) in _LINES.items():
        if found := pattern.findall(after_a_break if starts_a_line else prose):
            style[name] = len(found) / len(lines)
    for name, mark in _MARKS.items():
        if isinstance(mark, tuple):
            count = sum(map(prose.count, mark))
        else:
            count = len(mark.findall(signs if name in _AMONG_SIGNS else prose))
        if count:
            style[name] = count / (len(prose) + 1)
    return {name: float(f"{value:.3g}") for name, value in style.items() if value}


def turns_of_phrase(answer: str) -> dict[str, Counter[str]]:
    """Pieces of the answer, by kind. They are text, and must be hashed before they are kept."""
    text, (prose, words) = answer.strip(), _prose_and_words(answer)
    endings = _SENTENCE_ENDING_BACKWARDS.findall(prose[::-1])
    last_line = words_of(prose.strip().rpartition("\n")[2])
    return {
        "common words": Counter(words),
        "word endings": Counter([word[-2:] for word in words if len(word) > 2]),
        "sentence endings": Counter(ending[::-1] for ending in reversed(endings)),
        "opening words": Counter(words[:1]),
        "closing words": Counter(set(last_line[:2] + last_line[-3:])),
        "first character": Counter("a" if text[:1].isalnum() else text[:1]),
        "last character": Counter("a" if text[-1:].isalnum() else text[-1:]),
    }
