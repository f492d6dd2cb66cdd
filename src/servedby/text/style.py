"""Reduces an answer to counts of its habits. None of them depends on knowing its language."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from string import ascii_lowercase

from servedby.text.words import words_of

_MAX_CHARS = 12_000
_GAPLESS_CODE = re.compile(r"[^\n]\n *```\w")
_SENTENCE_ENDING_BACKWARDS = re.compile(r"[.!?:。！？]\w{1,3}")
_PLAIN_TEXT = f"{ascii_lowercase} ".encode()

type _Habits = dict[str, dict[str, re.Pattern[str]]]


def _compiled(by_sign: dict[str, dict[str, str]]) -> _Habits:
    """Each group is sought only in a text that has its sign. Every text has the empty one."""
    return {
        sign: {name: re.compile(each, re.MULTILINE) for name, each in patterns.items()}
        for sign, patterns in by_sign.items()
    }


# A pattern that starts with a character is found several times as quickly as one that starts with
# an anchor or a class of letters. So a line starts with its break, and other patterns look behind.
_OF_LINES = _compiled(
    {
        "#": {
            "first-level headings": r"\n# ",
            "second-level headings": r"\n## ",
            "third-level headings": r"\n### ",
            "deeper headings": r"\n####",
            "bold headings": r"\n#+ \*\*",
            "numbered headings": r"\n#+ \W*\d",
            "headings with no gap below": r"\n#.*\n[^\n]",
        },
        "*": {
            "bold lines": r"\n\*\*.*\*\*:? *$",
            "items that open in bold": r"\n *(?:[-*]|\d+\.) \*\*",
        },
        "-": {"dash bullets": r"\n- ", "rules": r"\n-{3,} *$"},
        "|": {"table rows": r"\n\|"},
        ">": {"quotations": r"\n> "},
        ":": {"lists with no gap above": r":\n(?:[-*]|1\.) "},
        "": {
            "other bullets": r"\n[*•+] ",
            "numbered items": r"\n\d+[.)] ",
            "items with a gap above": r"\n(?<=[\s\S]\n)\n(?:[-*]|\d+\.) ",
            "items indented by two": r"\n  [-*] ",
            "items indented by more": r"\n   +[-*] ",
            "items without a full stop": r"\n *(?:[-*]|\d+\.) (?=.*+(?<=[\w ])).*\w *$",
        },
    }
)
_OF_MARKUP = _compiled(
    {
        "*": {
            "bold text": r"\*\*",
            "colons inside bold text": r":\*\*",
            "colons after bold text": r"\*\*:",
        },
        "(": {"brackets with no space before": r"\((?<=\w.)"},
        "/": {"links": r"https?://"},
        "": {"sentences within a line": r"\.(?<=[^\W\d].) \w\.?"},
    }
)
_SIGNS = {
    "inline code": "`",
    "commas": ",，、",
    "full stops": ".。",
    "colons": ":：",
    "semicolons": ";；",
    "exclamation marks": "!！",
    "question marks": "?？",
    "brackets": "(（",
    "straight quotes": '"',
    "apostrophes": "'",
    "curly quotes": "“”’",
    "long dashes": "\u2013\u2014",
    "slashes": "/",
    "arrows": "→⇒",
    "emoji": "\u2600-\u27bf\U0001f300-\U0001faff",
    "digits": r"\d",
    "capitals": "A-Z",
    "replacement characters": "\ufffd",
}
_ANY_SIGN = re.compile(f"[{''.join(_SIGNS.values())}]")


def _clipped(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else text[:half] + text[-half:]


def prose_of(answer: str) -> str:
    """A line break stands for each code block, closed or not."""
    parts = _clipped(answer).split("```")
    is_unclosed = len(parts) % 2 == 0
    return "\n".join(parts[::2]) + "\n" * is_unclosed


class Answer:
    def __init__(self, text: str) -> None:
        self.text, self.prose = text, prose_of(text)
        self.words = words_of(self.prose)


def style_of(answer: Answer) -> dict[str, float]:
    """Each habit under the name that a user reads. Those with a count of zero are left out."""
    text, prose, words = _clipped(answer.text), answer.prose, answer.words
    data = text.encode(errors="replace")
    lengths = [len(line) for line in prose.split("\n") if line.strip()] or [0]
    style = {
        "length": len(answer.text),
        "length of prose": len(prose),
        "lines": len(lengths),
        "line length": len(prose) / len(lengths),
        "longest line": max(lengths),
        "length of the first line": lengths[0],
        "length of the last line": lengths[-1],
        "word length": len("".join(words)) / max(len(words), 1),
        "variety of words": len(set(words[:100])) / max(len(words[:100]), 1),
        "repetition": len(data) / len(zlib.compress(data, 1)),
        "leading space": text[:1].isspace(),
        "trailing space": text[-1:].isspace(),
    }
    if "```" in text:
        style["code blocks"] = text.count("```") / 2
        style["code blocks with no gap above"] = len(_GAPLESS_CODE.findall(text))
        style["indented code blocks"] = text.count(" ```")
    for counts, whole in ((_in_lines(prose), len(lengths)), (_in_text(prose), len(prose) + 1)):
        style |= {name: count / whole for name, count in counts.items() if count}
    return {name: float(f"{value:.3g}") for name, value in style.items() if value}


def _in_lines(prose: str) -> dict[str, int]:
    lines = prose.split("\n")
    ends = "".join([line.rstrip(" ")[-1:] for line in lines])
    return _found(_OF_LINES, f"\n{prose}") | {
        "trailing spaces": f"{prose}\n".count(" \n"),
        "lines ending in a colon": ends.count(":") + ends.count("："),
        "lines ending in a full stop": ends.count(".") + ends.count("。"),
        "blank lines": prose.count("\n\n"),
    }


def _in_text(prose: str) -> dict[str, int]:
    counts = _found(_OF_MARKUP, prose.replace("。", "."))
    if "\\" in prose or "$" in prose:
        counts["LaTeX"] = sum(map(prose.count, ("\\(", "\\[", "$$")))
    signs = prose.encode(errors="surrogatepass").translate(None, _PLAIN_TEXT)
    for sign, count in Counter(signs.decode(errors="surrogatepass")).items():
        if name := _name_of(sign):
            counts[name] = counts.get(name, 0) + count
    return counts


def _found(habits: _Habits, text: str) -> dict[str, int]:
    return {
        name: len(pattern.findall(text))
        for sign, patterns in habits.items()
        if sign in text
        for name, pattern in patterns.items()
    }


@lru_cache(maxsize=2048)
def _name_of(sign: str) -> str | None:
    if not _ANY_SIGN.match(sign):
        return None
    return next(name for name, signs in _SIGNS.items() if re.match(f"[{signs}]", sign))


def turns_of_phrase(answer: Answer) -> dict[str, Mapping[str, int]]:
    """Pieces of the answer, by kind. They are text, and must be hashed before they are kept."""
    text, prose, words = answer.text.strip(), answer.prose, answer.words
    backwards = _SENTENCE_ENDING_BACKWARDS.findall(prose[::-1])
    last_line = words_of(prose.strip().rpartition("\n")[2])
    return {
        "common words": (counts := Counter(words)),
        "word endings": _endings(counts),
        "sentence endings": Counter(" ".join(backwards)[::-1].split()),
        "opening words": dict.fromkeys(words[:1], 1),
        "closing words": dict.fromkeys(last_line[:2] + last_line[-3:], 1),
        "first character": dict.fromkeys("a" if text[:1].isalnum() else text[:1], 1),
        "last character": dict.fromkeys("a" if text[-1:].isalnum() else text[-1:], 1),
    }


def _endings(words: Mapping[str, int]) -> dict[str, int]:
    endings: dict[str, int] = {}
    for word, count in words.items():
        if len(word) > 2:
            ending = word[-2:]
            endings[ending] = endings.get(ending, 0) + count
    return endings
