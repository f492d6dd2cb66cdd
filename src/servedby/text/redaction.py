"""Removes credentials, and whatever else the user names, from JSON that is to be stored."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

MARK = "[redacted]"

_KEYS = re.compile(
    r"\b(?:sk|pk|rk|gsk|xai|hf|ghp|gho|ghs|ghu|github_pat|glpat|xox[a-z])[-_][\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\bya29\.[\w.-]{20,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}|(?<=: Basic )[\w+/=]{8,}"
    r"|(?<=://)[^\s/@:\"]{0,200}:[^\s/@\"]{1,200}(?=@)"
)
_PASSWORD = r"passw(?:or)?d|passphrase"
_SECRET_NAME = (
    rf"(?:{_PASSWORD}|(?:api|access|account|private|openai)[_-]?key|secret(?:_\w{{1,20}})?|token"
    r"|authorization|(?-i:[A-Z]_KEY))"
)
_QUOTED = r"(?<=\")[^\"\n]{1,500}(?=\")|(?<=')[^'\n]{1,500}(?=')"
# An unquoted value must look like a secret, and not like the code that computes one.
_BARE = r"(?=[^\s\"']{0,200}\d)[^\s\"'()\[\]{},;]{8,}(?![^\s\"',;}\]])"
_ASSIGNED = re.compile(
    rf"((?:{_PASSWORD})=)[^\s\"'(),;]+(?![^\s\"',;)])"
    rf"|({_SECRET_NAME}[\"']? {{0,40}}[:=] {{0,40}}[\"']?)(?:{_QUOTED}|{_BARE})",
    re.IGNORECASE,
)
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
        return _ASSIGNED.sub(rf"\1\2{MARK}", text)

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
            is_harmless = self.text(str(node)) == str(node) and not _SECRET_KEY.search(key)
            return node if is_harmless else MARK
        if not isinstance(node, str):
            return node
        if key == "arguments":
            with suppress(ValueError):  # As JSON, so that it stays valid.
                return json.dumps(self(json.loads(node), is_free=True), ensure_ascii=False)
        if key in _STRUCTURE and not is_free:
            return self._without_secrets(node)
        return MARK if _SECRET_KEY.search(key) else self.text(node)

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MARK)
        # A lone surrogate could not be stored.
        return text if text.isascii() else text.encode(errors="replace").decode()
