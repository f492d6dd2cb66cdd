"""What the admin port knows of the running proxy, and how it says no."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.core.exchange import Target
from servedby.probes.schedule.keyring import KeyTrouble


@dataclass(frozen=True, slots=True)
class AdminContext:
    config: Config
    config_file: Path
    data_dir: DataDir
    proxy_url: str | None
    is_ready: bool
    admin_token: str | None = field(repr=False)
    config_loaded_at: float
    is_config_current: bool
    """False if the proxy refused the last reload."""
    proxy_silent_s: float
    """The worker serves this port, and goes on doing so while the proxy is frozen."""
    holds_key: Callable[[Target], bool]
    key_trouble: Callable[[Target], KeyTrouble | None]


def refusal(status: int, code: str, message: str, **more: Any) -> web.HTTPException:
    error = web.HTTPBadRequest(
        text=orjson.dumps({"error": code, "message": message, **more}).decode(),
        content_type="application/json",
        headers={"WWW-Authenticate": "Bearer"} if status == 401 else None,
    )
    error.set_status(status)
    return error


def not_found(what: str) -> web.HTTPException:
    return refusal(404, "not_found", f"There is no such {what}.")
