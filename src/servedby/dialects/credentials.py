"""Finds a request's credential, and says whose it is without keeping it."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from servedby.core.capture import Headers
from servedby.core.hashing import Hasher

NO_ACCOUNT = "none"
KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")

# Access tokens of Anthropic, Google and GitHub logins, and JWTs (ChatGPT, Entra ID).
_LOGIN_TOKEN = re.compile(r"sk-ant-o[ar]t|ya29\.|gh[ou]_|hf_oauth_|tid=|eyJ[\w-]*\.[\w-]+\.")


@dataclass(frozen=True, slots=True)
class Credential:
    secret: str = field(repr=False)
    borrowable: bool
    """A plain API key in a header, or none at all. Login tokens and signatures never are."""

    def account(self, hasher: Hasher) -> str:
        return hasher(self.secret) if self.secret else NO_ACCOUNT

    def removed_from(self, text: str) -> str:
        """An upstream may echo the key in any field, and a client may put it in the wrong one."""
        # Shorter ones are placeholders for local servers, and would match ordinary words.
        return text.replace(self.secret, "[key]") if len(self.secret) >= 10 else text


def find_credential(url: str, headers: Headers) -> Credential:
    secrets = [_secret(name, headers[name]) for name in KEY_HEADERS if headers.get(name)]
    if secrets:
        is_login = "chatgpt-account-id" in headers or "oauth" in headers.get("anthropic-beta", "")
        return Credential(secrets[0], not is_login and all(map(_is_api_key, secrets)))
    if keys := parse_qs(urlsplit(url).query).get("key"):
        return Credential(keys[0], borrowable=False)
    return Credential("", borrowable="cookie" not in headers)


def _secret(header: str, value: str) -> str:
    if header == "authorization":
        return re.sub(r"(?i)^bearer\b", "", value.strip()).strip()
    return value.strip()


def _is_api_key(secret: str) -> bool:
    # Any scheme but Bearer (Basic, AWS4-HMAC-SHA256) leaves a space in the secret.
    return " " not in secret and not _LOGIN_TOKEN.match(secret)
