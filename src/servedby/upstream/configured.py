"""Routes to the targets that the config or the command line names."""

import os
from collections.abc import Mapping

from servedby.config.actions import Fallback
from servedby.config.probes import Endpoint
from servedby.config.schema import ConfiguredTarget
from servedby.config.secrets import Secret
from servedby.core.capture import Capture
from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.dialects.credentials import find_credential
from servedby.dialects.registry import PROBE_DIALECTS
from servedby.dialects.served import names_a_deployment
from servedby.upstream.agent_senders import ClaudeRoute, GeminiRoute
from servedby.upstream.caches import gateway_in
from servedby.upstream.routes import ApiRoute, Route
from servedby.upstream.senders import CodexRoute, CommandRoute, checked_command

_SENDERS: dict[str, type[CommandRoute]] = {
    "codex": CodexRoute,
    "claude": ClaudeRoute,
    "gemini": GeminiRoute,
}
_USUAL_DIALECTS = {
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com/v1beta": "gemini",
    "generativelanguage.googleapis.com": "gemini",
}


def configured_route(
    entry: ConfiguredTarget, environment: Mapping[str, str], hasher: Hasher
) -> Route:
    if entry.base_url is None:
        if entry.sender:
            command = checked_command(entry.command or (entry.sender,))
            return _SENDERS[entry.sender](Target(entry.sender, entry.model, "login"), command)
        return CommandRoute(Target("command", entry.model, "login"), checked_command(entry.command))
    return _api_route(entry, entry.base_url, environment, hasher)


def endpoint_route(endpoint: Endpoint, hasher: Hasher) -> ApiRoute:
    return _api_route(endpoint, endpoint.base_url, os.environ, hasher)


def _api_route(
    entry: ConfiguredTarget | Endpoint, url: str, environment: Mapping[str, str], hasher: Hasher
) -> ApiRoute:
    url, _, query = url.partition("?")
    place = url.partition("://")[2].removesuffix("/v1")
    dialect = PROBE_DIALECTS[entry.dialect or _USUAL_DIALECTS.get(place, "openai-chat")]
    base_url, key = dialect.base_url(url), key_of(entry, entry.model, environment)
    request = Capture("", 0, base_url, dialect.probe_headers(key), b"")
    credential, headers = find_credential(request), request.request_headers
    target = Target(Address.of_url(base_url).label, entry.model, credential.account(hasher))
    is_azure = names_a_deployment(target.host, base_url) or "api-version=" in query
    if key and is_azure and credential.borrowable:
        headers = headers | {"api-key": key}  # Its older paths take a bearer for a login token.
    return ApiRoute(target, dialect, base_url, headers, query, gateway=gateway_in(request))


def key_of(
    entry: ConfiguredTarget | Endpoint | Fallback, whose: str, environment: Mapping[str, str]
) -> str | None:
    if entry.api_key_file:
        return Secret.model_construct(file=entry.api_key_file).reveal(f"api_key_file of {whose}")
    if entry.api_key_env is None:
        return None
    key = environment.get(entry.api_key_env, "").strip()
    if not key or not key.isprintable():
        # Some keys are valid variable names, so only a name in the usual style is repeated.
        name = entry.api_key_env if entry.api_key_env.isupper() else "the variable it names"
        raise SetupError(
            f"api_key_env of {whose}: {name} does not hold a key. "
            "Export the key under that name before starting."
        )
    return key
