"""Reduces a probe's answer to what is compared."""

import re
import unicodedata

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_MAX_WORD_CHARS = 24


def without_thinking(text: str) -> str:
    """Drop inline reasoning, finished or not."""
    return _THINKING.sub("", text).strip()


def unfenced(text: str) -> str:
    """The first code block's content, or else the text."""
    block = re.search(r"```[^\n`]*\n(.*?)(?:```|\Z)", text, re.DOTALL)
    return (block[1] if block else text).strip()


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def first_word(text: str) -> str:
    """The first word or number, without case or markup. An emoji stands for itself."""
    word = re.search(r"[^\W_]+", folded(text))
    return (word[0] if word else text.strip())[:_MAX_WORD_CHARS]


def contains(text: str, phrase: str) -> bool:
    """Ignoring case. A number must be whole: 7 is not in 17, -7 or 7.5."""
    phrase = folded(phrase)
    before = r"(?<!\d)(?<!\d\.)(?<!(?<!\S)-)" if phrase[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if phrase[-1:].isdigit() else ""
    return re.search(before + re.escape(phrase) + after, folded(text)) is not None
