"""Removes credentials, and whatever else the user names, from JSON that is to be stored."""

import re
from collections.abc import Iterable
from typing import Any

MARK = "[redacted]"

_KEYS = re.compile(
    r"\b(?:sk|pk|rk|gsk|xai|hf|ghp|gho|ghs|ghu|github_pat|glpat|xox[a-z])[-_][\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\bya29\.[\w.-]{20,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}|(?<=://)[^\s/@:\"]{0,200}:[^\s/@\"]{1,200}(?=@)"
)
_SECRET_NAME = r"(?:api[_-]?key|secret(?:_\w{1,20})?|passw(?:or)?d|token|authorization)"
_ASSIGNED = re.compile(rf"({_SECRET_NAME}\\?[\"']? ?[:=] ?\\?[\"']?)[^\s\"'\\,;&()]{{8,}}", re.I)
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
# A change to these would break the request, and they hold no text of the user's.
_STRUCTURE = frozenset(
    """
    type role id call_id tool_call_id tool_use_id signature thoughtSignature thought_signature
    encrypted_content media_type mimeType
    """.split()
)
_FREE_FORM = ("input", "args", "arguments", "response", "metadata")
_BINARY = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/=]{512,}")


class Redactor:
    def __init__(self, secrets: Iterable[str], patterns: Iterable[re.Pattern[str]]) -> None:
        self._secrets, self._patterns = list(secrets), [_KEYS, *patterns]

    def text(self, text: str) -> str:
        text = self._without_secrets(text)
        if _BINARY.fullmatch(text):
            return text
        for pattern in self._patterns:
            text = pattern.sub(lambda found: MARK if found[0] else "", text)
        return _ASSIGNED.sub(rf"\1{MARK}", text)

    def __call__(self, node: Any, key: str = "", *, is_free: bool = False) -> Any:
        if isinstance(node, dict):
            is_free = is_free or key in _FREE_FORM
            if key == "headers" and all(isinstance(each, str) for each in node.values()):
                return dict.fromkeys(node, MARK)
            return {
                self.text(name) if is_free else name: self(value, name, is_free=is_free)
                for name, value in node.items()
            }
        if isinstance(node, list):
            return [self(each, is_free=is_free) for each in node]
        if is_free and type(node) is int:
            return node if self.text(str(node)) == str(node) else MARK
        if not isinstance(node, str):
            return node
        if key in _STRUCTURE and not is_free:
            return self._without_secrets(node)
        return MARK if _SECRET_KEY.search(key) else self.text(node)

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MARK)
        # A lone surrogate could not be stored.
        return text if text.isascii() else text.encode(errors="replace").decode()
