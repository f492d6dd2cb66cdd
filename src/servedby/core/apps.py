"""An app is one of the user's programs. Its name comes from outside, and goes into many places."""

import re
import unicodedata

HEADER = "x-servedby-app"
MAX_APPS = 100
"""Names that one store tells apart."""
OTHER_APPS = "other"
"""The name of all that come after those."""
MAX_NAME_CHARS = 64
_MAX_READ_CHARS = 1024
_PUNCTUATION = frozenset(" ._-/:+()")

_KEY_PREFIX = re.compile(
    r"\b(sk[-_]|gsk_|xai-|hf_|nvapi-|pplx-|gh[opsu]_|AIza|AKIA|ASIA|eyJ|(?i:bearer|basic) )"
    r"(?=[\w.=+/-]*[A-Z\d])[\w.=+/-]{12}"
)
_LONG_RUN = re.compile(r"[A-Za-z\d]{20,}|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}")
_MIN_DIGIT_GROUPS = 3
_MAX_CAPITAL_SHARE = 0.3


def app_name(text: object) -> str | None:
    """One short line that is plain in a label, a table or a chat. None if it may be a secret."""
    if not isinstance(text, str) or _may_be_a_secret(text := text[:_MAX_READ_CHARS]):
        return None
    kept = "".join(
        char if char in _PUNCTUATION or unicodedata.category(char)[0] in "LNM" else "_"
        for char in " ".join(unicodedata.normalize("NFC", text).split())
    )
    # A spreadsheet would take a leading sign for a formula, and a command for a flag.
    return kept.lstrip("_-+ ")[:MAX_NAME_CHARS].rstrip("_ ") or None


def _may_be_a_secret(text: str) -> bool:
    return bool(_KEY_PREFIX.search(text)) or any(map(_is_random, _LONG_RUN.findall(text)))


def _is_random(run: str) -> bool:
    """`CustomerSupportAssistant2` is not."""
    capital_share = sum(map(str.isupper, run)) / len(run)
    has_scattered_digits = len(re.findall(r"\d+", run)) >= _MIN_DIGIT_GROUPS
    return has_scattered_digits or run.isdigit() or _MAX_CAPITAL_SHARE < capital_share < 1
