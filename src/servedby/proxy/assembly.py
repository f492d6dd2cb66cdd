"""Our addons and their worker, ready to join a mitmproxy: ours, or a stock one."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from servedby.addons.access import Access
from servedby.addons.app_names import AppNames
from servedby.addons.leftovers import end_leftovers
from servedby.addons.observer import Observer
from servedby.addons.own_ports import OwnPorts
from servedby.addons.rerouting import Destination
from servedby.addons.room import Room
from servedby.addons.shortages import Shortages
from servedby.addons.sink import ALL_HOSTS
from servedby.addons.sockets import Sockets
from servedby.addons.steering import Steering
from servedby.addons.tunnels import Tunnels
from servedby.addons.uploads import Uploads
from servedby.addons.valves import Valves
from servedby.config import Config
from servedby.config.hosts import ModelHosts, decrypted_hosts
from servedby.core.blocks import Blocks
from servedby.core.datadir import DataDir
from servedby.core.steering import Directive
from servedby.core.times import DAY_S
from servedby.core.words import GapReason
from servedby.patches.fitting import FITTING
from servedby.processes import open_files
from servedby.processes.logs import LogSettings
from servedby.processes.pipe import Resolved, Start
from servedby.processes.threads import Threads
from servedby.proxy.authority import ensure_authority
from servedby.proxy.deaths import marked_as_running
from servedby.proxy.outbox import Outbox
from servedby.proxy.ports import bound_address
from servedby.proxy.preflight import resolve
from servedby.proxy.replicas import shared_hasher
from servedby.proxy.supervisor import Supervisor

_OPTIONS: dict[str, Any] = {
    # A stalled HTTP/2 client would have its whole answer buffered.
    "http2": False,
    "http3": False,
    # Connect once the request is known, so that a failure is recorded with its model.
    "connection_strategy": "lazy",
    "upstream_cert": False,
    # The default of ten minutes cuts off models that think in silence.
    "tcp_timeout": int(DAY_S),
}


@dataclass(frozen=True, slots=True)
class Launch:
    data_dir: DataDir
    logs: LogSettings
    read_config: Callable[[], Config]
    config_file: Path
    """Where the panel saves settings."""
    has_own_ca: bool = True
    yields_to_traffic: bool = True
    """Whether the worker runs at a lower priority."""


class Assembly:
    def __init__(self, config: Config, launch: Launch, admin: socket.socket | None) -> None:
        """Raises SetupError for whatever would otherwise fail later, inside the worker."""
        open_files.raise_limit()
        self._launch, self._hasher = launch, shared_hasher(config, launch.data_dir)
        self._hosts, self.outbox = ModelHosts([]), Outbox(max_bytes=0)
        self.access, self._steering = Access(), Steering(self._hasher, self.outbox)
        self._room, valves = Room(), Valves(lambda: self._observers[0].requests_in_flight > 1)
        blocks = Blocks()
        observer = Observer(self._hosts, self.outbox, self._room, blocks)
        self._observers = (observer, Sockets(self._hosts, self.outbox, self._room))
        self._shortages = Shortages(self.outbox, valves, open_files.limit)
        uploads = Uploads(self._room, valves, self._steering, observer)
        uploads.is_alone = launch.has_own_ca
        uploads.is_patched = partial(FITTING.has, "uploads")
        self._end_leftovers = partial(
            end_leftovers, observer.flows_in_flight, observer.error, uploads.error
        )
        self.addons: list[object] = [OwnPorts(bound_address(admin).port)] if admin else []
        self.addons += [valves, self._shortages, AppNames(), self._steering, *self._observers]
        self.addons += [uploads, Tunnels(self._hosts, self.outbox)]
        self.mitmproxy_options = dict(_OPTIONS)
        self._admin, self._while_running = admin, ExitStack()
        start = Start(
            config,
            self._configure(config),
            launch.data_dir,
            launch.logs,
            launch.config_file,
            launch.yields_to_traffic,
        )
        self.supervisor = Supervisor(start, admin, self.outbox, blocks, self._steer)
        if self._steering.destinations:  # Halts stand from the first request on.
            from servedby.actions import steering
            from servedby.store import Store, StoreUnavailableError

            with (
                suppress(StoreUnavailableError),
                closing(Store.of(config, launch.data_dir)) as store,
                store.read() as db,
            ):
                self._steer(steering.directives(db))

    def reconfigure(self, config: Config) -> None:
        """Raises SetupError, and has then changed nothing."""
        resolved = self._configure(config)
        self.supervisor.restate(replace(self.supervisor.setup, config=config, resolved=resolved))

    def _configure(self, config: Config) -> Resolved:
        resolved = resolve(config, self._launch.data_dir, self._hasher, os.environ)
        if self._launch.has_own_ca:
            confdir = ensure_authority(config, self._launch.data_dir)
            self.mitmproxy_options["confdir"] = str(confdir)

        self._hosts.replace(patterns := decrypted_hosts(config))
        self._steering.destinations = {
            each.name: Destination(to.model, to.base_url, resolved.fallback_keys[each.name])
            if (to := each.fallback)
            else None
            for each in config.all_actions
            if each.do != "rollback"
        }
        self.outbox.max_bytes = round(config.max_queue_mb * 2**20)
        self._room.max_bytes = round(config.max_in_flight_mb * 2**20)
        self.access.login = resolved.proxy_login
        is_open = config.tunnel is None
        self.access.reachable = None if is_open else ModelHosts([*patterns, *(config.tunnel or ())])
        self.mitmproxy_options["allow_hosts"] = [self._hosts.regex]
        self.mitmproxy_options["ssl_verify_upstream_trusted_ca"] = str(resolved.trusted_roots)
        return resolved

    def _steer(self, directives: list[Directive]) -> None:
        self._steering.directives = directives

    @property
    def requests_in_flight(self) -> int:
        return sum(observer.requests_in_flight for observer in self._observers)

    def start(self, proxy_url: str | None) -> None:
        self.supervisor.restate(replace(self.supervisor.setup, proxy_url=proxy_url))
        self._while_running.enter_context(
            marked_as_running(
                self._launch.data_dir,
                lambda: self.outbox.note_gap(GapReason.PROXY_DIED, ALL_HOSTS),
            )
        )
        self.supervisor.start()
        if self._launch.has_own_ca:
            asyncio.get_running_loop().set_default_executor(Threads())
        watches = self._shortages.watch(), self._end_leftovers()
        self._watching = [asyncio.create_task(each) for each in watches]

    def abort_requests(self) -> None:
        for observer in self._observers:
            observer.abort_all()

    def stop(self) -> None:
        """Blocks until all that was seen is stored."""
        for task in self._watching:
            task.cancel()
        self.abort_requests()
        self.supervisor.stop()
        if not self.outbox:  # Otherwise the mark stays, and the next start reports the gap.
            self._while_running.close()
        if self._admin:
            self._admin.close()
