"""Follows what the config names, so that a missing file or key stops the start and not a probe.

It runs in the proxy's process, which keeps whatever it imports. So it imports only what this
config needs: the worker's libraries take 35 MB.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from servedby.config import Config
from servedby.config.secrets import Secret
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.processes.pipe import Resolved
from servedby.proxy.ports import check_exposure
from servedby.proxy.trust import upstream_roots

if TYPE_CHECKING:
    from servedby.upstream.routes import Route

log = logging.getLogger(__name__)


def resolve(
    config: Config, data_dir: DataDir, hasher: Hasher, environment: Mapping[str, str]
) -> Resolved:
    """Raises SetupError."""
    check_exposure(config)
    login = _revealed(config.proxy_login, "proxy_login")
    if login and ":" not in login:
        raise SetupError("proxy_login: write USER:PASSWORD.")
    return Resolved(
        upstream_roots(data_dir, config.upstream_ca, environment),
        _routes(config, hasher, environment),
        _fallback_keys(config, environment) if config.all_channels or config.actions else {},
        _revealed(config.admin_token, "admin_token"),
        login,
        _revealed(config.via, "via"),
    )


def _revealed(secret: Secret | None, setting: str) -> str | None:
    return secret.reveal(setting) if secret else None


def _fallback_keys(config: Config, environment: Mapping[str, str]) -> dict[str, str | None]:
    """Every channel and action is checked on the way."""
    from servedby.actions import delivery
    from servedby.upstream.configured import key_of

    for channel in config.all_channels:
        delivery.check(channel)
    for action in config.actions:
        delivery.check(action)
    return {a.name: key_of(a.fallback, a.name, environment) for a in config.actions if a.fallback}


def _routes(config: Config, hasher: Hasher, environment: Mapping[str, str]) -> "tuple[Route, ...]":
    if not config.probes.enabled:
        if config.targets:
            log.warning("The config lists targets, but probing is off. Add --probe.")
        return ()
    probes, canary = config.probes, config.probes.canary
    named = (probes.words.prompts, probes.tasks.enabled, canary.judge, canary.embeddings)
    if not (config.targets or any(named) or isinstance(canary.suite, Path)):
        return ()
    from servedby.probes.registry import load_kinds
    from servedby.upstream.configured import configured_route

    load_kinds(probes, hasher)
    return tuple(configured_route(entry, environment, hasher) for entry in config.targets)
