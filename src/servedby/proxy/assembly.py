"""Our addons and their worker, ready to join a mitmproxy: ours, or a stock one."""

import logging
import os
import socket
from typing import Any

from servedby.addons.http1 import mend_http1
from servedby.addons.observer import Observer
from servedby.addons.sockets import Sockets
from servedby.addons.tunnels import Tunnels
from servedby.config import Config
from servedby.config.hosts import PROVIDER_HOSTS, ModelHosts, added_hosts
from servedby.core.capture import MAX_BODY_BYTES
from servedby.core.datadir import DataDir
from servedby.core.hashing import Hasher
from servedby.core.times import DAY_S
from servedby.proxy.logs import LogSettings
from servedby.proxy.messages import Start
from servedby.proxy.outbox import Outbox
from servedby.proxy.supervisor import Supervisor
from servedby.proxy.trust import upstream_roots
from servedby.upstream.configured import configured_route
from servedby.worker.prober import all_batteries

log = logging.getLogger(__name__)


class Assembly:
    def __init__(
        self, config: Config, data_dir: DataDir, logs: LogSettings, admin: socket.socket | None
    ) -> None:
        """Raises SetupError for whatever would otherwise fail later, inside the worker."""
        mend_http1()
        hasher = Hasher(data_dir.hash_secret())
        if config.probes.enabled:
            all_batteries(config.probes, hasher)
            for entry in config.targets:
                configured_route(entry, os.environ, hasher)
        elif config.targets:
            log.warning("The config lists targets, but probing is off. Add --probe to probe them.")

        hosts = ModelHosts([*PROVIDER_HOSTS, *added_hosts(config)])
        roots = upstream_roots(data_dir, config.upstream_ca, os.environ)
        self.outbox = Outbox()
        self._observers = (Observer(hosts, self.outbox), Sockets(hosts, self.outbox))
        self.addons: list[object] = [*self._observers, Tunnels(self.outbox)]
        # The proxy holds the admin socket open, so that scrapes wait out a worker's restart.
        self._admin = admin
        start = Start(config, data_dir, roots, logs, admin.fileno() if admin else None)
        self._supervisor = Supervisor(start, self.outbox)
        self.mitmproxy_options: dict[str, Any] = {
            "allow_hosts": [hosts.regex],
            "ssl_verify_upstream_trusted_ca": str(roots),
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

    @property
    def requests_in_flight(self) -> int:
        return sum(observer.requests_in_flight for observer in self._observers)

    def start(self) -> None:
        self._supervisor.start()

    def stop(self) -> None:
        """Blocks until all that was seen is stored."""
        for observer in self._observers:
            observer.abort_all()
        self._supervisor.stop()
        if self._admin:
            self._admin.close()
