"""Lets `run` and `env` find the `serve` that uses the same data folder."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass

from servedby.config import Config
from servedby.config.hosts import added_hosts
from servedby.core.datadir import DataDir
from servedby.core.portable import try_lock

_FILE_NAME = "proxy.json"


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

    def covers(self, config: Config) -> bool:
        """Whether this proxy does all that the config asks for, and probes within its limits."""
        wanted = Presence.of(self.url, self.panel_url, config)
        return (
            set(wanted.hosts) <= set(self.hosts)
            and wanted.upstream_ca in (None, self.upstream_ca)
            and wanted.capture_settings == self.capture_settings
            and wanted.probing <= self.probing
            and (not self.probing or wanted.probe_settings == self.probe_settings)
        )


@contextmanager
def announced(data_dir: DataDir, presence: Presence) -> Iterator[None]:
    """The file counts only while it is locked, so one left by `kill -9` misleads nobody."""
    with ExitStack() as cleanup:
        with suppress(OSError):  # A full disk must not keep the proxy from starting.
            file = cleanup.enter_context((data_dir.root / _FILE_NAME).open("ab", buffering=0))
            if try_lock(file):  # Otherwise another proxy has announced itself, and one is enough.
                file.truncate(0)
                file.write(json.dumps(asdict(presence)).encode())
        yield


def find(data_dir: DataDir) -> Presence | None:
    try:
        with (data_dir.root / _FILE_NAME).open() as file:
            if not try_lock(file):
                return Presence(**json.load(file))
    except (OSError, ValueError, TypeError):
        pass
    return None
