"""What the admin port knows of the running proxy, and how it says no."""

from dataclasses import dataclass, field
from pathlib import Path

import orjson
from aiohttp import web

from servedby.config import Config
from servedby.core.datadir import DataDir


@dataclass(frozen=True, slots=True)
class AdminContext:
    config: Config
    config_file: Path
    data_dir: DataDir
    proxy_url: str | None
    is_ready: bool
    admin_token: str | None = field(repr=False)


def refusal(status: int, code: str, message: str) -> web.HTTPException:
    error = web.HTTPBadRequest(
        text=orjson.dumps({"error": code, "message": message}).decode(),
        content_type="application/json",
        headers={"WWW-Authenticate": "Bearer"} if status == 401 else None,
    )
    error.set_status(status)
    return error


def not_found(what: str) -> web.HTTPException:
    return refusal(404, "not_found", f"There is no such {what}.")
