"""Splits text into words, in lower case.

Chinese, Japanese and Thai have no spaces, so there a character stands for a word.
"""

import re
from collections.abc import Callable


def _splitter(word: re.Pattern[str]) -> Callable[[str], list[str]]:
    """What `word` finds, several times as quickly: the pattern sees only what is not ASCII."""
    blanks = bytes(code if code > 127 or word.match(chr(code)) else 32 for code in range(256))

    def split(text: str) -> list[str]:
        data = text.lower().encode(errors="surrogatepass").translate(blanks)
        pieces = data.decode(errors="surrogatepass").split()
        if data.isascii():
            return pieces
        return [each for p in pieces for each in ((p,) if p.isascii() else word.findall(p))]

    return split


words_of = _splitter(
    re.compile(r"[\u0e01-\u0e5b\u3041-\u30fa\u4e00-\u9fff]|[^\W\d_\u0e01-\u0e5b\u3041-\u9fff]+")
)
words_and_numbers_of = _splitter(
    re.compile(r"[\u0e01-\u0e5b\u3041-\u9fff]|[^\W\u0e01-\u0e5b\u3041-\u9fff]+")
)
