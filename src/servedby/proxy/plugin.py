"""servedby inside a stock `mitmdump -s` or `mitmweb -s`, which keeps its own CA and listener."""

import asyncio
import logging
import socket

from mitmproxy import ctx
from mitmproxy.exceptions import OptionsError
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from servedby.config import Config, load_config
from servedby.config.loading import config_path
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.urls import Address
from servedby.patches.fitting import apply_patches
from servedby.processes.logs import LogSettings
from servedby.proxy.assembly import Assembly, Launch
from servedby.proxy.ports import listen_on
from servedby.proxy.reloading import Reloader

log = logging.getLogger(__name__)


class Plugin:
    def __init__(self) -> None:
        self.addons: list[object] = []  # mitmproxy calls the hooks of these too.
        self._assembly: Assembly | None = None

    def running(self) -> None:
        if self._assembly:
            return
        data_dir = DataDir.locate()

        def read_config() -> Config:
            return _with_reverse_targets(load_config(None, data_dir))

        file = config_path(None, data_dir) or data_dir.default_config
        launch = Launch(data_dir, LogSettings(), read_config, file, has_own_ca=False)
        try:
            config = read_config()
            if config.patches:
                apply_patches(only_fixes=True)
            assembly = self._assembly = Assembly(config, launch, _admin_socket(config))
        except SetupError as error:
            raise OptionsError(f"servedby: {error}") from None
        # What the user has set on mitmproxy's own command line wins.
        ours = [name for name in assembly.mitmproxy_options if not ctx.options.has_changed(name)]

        def tune(_: object = None) -> None:
            ctx.options.update(**{name: assembly.mitmproxy_options[name] for name in ours})

        tune()
        self.addons[:] = assembly.addons
        assembly.start(None)
        reloader = Reloader(assembly, read_config)
        reloader.listeners.append(tune)
        self._reloading = asyncio.create_task(reloader.run())

    def done(self) -> None:
        if self._assembly:
            self._reloading.cancel()
            self._assembly.stop()
            self._assembly = None


def _with_reverse_targets(config: Config) -> Config:
    modes = [ProxyMode.parse(spec) for spec in ctx.options.mode]
    upstreams = [str(Address(*mode.address)) for mode in modes if isinstance(mode, ReverseMode)]
    return config.model_copy(update={"watch": (*config.watch, *upstreams)})


def _admin_socket(config: Config) -> socket.socket | None:
    try:
        return listen_on(config, "admin")
    except SetupError:
        log.warning(
            "servedby cannot listen on %s, and serves no metrics. Set `admin` in its config.",
            config.admin,
        )
        return None
