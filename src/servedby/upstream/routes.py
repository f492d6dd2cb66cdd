"""Where a target's probes go. A route binds a key to one URL, and lives in memory only."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from servedby.config.schema import ConfiguredTarget
from servedby.core.capture import Capture, Headers
from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.dialects.base import ProbeDialect
from servedby.dialects.credentials import KEY_HEADERS, find_credential
from servedby.dialects.reading import Reading
from servedby.dialects.registry import PROBE_DIALECTS

# Besides the key: who pays, which API version, and which client.
_BORROWED_HEADERS = (
    *KEY_HEADERS,
    "openai-organization",
    "openai-project",
    "anthropic-version",
    "user-agent",
)


@dataclass(frozen=True, slots=True, repr=False)
class Route:
    target: Target
    dialect: ProbeDialect
    url: str
    headers: Headers


def configured_route(
    entry: ConfiguredTarget, environment: Mapping[str, str], hasher: Hasher
) -> Route:
    address = Address.of_url(entry.base_url)
    usual = "anthropic" if address.host == "api.anthropic.com" else "openai-chat"
    dialect = PROBE_DIALECTS[entry.dialect or usual]
    url = _probe_url(entry.base_url, dialect)
    headers = dialect.probe_headers(_api_key(entry, environment))
    account = find_credential(Capture("", 0, url, headers, b"")).account(hasher)
    return Route(Target(address.label, entry.model, account), dialect, url, headers)


def borrowed_route(reading: Reading) -> Route | None:
    """The way that this request went, if our probes may and can go the same way."""
    capture, target = reading.capture, reading.exchange.target
    dialect = PROBE_DIALECTS.get(reading.exchange.dialect)
    url = urlsplit(capture.url)
    if not (dialect and target.model and reading.credential.borrowable):
        return None
    if not url.path.rstrip("/").endswith(dialect.probe_path):
        return None
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] == "api-version"])
    headers = {
        name: capture.request_headers[name]
        for name in _BORROWED_HEADERS
        if name in capture.request_headers
    }
    return Route(target, dialect, url._replace(query=query).geturl(), headers)


def _probe_url(base_url: str, dialect: ProbeDialect) -> str:
    base_url = base_url.removesuffix(dialect.probe_path)
    path = urlsplit(base_url).path
    # Anthropic's base URLs leave the version out by convention; OpenAI's include it.
    lacks_version = not re.search(r"/v\d+$", path) if dialect.name == "anthropic" else not path
    return base_url + ("/v1" if lacks_version else "") + dialect.probe_path


def _api_key(entry: ConfiguredTarget, environment: Mapping[str, str]) -> str | None:
    if entry.api_key_env is None:
        return None
    key = environment.get(entry.api_key_env, "").strip()
    if not key or not key.isprintable():
        # Some keys are valid variable names, so only a name in the usual style is repeated.
        name = entry.api_key_env if entry.api_key_env.isupper() else "the variable it names"
        raise SetupError(
            f"targets: api_key_env of {entry.model}: {name} does not hold a key. "
            "Export the key under that name before starting."
        )
    return key
