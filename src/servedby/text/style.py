"""Reduces an answer to counts of its habits. None of them depends on knowing its language."""

import re
import zlib
from collections import Counter

_MAX_CHARS = 12_000
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# Chinese, Japanese and Thai have no spaces, so there a character stands for a word.
_WORD = re.compile(r"[\u0e01-\u0e5b\u3041-\u30fa\u4e00-\u9fff]|[^\W\d_\u0e01-\u0e5b\u3041-\u9fff]+")

_LINES = {
    name: re.compile(pattern, re.MULTILINE)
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
        "items without a full stop": r"^ *(?:[-*]|\d+\.) .*\w *$",
        "rules": r"^-{3,} *$",
        "table rows": r"^\|",
        "quotations": r"^> ",
        "trailing spaces": r" $",
        "lines ending in a colon": r"[:：] *$",
        "lines ending in a full stop": r"[.。] *$",
        "blank lines": r"\n\n",
    }.items()
}
_MARKS = {
    name: re.compile(pattern)
    for name, pattern in {
        "bold text": r"\*\*",
        "colons inside bold text": r":\*\*",
        "colons after bold text": r"\*\*:",
        "inline code": r"`",
        "commas": r"[,，、]",
        "full stops": r"[.。]",
        "sentences within a line": r"[^\W\d][.。] \w",
        "colons": r"[:：]",
        "semicolons": r"[;；]",
        "exclamation marks": r"[!！]",
        "question marks": r"[?？]",
        "brackets": r"[(（]",
        "brackets with no space before": r"\w\(",
        "straight quotes": r'"',
        "apostrophes": r"'",
        "curly quotes": r"[“”’]",
        "long dashes": "[\u2013\u2014]",
        "slashes": r"/",
        "arrows": r"[→⇒]",
        "emoji": "[\u2600-\u27bf\U0001f300-\U0001faff]",
        "LaTeX": r"\\[(\[]|\$\$",
        "links": r"https?://",
        "digits": r"\d",
        "capitals": r"[A-Z]",
        "replacement characters": "\ufffd",
    }.items()
}


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _clipped(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else text[:half] + text[-half:]


def prose_of(answer: str) -> str:
    return _CODE_BLOCK.sub("\n", _clipped(answer))


def style_of(answer: str) -> dict[str, float]:
    """Each habit under the name that a user reads. Those with a count of zero are left out."""
    text, prose = _clipped(answer), prose_of(answer)
    words, data = words_of(prose), text.encode(errors="replace")
    lines = [line for line in prose.split("\n") if line.strip()] or [""]
    style = {
        "length": len(answer),
        "length of prose": len(prose),
        "lines": len(lines),
        "line length": len(prose) / len(lines),
        "longest line": max(map(len, lines)),
        "length of the first line": len(lines[0]),
        "length of the last line": len(lines[-1]),
        "word length": sum(map(len, words)) / max(len(words), 1),
        "variety of words": len(set(words[:100])) / max(len(words[:100]), 1),
        "repetition": len(data) / len(zlib.compress(data, 1)),
        "code blocks": text.count("```") / 2,
        "code blocks with no gap above": len(re.findall(r"[^\n]\n *```\w", text)),
        "indented code blocks": text.count(" ```"),
        "leading space": text[:1].isspace(),
        "trailing space": text[-1:].isspace(),
    }
    style |= {name: len(each.findall(prose)) / len(lines) for name, each in _LINES.items()}
    style |= {name: len(each.findall(prose)) / (len(prose) + 1) for name, each in _MARKS.items()}
    return {name: float(f"{value:.3g}") for name, value in style.items() if value}


def turns_of_phrase(answer: str) -> dict[str, Counter[str]]:
    """Pieces of the answer, by kind. They are text, and must be hashed before they are kept."""
    prose, text = prose_of(answer), answer.strip()
    words = words_of(prose)
    last_line = words_of(prose.strip().rpartition("\n")[2])
    return {
        "common words": Counter(words),
        "word endings": Counter(word[-2:] for word in words if len(word) > 2),
        "sentence endings": Counter(re.findall(r"\w{1,3}[.!?:。！？]", prose)),
        "opening words": Counter(words[:1]),
        "closing words": Counter(set(last_line[:2] + last_line[-3:])),
        "first character": Counter("a" if text[:1].isalnum() else text[:1]),
        "last character": Counter("a" if text[-1:].isalnum() else text[-1:]),
    }
