"""The environment that sends a program through the proxy, and what in it would defeat that."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote

from servedby.config import Config
from servedby.config.hosts import ModelHosts, decrypted_hosts
from servedby.core.bundled import bundled
from servedby.core.datadir import DataDir
from servedby.core.logins import login_for
from servedby.core.urls import Address
from servedby.proxy import presence
from servedby.proxy.trust import CA_VARIABLES, client_bundle, kept_by_content

PROXY_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
_BASE_URL_VARIABLE = re.compile(
    r"(OPENAI|ANTHROPIC|GEMINI|DEEPSEEK|MISTRAL|GROQ|XAI|LITELLM|LLM)\w*_(BASE_URL|API_BASE|ENDPOINT)"
)


def client_environment(
    data_dir: DataDir,
    config: Config,
    proxy_url: str,
    environment: Mapping[str, str],
    app: str | None = None,
) -> dict[str, str]:
    """The program keeps what it trusted before."""
    own_login = config.proxy_login.reveal("proxy_login") if config.proxy_login else None
    if login := login_for(app, own_login):
        proxy_url = proxy_url.replace("//", f"//{quote(login, safe=':')}@")
    script = kept_by_content(data_dir, bundled("addons/node_proxy.cjs").read_bytes(), ".cjs")
    preload = '--require "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(script)))
    others = environment.get("NODE_OPTIONS", "").replace(preload, "").strip()
    return (
        dict.fromkeys(PROXY_VARIABLES, proxy_url)
        | dict.fromkeys(CA_VARIABLES, str(client_bundle(data_dir, environment)))
        | {"NODE_USE_ENV_PROXY": "1", "NODE_OPTIONS": f"{others} {preload}".lstrip()}
    )


def bypasses(config: Config, data_dir: DataDir, environment: Mapping[str, str]) -> Iterator[str]:
    """Each setting that would take model traffic past us, with its remedy."""
    serving, as_base_url = presence.find(data_dir), presence.find(data_dir, base_url_mode=True)
    patterns = [*decrypted_hosts(config), *(serving.hosts if serving else ())]
    own_url = as_base_url.url if as_base_url else config.listen.local_url
    for name in ("NO_PROXY", "no_proxy"):
        entries = re.split(r"[\s,]+", environment.get(name, "").lower())
        if covering := [e for e in entries if e and any(_exempts(e, host) for host in patterns)]:
            yield f"{name} lets model traffic bypass us. Remove {', '.join(covering)} from it."
    watched = ModelHosts(patterns)
    for name, value in environment.items():
        with suppress(ValueError):
            address = Address.of_url(value) if _BASE_URL_VARIABLE.search(name) else None
            if address and address.host and not (address in watched or names(address, own_url)):
                yield (
                    f"{name} names a host that is not watched. "
                    f"Give `serve` or `run` the flag --watch {address.label}"
                )


def names(given: Address, own_url: str) -> bool:
    """Whether it is a way to write our own address."""
    own = Address.of_url(own_url)
    return given.port == own.port and (given.is_loopback or given == own)


def _exempts(entry: str, pattern: str) -> bool:
    suffix, _, port = re.sub(r"^\*?\.", "", entry).partition(":")
    host, _, own_port = pattern.partition(":")
    is_within = f".{host}".endswith(f".{suffix}") or (suffix, 443) in ModelHosts([host])
    return entry == "*" or (
        bool(suffix) and is_within and (port == own_port or "" in (port, own_port))
    )
