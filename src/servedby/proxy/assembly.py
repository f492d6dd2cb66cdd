"""Our addons and their worker, ready to join a mitmproxy: ours, or a stock one."""

import logging
import os
import socket
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from servedby.actions import delivery, steering
from servedby.addons.access import Access
from servedby.addons.http1 import mend_http1
from servedby.addons.observer import Observer
from servedby.addons.rerouting import Destination
from servedby.addons.sockets import Sockets
from servedby.addons.steering import Steering
from servedby.addons.tunnels import Tunnels
from servedby.config import Config
from servedby.config.actions import Action
from servedby.config.hosts import ModelHosts, decrypted_hosts
from servedby.core.capture import MAX_BODY_BYTES
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.steering import Directive
from servedby.core.times import DAY_S
from servedby.proxy.logs import LogSettings
from servedby.proxy.messages import Start
from servedby.proxy.outbox import Outbox
from servedby.proxy.replicas import shared_hasher
from servedby.proxy.supervisor import Supervisor
from servedby.proxy.trust import upstream_roots
from servedby.store import Store, StoreUnavailableError
from servedby.upstream.configured import configured_route, key_of
from servedby.upstream.routes import Route
from servedby.worker.prober import all_batteries

log = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {
    # A stalled HTTP/2 client would have its whole answer buffered.
    "http2": False,
    "http3": False,
    # Connect once the request is known, so that a failure is recorded with its model.
    "connection_strategy": "lazy",
    "upstream_cert": False,
    # The default of ten minutes cuts off models that think in silence.
    "tcp_timeout": int(DAY_S),
    "stream_large_bodies": str(MAX_BODY_BYTES),
}


class Assembly:
    def __init__(
        self, config: Config, data_dir: DataDir, logs: LogSettings, admin: socket.socket | None
    ) -> None:
        """Raises SetupError for whatever would otherwise fail later, inside the worker."""
        mend_http1()
        self._data_dir, self._hasher = data_dir, shared_hasher(config, data_dir)
        self._hosts, self.outbox = ModelHosts([]), Outbox()
        self.access, self._steering = Access(), Steering(self._hasher, self.outbox)
        self._observers = (Observer(self._hosts, self.outbox), Sockets(self._hosts, self.outbox))
        self.addons: list[object] = [self._steering, *self._observers, Tunnels(self.outbox)]
        self.mitmproxy_options = dict(_OPTIONS)
        # The proxy holds the admin socket open, so that scrapes wait out a worker's restart.
        self._admin = admin
        start = Start(config, data_dir, data_dir.root, logs, admin.fileno() if admin else None)
        self.supervisor = Supervisor(self._configure(start), self.outbox, self._steer)
        if self._steering.destinations:  # Halts stand from the first request on.
            with (
                suppress(StoreUnavailableError),
                closing(Store.of(config, data_dir)) as store,
                store.read() as db,
            ):
                self._steer(steering.directives(db))

    def reconfigure(self, config: Config) -> None:
        """Raises SetupError, and has then changed nothing."""
        self.supervisor.restate(self._configure(replace(self.supervisor.setup, config=config)))

    def _configure(self, start: Start) -> Start:
        config = start.config
        self._check_actions(config)
        routes = self._checked_routes(config)
        token = config.admin_token.reveal("admin_token") if config.admin_token else None
        via = config.via.reveal("via") if config.via else None
        destinations = {a.name: _destination(a) for a in config.all_actions if a.do != "rollback"}
        login = config.proxy_login.reveal("proxy_login") if config.proxy_login else None
        if login and ":" not in login:
            raise SetupError("proxy_login: write USER:PASSWORD.")
        roots = upstream_roots(self._data_dir, config.upstream_ca, os.environ)

        self._hosts.replace(patterns := decrypted_hosts(config))
        self._steering.destinations, self.access.login = destinations, login
        is_open = config.tunnel is None
        self.access.reachable = None if is_open else ModelHosts([*patterns, *(config.tunnel or ())])
        self.mitmproxy_options["allow_hosts"] = [self._hosts.regex]
        self.mitmproxy_options["ssl_verify_upstream_trusted_ca"] = str(roots)
        return replace(start, trusted_roots=roots, routes=routes, admin_token=token, via=via)

    def _checked_routes(self, config: Config) -> tuple[Route, ...]:
        if not config.probes.enabled:
            if config.targets:
                log.warning("The config lists targets, but probing is off. Add --probe.")
            return ()
        all_batteries(config.probes, self._hasher)
        return tuple(configured_route(entry, os.environ, self._hasher) for entry in config.targets)

    def _check_actions(self, config: Config) -> None:
        for channel in config.notify:
            delivery.check(channel)
        for action in config.actions:
            delivery.check(action)

    def _steer(self, directives: list[Directive]) -> None:
        self._steering.directives = directives

    @property
    def requests_in_flight(self) -> int:
        return sum(observer.requests_in_flight for observer in self._observers)

    def start(self) -> None:
        self.supervisor.start()

    def abort_requests(self) -> None:
        for observer in self._observers:
            observer.abort_all()

    def stop(self) -> None:
        """Blocks until all that was seen is stored."""
        self.abort_requests()
        self.supervisor.stop()
        if self._admin:
            self._admin.close()


def _destination(action: Action) -> Destination | None:
    if (fallback := action.fallback) is None:
        return None
    return Destination(fallback.model, fallback.base_url, key_of(fallback, action.name, os.environ))
