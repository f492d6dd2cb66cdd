"""Finds a request's credential, and says whose it is without keeping it."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from servedby.core.capture import Capture
from servedby.core.hashing import Hasher
from servedby.dialects.fields import as_label, as_object, dig, parse_json

NO_ACCOUNT = "none"
KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")

# Access tokens of Anthropic, Google, GitHub and Hugging Face logins, and JWTs (ChatGPT, Entra ID).
_LOGIN_TOKEN = re.compile(r"sk-ant-o[ar]t|ya29\.|gh[ou]_|hf_oauth_|tid=|eyJ[\w-]*\.([\w-]+)\.")
# Shorter ones are placeholders for local servers, and would match ordinary words.
_MIN_SECRET_CHARS = 10
_SUBPROTOCOL_KEY = re.compile(r"openai-insecure-api-key\.([^,\s]+)")
_AWS_KEY_ID = re.compile(r"AWS4-\S+ +Credential=(\w+)")


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    secret: str = ""
    owner: str = ""
    """What stays the same when a token is refreshed."""
    borrowable: bool = False
    """A plain API key, or none at all. Login tokens and signatures never are."""

    @property
    def is_login(self) -> bool:
        """Then the request's body may state the account."""
        return self.owner.startswith("login ")

    def account(self, hasher: Hasher) -> str:
        return hasher(self.owner) if self.owner else NO_ACCOUNT

    def removed_from(self, text: str) -> str:
        """An upstream may echo the key in any field, and a client may put it in the wrong one."""
        return text.replace(self.secret, "[key]") if len(self.secret) >= _MIN_SECRET_CHARS else text


def find_credential(capture: Capture, stated_account: str | None = None) -> Credential:
    """`stated_account` is the client's own word, which counts only beside a login token."""
    headers = capture.request_headers
    secrets = [_secret(name, headers[name]) for name in KEY_HEADERS if headers.get(name)]
    from_browser = [] if secrets else _browser_keys(capture)
    secrets += from_browser
    if account_id := headers.get("chatgpt-account-id"):
        return Credential(secrets[0] if secrets else "", f"chatgpt {account_id}")
    if not secrets:
        key = parse_qs(urlsplit(capture.url).query).get("key", [""])[0]
        return Credential(key, key, borrowable=bool(key) or "cookie" not in headers)
    if signed := _AWS_KEY_ID.match(secrets[-1]):
        # Temporary credentials, whose ids start with ASIA, are replaced every hour or so.
        return Credential(secrets[-1], "aws" if signed[1].startswith("ASIA") else signed[1])
    if secrets[-1].startswith("ek_"):  # Realtime's ephemeral keys are made anew for each session.
        return Credential(secrets[-1], "ephemeral")
    if token := next(filter(_LOGIN_TOKEN.match, secrets), None):
        return Credential(token, f"login {stated_account or _owner_of_login(token, capture)}")
    # Any scheme but Bearer, such as Basic, leaves a space in the secret.
    is_key = " " not in "".join(secrets) and "oauth" not in headers.get("anthropic-beta", "")
    owner = " ".join(dict.fromkeys(secrets))
    return Credential(secrets[-1], owner, borrowable=is_key and not from_browser)


def secrets_in(capture: Capture) -> list[str]:
    """Whatever in a request's headers or query may be a credential, longest first."""
    query = [(name, values[0]) for name, values in parse_qs(urlsplit(capture.url).query).items()]
    values = {
        _secret(name, value)
        for name, value in (*capture.request_headers.items(), *query)
        if re.search("key|token|auth|secret|cookie", name.lower())
    }.union(_browser_keys(capture))
    return sorted(
        (each for each in values if len(each) >= _MIN_SECRET_CHARS), key=len, reverse=True
    )


def _browser_keys(capture: Capture) -> list[str]:
    """A browser cannot set a socket's headers. OpenAI takes a subprotocol, and Azure the query."""
    if "upgrade" not in capture.request_headers:
        return []
    query = {name.lower(): each[0] for name, each in parse_qs(urlsplit(capture.url).query).items()}
    offered = _SUBPROTOCOL_KEY.findall(capture.request_headers.get("sec-websocket-protocol", ""))
    return offered + [_secret(name, query[name]) for name in KEY_HEADERS if name in query]


def _secret(header: str, value: str) -> str:
    if header == "authorization":
        return re.sub(r"(?i)^bearer\b", "", value.strip()).strip()
    return value.strip()


def _owner_of_login(token: str, capture: Capture) -> str:
    """Logins that nothing tells apart count as one account, which beats a new one each hour."""
    found = _LOGIN_TOKEN.match(token)
    try:
        claims = as_object(parse_json(base64.urlsafe_b64decode(f"{(found and found[1]) or ''}==")))
    except ValueError:
        claims = {}
    project = re.search(r"/projects/([^/]+)", capture.url)
    owner = as_label(
        dig(claims, "https://api.openai.com/auth", "chatgpt_account_id"),
        claims.get("sub"),
        capture.request_headers.get("x-goog-user-project"),
        project and project[1],
        capture.response_headers.get("anthropic-organization-id"),
    )
    return owner or ""
