"""Reads the config again: on SIGHUP, and after `config set` or the panel has changed it.

A key file that changes is read again too, under the config as it was.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from servedby.config import Config
from servedby.core.errors import SetupError, locate
from servedby.proxy.assembly import Assembly

log = logging.getLogger(__name__)

_NEED_A_RESTART = ("listen", "admin", "upstream", "via", "database", "log_json", "patches")
_POLL_S = 0.25


class Reloader:
    def __init__(self, assembly: Assembly, read: Callable[[], Config]) -> None:
        self.listeners: list[Callable[[Config], None]] = []
        self._assembly, self._read = assembly, read
        self._data_dir = assembly.supervisor.setup.data_dir
        self._seen_request = self._data_dir.last_reload_request()
        self._is_asked = False
        self._seen_keys = self._key_stamps()

    def ask(self) -> None:
        self._is_asked = True

    async def run(self) -> None:
        supervisor, is_file_adopted = self._assembly.supervisor, True
        while True:
            await asyncio.sleep(_POLL_S)
            request = self._data_dir.last_reload_request()
            if self._is_asked or request != self._seen_request:
                self._is_asked, self._seen_request = False, request
                supervisor.is_config_current = is_file_adopted = await self._reload(self._read)
            elif (keys := self._key_stamps()) != self._seen_keys:
                self._seen_keys = keys
                has_keys = await self._reload(lambda: supervisor.setup.config)
                supervisor.is_config_current = is_file_adopted and has_keys

    def _key_stamps(self) -> list[tuple[int, int, int]]:
        stamps = []
        for path in self._assembly.supervisor.setup.config.key_files:
            with suppress(OSError):
                status = path.stat()
                stamps.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return stamps

    async def _reload(self, read: Callable[[], Config]) -> bool:
        try:
            # It may wait for the database; traffic must not.
            await asyncio.to_thread(self._adopt, read)
            for listener in self.listeners:
                listener(self._assembly.supervisor.setup.config)
        except Exception as error:  # noqa: BLE001 - the next reload must still be tried
            cause = error if isinstance(error, SetupError) else locate(error)
            log.error("The config was not reloaded, and the old one stays. %s", cause)
            return False
        log.info("The config is reloaded.")
        return True

    def _adopt(self, read: Callable[[], Config]) -> None:
        old, config = self._assembly.supervisor.setup.config, read()
        if fixed := [key for key in _NEED_A_RESTART if getattr(config, key) != getattr(old, key)]:
            raise SetupError(f"A change of {', '.join(fixed)} needs a restart.")
        self._assembly.reconfigure(config)
