"""Embeds mitmproxy. Its options and its config folder stay ours, out of the user's reach."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

from mitmproxy.addons.core import Core
from mitmproxy.addons.disable_h2c import DisableH2C
from mitmproxy.addons.next_layer import NextLayer
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.master import Master

from servedby.addons.base_path import BasePath
from servedby.addons.chain import Chain
from servedby.addons.closing import Closing
from servedby.addons.sweeping import Sweeping
from servedby.config import Config
from servedby.core.errors import SetupError
from servedby.core.urls import Address
from servedby.patches.fitting import apply_patches
from servedby.processes.speed import reuse_memory
from servedby.proxy.assembly import Assembly, Launch
from servedby.proxy.ports import bound_address, listen_on
from servedby.proxy.reloading import Reloader
from servedby.proxy.trial import Trial

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class RunningProxy:
    listen: Address
    admin: Address
    reload: Callable[[], None]
    """If the new config is bad, the old one stays."""
    after_reload: list[Callable[[Config], None]]
    hurry: asyncio.Event = field(default_factory=asyncio.Event)
    """Set it to stop without waiting for the requests in flight."""


class _Started(asyncio.Event):
    def running(self) -> None:
        self.set()


@asynccontextmanager
async def running_proxy(config: Config, launch: Launch) -> AsyncIterator[RunningProxy]:
    """Serve for the duration of the block. On leaving it, finish requests and store them."""
    with ExitStack() as cleanup:
        # mitmproxy binds this one itself, but would only log a failure.
        with listen_on(config, "listen"):
            admin = cleanup.enter_context(listen_on(config, "admin"))
        apply_patches(only_fixes=False, are_wanted=config.patches)
        reuse_memory()
        assembly = Assembly(config, launch, admin)
        server, started, closing = Proxyserver(), _Started(), Closing()
        trial, health = Trial(), assembly.supervisor.health
        master = _master(config, assembly, trial, [server, started, closing])
        running = asyncio.create_task(master.run())
        waiting = asyncio.create_task(started.wait())
        await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
        try:
            if not server.listen_addrs():
                raise SetupError(f"Cannot listen on {config.listen}. Choose another with --listen.")
            listening = Address(*server.listen_addrs()[0][:2])
            reloader = Reloader(assembly, launch.read_config)
            reloader.listeners.append(lambda _: _retune(master, assembly))
            proxy = RunningProxy(listening, bound_address(admin), reloader.ask, reloader.listeners)
            assembly.start(listening.local_url)
            health.start(partial(trial.send, Address.of_url(listening.local_url)))
            cleanup.callback(asyncio.create_task(reloader.run()).cancel)
            cleanup.callback(assembly.stop)
            try:
                yield proxy
            finally:
                closing.is_draining = health.is_draining = True
                await server.servers.update([])
                await _drain(assembly, proxy.hurry)
                assembly.abort_requests()
        finally:
            master.shutdown()
            await running


def _master(config: Config, assembly: Assembly, trial: Trial, more: list[object]) -> Master:
    master = Master(None)
    # First of all: with the default, loading TlsConfig would create ~/.mitmproxy.
    master.options.update(confdir=assembly.mitmproxy_options["confdir"])
    chain = [Chain(config.via.reveal("via"))] if config.via else []
    addons = [assembly.access, Core(), DisableH2C(), NextLayer(), TlsConfig()]
    addons += [*assembly.addons, *chain, Sweeping(), *more]
    mode = f"upstream:{chain[0].address}" if chain else "regular"
    if config.upstream:
        mode = f"reverse:{urlsplit(config.upstream).scheme}://{Address.of_url(config.upstream)}"
        addons.insert(0, BasePath(config.upstream))
    master.addons.add(trial, *addons)
    master.options.update(
        mode=[mode],
        listen_host=config.listen.host,
        listen_port=config.listen.port,
        **assembly.mitmproxy_options,
    )
    return master


def _retune(master: Master, assembly: Assembly) -> None:
    master.options.update(**assembly.mitmproxy_options)


async def _drain(assembly: Assembly, hurry: asyncio.Event) -> None:
    deadline = time.monotonic() + assembly.supervisor.setup.config.drain_s
    if in_flight := assembly.requests_in_flight:
        log.info("Waiting for %d requests to finish. Signal again to stop now.", in_flight)
    while True:
        # At least once: the end of a response is written just after its hook has run.
        await asyncio.sleep(0.05)
        if not assembly.requests_in_flight or hurry.is_set():
            return
        if time.monotonic() > deadline:
            return
