"""Sends each client to a fake provider, through a proxy with our CA and a store of its own.

Every client gets a port of its own there, so the store tells whose request arrived or failed.
"""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from aiohttp import web

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.demo.provider import loopback_tls
from servedby.doctor.clients import KnownClient, clients
from servedby.doctor.results import CheckResult
from servedby.processes.logs import LogSettings, set_up_logging
from servedby.proxy.assembly import Launch
from servedby.proxy.authority import ensure_authority
from servedby.proxy.clients import PROXY_VARIABLES, client_environment
from servedby.proxy.server import running_proxy
from servedby.store import Store, exchanges, gaps

_LIMIT_S = 30.0
_SILENCE_S = 1.0
# What a client says that goes straight to the fake provider, whose CA it does not know.
_UNTRUSTED = re.compile("certificate|_CERT|LEAF_SIGNATURE", re.IGNORECASE)
_ANSWER = {"id": "resp_1", "object": "response", "model": "doctor", "status": "completed"}


class _Provider:
    def __init__(self) -> None:
        self.reached: set[str] = set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        self.reached.add(request.host)
        if request.method == "POST":
            return web.json_response(_ANSWER | {"output": []})
        socket = web.WebSocketResponse(timeout=_SILENCE_S)
        await socket.prepare(request)
        with suppress(TimeoutError, ConnectionError):
            await socket.receive(
                _SILENCE_S if "curl" in request.headers.get("User-Agent", "") else None
            )
            await socket.send_json({"type": "response.completed", "response": _ANSWER})
        return socket


async def check_capture(config: Config, data_dir: DataDir, *, as_is: bool) -> list[CheckResult]:
    """With the variables of this shell `as_is`, or else with those of `servedby run`."""
    if config.constrain_ca:
        return [
            CheckResult("capture", "skipped", "A constrained CA cannot vouch for a fake provider.")
        ]
    with tempfile.TemporaryDirectory() as folder:
        scratch = DataDir(Path(folder))
        shutil.copytree(ensure_authority(config, data_dir), scratch.root / "ca")
        provider = _Provider()
        attempts = await _send_all(provider, scratch, as_is, config.patches)
        with closing(Store(scratch.database)) as store, store.read() as db:
            logged = {each.target.host for each in exchanges.listed(db)}
            distrusted = {gap.host for gap in gaps.listed(db, since=0)}

    def result(client: KnownClient, host: str, complaint: str) -> CheckResult:
        check = f"{client.name} over {client.transport}"
        if not client.command:
            return CheckResult(check, "skipped", "It is not installed.")
        if host in (logged if client.sends_a_turn else provider.reached):
            return CheckResult(
                check, "pass", "Captured." if client.sends_a_turn else "It connects."
            )
        cause = "It did not use the proxy."
        if host in distrusted:
            cause = f"It rejects our CA. Set {client.ca_variable}={data_dir.ca_certificate}."
        elif host not in provider.reached and complaint and not _UNTRUSTED.search(complaint):
            return CheckResult(check, "fail", f"It failed for a reason of its own: {complaint}")
        use = "Start it with `servedby run`, or use `servedby env`." if as_is else ""
        return CheckResult(
            check, "fail", f"{cause} {use or 'Or use base-URL mode: serve --upstream.'}"
        )

    return [result(*each) for each in attempts]


async def _send_all(
    provider: _Provider, scratch: DataDir, as_is: bool, has_patches: bool
) -> list[tuple[KnownClient, str, str]]:
    """Each client, the host that it was sent to, and what it complained of."""
    logs = LogSettings(file=scratch.root / "doctor.log")
    set_up_logging(logs)
    tls, provider_ca = loopback_tls(scratch.root)
    app = web.Application()
    app.router.add_route("*", "/v1/responses", provider.answer)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        for _ in (everyone := clients()):
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        hosts = dict(zip((f"127.0.0.1:{a[1]}" for a in runner.addresses), everyone, strict=True))
        config = Config.model_validate(
            {
                "listen": 0,
                "admin": 0,
                "watch": list(hosts),
                "upstream_ca": provider_ca,
                "patches": has_patches,
            }
        )
        launch = Launch(scratch, logs, lambda: config, scratch.default_config)
        async with running_proxy(config, launch) as proxy:
            url = proxy.listen.local_url
            changes = {name: url for name in PROXY_VARIABLES if os.environ.get(name)}
            changes = changes if as_is else client_environment(scratch, config, url, os.environ)
            # NO_PROXY is judged apart, and commonly lists loopback, where the fake provider is.
            environment = os.environ | changes | {"NO_PROXY": "", "no_proxy": ""}
            sending = (_send(each, host, environment) for host, each in hosts.items())
            return list(zip(everyone, hosts, await asyncio.gather(*sending), strict=True))
    finally:
        await runner.cleanup()


async def _send(client: KnownClient, host: str, environment: Mapping[str, str]) -> str:
    if not client.command:
        return ""
    try:
        process = await asyncio.create_subprocess_exec(
            *(*client.command, f"https://{host}/v1/responses"),
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        return str(error)
    try:
        _, errors = await asyncio.wait_for(process.communicate(), _LIMIT_S)
    except TimeoutError:
        process.kill()
        await process.wait()
        return f"no answer in {_LIMIT_S:g} seconds"
    return _telling_line(errors.decode(errors="replace")) if process.returncode else ""


def _telling_line(errors: str) -> str:
    """Python ends with its error, and Node with its version."""
    lines = errors.strip().splitlines() or ["it gave none"]
    telling = [line for line in lines if _UNTRUSTED.search(line) or re.search(r"Error\b.*: ", line)]
    return (telling or lines)[-1].strip()[:200]
