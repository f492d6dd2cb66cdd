"""Finds letters of a script that has no business in an answer, a sign of corrupted sampling."""

import re

# Latin and Greek are left out: they turn up in any language, in code and in mathematics.
_SCRIPTS = {
    name: re.compile(f"[{ranges}]+")
    for name, ranges in {
        "Cyrillic": "\u0400-\u04ff",
        "Armenian": "\u0531-\u0587",
        "Hebrew": "\u05d0-\u05ea",
        "Arabic": "\u0621-\u064a",
        "Devanagari": "\u0900-\u097f",
        "Bengali": "\u0980-\u09ff",
        "Gujarati": "\u0a80-\u0aff",
        "Tamil": "\u0b80-\u0bff",
        "Telugu": "\u0c00-\u0c7f",
        "Kannada": "\u0c80-\u0cff",
        "Malayalam": "\u0d00-\u0d7f",
        "Thai": "\u0e01-\u0e5b",
        "Georgian": "\u10a0-\u10ff",
        "Chinese or Japanese": "\u3041-\u30fa\u4e00-\u9fff",
        "Korean": "\uac00-\ud7a3",
    }.items()
}
_ANY_SCRIPT = re.compile(f"[{''.join(each.pattern[1:-2] for each in _SCRIPTS.values())}]")
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]{1,200}`|\([^()\n]{1,200}\)|\"[^\"\n]{1,200}\"|“[^”\n]{1,200}”"
    r"|'[^'\n]{1,60}'|\*\*[^*\n]{1,200}\*\*|\[[^\]\n]{1,200}\]|https?://\S+",
    re.DOTALL,
)
_ABOUT_LANGUAGE = re.compile(
    r"translat|tradu[cizt]|übersetz|перев|翻[译譯訳]|번역|etymolog|unicode|alphabet|multilingual"
    r"|i18n|locali[sz]|chinese|mandarin|cantonese|japanese|kanji|korean|thai\b|russian|ukrainian"
    r"|cyrillic|arabic|persian|farsi|urdu|hebrew|hindi|sanskrit|bengali|tamil|armenian|georgian",
    re.IGNORECASE,
)
_MAX_STRAY_SHARE = 0.25
_MIN_LETTERS = 4


def has_other_scripts(text: str) -> bool:
    """A quick test, to spare gathering the prompt for most answers."""
    return not text.isascii() and _ANY_SCRIPT.search(text) is not None


def main_script(text: str) -> str:
    """A few words decide it: what else a prompt holds is often code, in Latin letters."""
    if not has_other_scripts(text):
        return "Latin"
    counts = {name: sum(map(len, pattern.findall(text))) for name, pattern in _SCRIPTS.items()}
    name = max(counts, key=counts.__getitem__)
    return name if counts[name] >= _MIN_LETTERS else "Latin"


def stray_script(answer: str, prompt: str, instructions: str) -> str | None:
    """A script that the prompt lacks, sprinkled unquoted into an answer in another script."""
    prose = _QUOTED.sub(" ", answer)
    letters = sum(map(str.isalpha, prose))
    for name, pattern in _SCRIPTS.items():
        found = sum(map(len, pattern.findall(prose)))
        if 0 < found < _MAX_STRAY_SHARE * letters and not pattern.search(prompt):
            is_expected = _ABOUT_LANGUAGE.search(instructions) or _ABOUT_LANGUAGE.search(answer)
            return None if is_expected else name
    return None
