"""The doctor's checks of the store, the ports and the environment."""

import http.client
import os
import ssl
from collections.abc import Iterator
from contextlib import closing
from time import time

from servedby.addons.access import basic
from servedby.config import Config
from servedby.config.hosts import decrypted_hosts
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.times import DAY_S
from servedby.core.urls import Address
from servedby.core.words import GapReason
from servedby.doctor.results import CheckResult
from servedby.messages import say
from servedby.proxy import presence
from servedby.proxy.clients import bypasses, names
from servedby.proxy.ports import listen_on
from servedby.store import Store, StoreUnavailableError, gaps


def check_store(config: Config, data_dir: DataDir) -> Iterator[CheckResult]:
    try:
        with closing(Store.of(config, data_dir)) as store:
            store.verify()
            with store.write() as db:
                missed = gaps.listed(db, since=time() - DAY_S / 24)
    except (StoreUnavailableError, SetupError) as error:
        yield CheckResult("store", "fail", str(error))
        return
    yield CheckResult("store", "pass", "It can be written.")
    for gap in (each for each in missed if each.reason is not GapReason.PROXY_DIED):
        yield CheckResult(
            "coverage", "fail", f"Within the last hour, at {gap.host}: {say(gap.explanation)}"
        )


def check_ports(config: Config, data_dir: DataDir) -> Iterator[CheckResult]:
    if serving := presence.find(data_dir):
        yield _check_running(config, data_dir, serving)
        return
    if other := presence.find(data_dir, base_url_mode=True):
        detail = f"It runs in base-URL mode at {other.url}; the panel is at {other.panel_url}"
        yield CheckResult("proxy", "pass", detail)
        return
    for setting in ("listen", "admin"):
        try:
            listen_on(config, setting).close()
            yield CheckResult(f"{setting} port", "pass", f"{getattr(config, setting)} is free.")
        except SetupError as error:
            yield CheckResult(
                f"{setting} port", "fail", f"{error} `servedby run` needs neither port."
            )


def _check_running(config: Config, data_dir: DataDir, serving: presence.Presence) -> CheckResult:
    """The proxy connects onward only for a request, so a handshake stays on this machine."""
    host = next((h for h in [*serving.hosts, *decrypted_hosts(config)] if "*" not in h), "invalid")
    login = config.proxy_login and basic(config.proxy_login.reveal("proxy_login"))
    context = ssl.create_default_context(cafile=data_dir.ca_certificate)
    address = Address.of_url(serving.url)
    try:
        with closing(http.client.HTTPSConnection(*address, timeout=10, context=context)) as tunnel:
            headers = {"Proxy-Authorization": login} if login else {}
            tunnel.set_tunnel(*Address.of_url(f"https://{host}"), headers=headers)
            tunnel.connect()
    except (OSError, http.client.HTTPException) as error:
        return CheckResult("proxy", "fail", f"{serving.url}: {error}. Restart `servedby serve`.")
    return CheckResult(
        "proxy", "pass", f"It runs at {serving.url}; the panel is at {serving.panel_url}"
    )


def check_environment(config: Config, data_dir: DataDir) -> Iterator[CheckResult]:
    serving = presence.find(data_dir)
    problems = list(bypasses(config, data_dir, os.environ))
    if shell_proxy() and not is_ours(config, serving) and not config.via:
        problems.append("HTTPS_PROXY names another proxy. If you need it, set it as `via`.")
    elif is_ours(config, serving) and not serving:
        problems.append("HTTPS_PROXY names our proxy, which is not running. Run `servedby serve`.")
    yield from (CheckResult("environment", "fail", problem) for problem in problems)
    if not problems:
        yield CheckResult("environment", "pass", "No variable takes model traffic past the proxy.")


def shell_proxy() -> Address | None:
    url = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
    try:
        return Address.of_url(url if "//" in url else f"//{url}") if url else None
    except ValueError:
        return Address("", 0)


def is_ours(config: Config, serving: presence.Presence | None) -> bool:
    """Whether this shell's own variables name our proxy."""
    given = shell_proxy()
    return given is not None and names(given, serving.url if serving else config.listen.local_url)
