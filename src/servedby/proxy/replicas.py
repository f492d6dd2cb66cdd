"""Gives this data folder the CA and the hash secret that all replicas on a database share."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from servedby.config import Config
from servedby.core.datadir import DataDir, read_or_create
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher

log = logging.getLogger(__name__)


def shared_hasher(config: Config, data_dir: DataDir) -> Hasher:
    return Hasher(shared_file(config, data_dir, data_dir.hash_key, data_dir.new_hash_secret))


def shared_file(config: Config, data_dir: DataDir, path: Path, make: Callable[[], bytes]) -> bytes:
    data_dir.create()
    if not config.database:
        return read_or_create(path, make)
    from servedby.store import Store, StoreUnavailableError, shared

    try:
        with closing(Store.of(config, data_dir)) as store, store.write() as db:
            agreed = shared.agree_on(
                db, path.name, read_or_create(path, make) if path.exists() else make()
            )
    except StoreUnavailableError as error:
        if not path.exists():
            raise SetupError(f"{error} A new replica needs it, to get {path.name}.") from None
        log.warning("%s Going on with our copy of %s.", error, path.name)
        return read_or_create(path, make)
    if read_or_create(path, lambda: agreed) != agreed:
        path.rename(path.with_name(f"{path.name}.replaced-{int(time.time())}"))
        log.warning(
            "%s is replaced by the one that the database has. The old one is beside it.", path
        )
    return read_or_create(path, lambda: agreed)
