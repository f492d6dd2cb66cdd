"""The doctor's check of our patches: in the installed mitmproxy, and in the proxy that runs."""

import http.client
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.doctor.results import CheckResult
from servedby.patches.fitting import FITTING
from servedby.patches.registry import PATCHES
from servedby.proxy import presence

_MISFIT = re.compile(rb'servedby_patch_misfit\{patch="(\w+)"\} 1')


def check_patches(config: Config, data_dir: DataDir) -> Iterator[CheckResult]:
    if not config.patches:
        lost = "; ".join(each.reason for each in PATCHES if each.is_fix)
        yield CheckResult("patches", "skipped", f"They are turned off. So {lost}.")
        return
    FITTING.fit(PATCHES)
    misfits = dict.fromkeys(_left_out_while_running(config, data_dir), "see the proxy's log")
    misfits |= FITTING.misfits
    installed = f"mitmproxy {version('mitmproxy')}"
    for patch in (each for each in PATCHES if each.name in misfits):
        yield CheckResult(
            "patches",
            "fail",
            f"{patch.name} does not fit {installed} ({misfits[patch.name]}). Without it, "
            f"{patch.reason}. Upgrade servedby, or go back to the mitmproxy that you had.",
        )
    if not misfits:
        yield CheckResult("patches", "pass", f"All {len(PATCHES)} fit {installed}.")


def _left_out_while_running(config: Config, data_dir: DataDir) -> Iterator[str]:
    for base_url_mode in (False, True):
        if serving := presence.find(data_dir, base_url_mode=base_url_mode):
            with suppress(OSError, http.client.HTTPException):
                yield from map(bytes.decode, _MISFIT.findall(serving.metrics(config)))
