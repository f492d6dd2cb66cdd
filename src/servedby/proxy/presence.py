"""Lets `run`, `env` and `doctor` find the `serve` that uses the same data folder."""

import http.client
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from servedby.config import Config
from servedby.config.hosts import added_hosts
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.portable import try_lock
from servedby.core.urls import Address

# Longer than the proxy takes to tell its worker how much is waiting.
_POLL_S = 0.3
_PATIENCE_S = 5.0


@dataclass(frozen=True, slots=True)
class Presence:
    url: str
    panel_url: str
    hosts: list[str]
    upstream_ca: str | None
    probing: bool
    probe_settings: str
    capture_settings: str

    @classmethod
    def of(cls, url: str, panel_url: str, config: Config) -> "Presence":
        upstream_ca = str(config.upstream_ca.resolve()) if config.upstream_ca else None
        settings = config.probes.model_dump_json(exclude={"enabled"})
        capture = config.capture.model_dump_json() if config.capture.enabled else ""
        return cls(
            url,
            panel_url,
            added_hosts(config),
            upstream_ca,
            config.probes.enabled,
            settings,
            capture,
        )

    def shortfall(self, config: Config) -> str | None:
        """How this proxy differs from what the config asks for, if that matters."""
        wanted = Presence.of(self.url, self.panel_url, config)
        if unwatched := sorted(set(wanted.hosts) - set(self.hosts)):
            return f"does not watch {', '.join(unwatched)}"
        if wanted.upstream_ca not in (None, self.upstream_ca):
            return "does not trust that upstream CA"
        if wanted.capture_settings != self.capture_settings:
            return "has other capture settings"
        if wanted.probing and not self.probing:
            return "sends no probes"
        if self.probing and wanted.probe_settings != self.probe_settings:
            return "has other probe settings"
        return None

    def catches_up(self, config: Config) -> bool:
        """Wait until it has stored all that it saw. False if it is known to be still behind."""
        deadline, was_empty = time.monotonic() + _PATIENCE_S, False
        while was_empty or time.monotonic() < deadline:
            time.sleep(_POLL_S)
            try:
                asked_at, is_empty = time.monotonic(), not self._has_a_queue(config)
            except TimeoutError:
                break
            except (OSError, http.client.HTTPException, SetupError):
                return True
            # A worker that was held up may answer before it has read the proxy's latest word.
            if is_empty and (was_empty or time.monotonic() - asked_at < _POLL_S):
                return True
            was_empty = is_empty
        return False

    def _has_a_queue(self, config: Config) -> bool:
        lines = self.metrics(config).splitlines()
        return any(float(x.split()[1]) for x in lines if x.startswith(b"servedby_queue_bytes "))

    def metrics(self, config: Config) -> bytes:
        token = config.admin_token.reveal("admin_token") if config.admin_token else ""
        headers = {"Authorization": f"Bearer {token}".encode()}
        admin = Address.of_url(self.panel_url)
        with closing(http.client.HTTPConnection(*admin, timeout=_PATIENCE_S)) as connection:
            connection.request("GET", "/metrics", headers=headers)
            return connection.getresponse().read()


def _path(data_dir: DataDir, *, base_url_mode: bool) -> Path:
    return data_dir.root / ("base-url.json" if base_url_mode else "proxy.json")


@contextmanager
def announcing(data_dir: DataDir, *, base_url_mode: bool) -> Iterator[Callable[[Presence], None]]:
    """The file counts only while it is locked, so one left by `kill -9` misleads nobody."""
    owned = None

    def announce(presence: Presence) -> None:
        if owned:
            with suppress(OSError):
                owned.truncate(0)
                owned.write(json.dumps(asdict(presence)).encode())

    with ExitStack() as cleanup:
        with suppress(OSError):  # A full disk must not keep the proxy from starting.
            path = _path(data_dir, base_url_mode=base_url_mode)
            file = cleanup.enter_context(path.open("ab", buffering=0))
            if try_lock(file):  # Otherwise another proxy has announced itself, and one is enough.
                owned = file
        yield announce


def find(data_dir: DataDir, *, base_url_mode: bool = False) -> Presence | None:
    try:
        with _path(data_dir, base_url_mode=base_url_mode).open() as file:
            if not try_lock(file):
                return Presence(**json.load(file))
    except (OSError, ValueError, TypeError):
        pass
    return None
