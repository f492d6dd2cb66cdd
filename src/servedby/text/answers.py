"""Reduces a probe's answer to what is compared."""

import re
import unicodedata

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?!,?\d)")
_MAX_WORD_CHARS = 24


def without_thinking(text: str) -> str:
    """Drop inline reasoning, finished or not."""
    return (_THINKING.sub("", text) if "<" in text else text).strip()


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


def _plain(text: str) -> str:
    return _THOUSANDS.sub(lambda n: n[0].replace(",", ""), folded(text).replace("’", "'"))


def contains(text: str, phrase: str, *, whole_words: bool = False) -> bool:
    """Ignoring case. A number must be whole: 7 is not in 17, -7, 7.5 or 7,000."""
    text, phrase = _plain(text), _plain(phrase)
    before = r"(?<!\d)(?<!\d\.)(?<!(?<!\S)-)" if phrase[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if phrase[-1:].isdigit() else ""
    if whole_words:
        before += "(?<![a-z])" * bool(re.match("[a-z]", phrase))
        after += "(?![a-z])" * bool(re.match("[a-z]", phrase[-1:]))
    return re.search(before + re.escape(phrase) + after, text) is not None
