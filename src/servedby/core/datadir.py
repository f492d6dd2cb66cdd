"""The data folder, and files in it that several processes may try to create at once."""

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from servedby.core.errors import SetupError
from servedby.core.places import CONFIG_NAME, data_folder


@dataclass(frozen=True, slots=True)
class DataDir:
    root: Path

    @classmethod
    def locate(cls, given: Path | None = None) -> "DataDir":
        return cls(data_folder(given))

    @property
    def database(self) -> Path:
        return self.root / "servedby.db"

    @property
    def default_config(self) -> Path:
        return self.root / CONFIG_NAME

    @property
    def ca_certificate(self) -> Path:
        return self.root / "ca.pem"

    @property
    def ca_key(self) -> Path:
        return self.root / "ca" / "mitmproxy-ca.pem"

    @property
    def shared_files(self) -> tuple[Path, ...]:
        """Those that replicas must have alike."""
        return self.hash_key, self.ca_key

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot use {self.root} as the data folder: {error.strerror}. "
                "Choose another with --data-dir or SERVEDBY_DATA_DIR."
            ) from error

    def request_reload(self) -> None:
        """Asks every proxy on this folder to read its config again."""
        self.create()
        (self.root / "reload").write_text(secrets.token_hex(8))

    def last_reload_request(self) -> bytes:
        try:
            return (self.root / "reload").read_bytes()
        except OSError:
            return b""

    @property
    def hash_key(self) -> Path:
        return self.root / "hash.key"

    @staticmethod
    def new_hash_secret() -> bytes:
        return secrets.token_bytes(32)

    def hash_secret(self) -> bytes:
        self.create()
        return read_or_create(self.hash_key, self.new_hash_secret)


def read_or_create(path: Path, make: Callable[[], bytes], mode: int = 0o600) -> bytes:
    """Return the file's content. Of two racing creators, both get the first one's, whole."""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                draft.write(make())
                draft.flush()
                os.fsync(draft.fileno())
                Path(draft.name).chmod(mode)
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"Cannot create or read {path}: {error.strerror}.") from error
