"""Plays the demo: normal traffic, a silent swap, and what the detectors make of it."""

import asyncio
import itertools
import json
import math
import random
import signal
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp
from rich.console import Console

from servedby.checks.drift.cohorts import BASELINE_ANSWERS
from servedby.config import Config
from servedby.config.documents import read_document
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.findings import Incident
from servedby.core.hashing import Hasher
from servedby.core.portable import on_signal
from servedby.core.urls import Address
from servedby.core.words import Kind, ProbeOutcome, Severity
from servedby.demo.provider import CHEAPER, GENUINE, FakeProvider, answer_key, loopback_tls, serving
from servedby.messages import say
from servedby.processes.logs import LogSettings, set_up_logging
from servedby.proxy.assembly import Launch
from servedby.proxy.ports import listen_on
from servedby.proxy.server import running_proxy
from servedby.store import Store, exchanges, incidents
from servedby.verdicts.judge import SIGNS_OF_A_SWAP
from servedby.verdicts.status import Status, statuses

MODEL = "fake-model-2-pro"
# A step is limited by work and not by time, which a busy machine stretches.
_MAX_ROUNDS_A_STEP = 1000
_MAX_IDLE_LOOKS = 2400
_SLOW_AFTER_S = 30.0
_INTERVAL_S = 20.0
_LOOK_EVERY_S = 0.25


class _StuckError(Exception):
    pass


async def play(
    data_dir: DataDir, scratch: Path, admin: Address, screen: Console, *, once: bool
) -> bool:
    """Return whether the swap was caught. Without `once`, swap back and forth until stopped."""
    if task := asyncio.current_task():
        on_signal(signal.SIGTERM, task.cancel)
    logs = LogSettings(file=scratch / "demo.log")
    set_up_logging(logs)
    tls, provider_ca = loopback_tls(scratch)
    provider = FakeProvider(answer_key(Hasher(data_dir.hash_secret())))
    async with serving(provider, tls) as host:
        config_file = scratch / "demo.json"
        config_file.write_text(json.dumps(_settings(host, provider_ca, None if once else admin)))
        read_config = partial(read_document, config_file, Config, if_empty={})
        launch = Launch(data_dir, logs, read_config, config_file, yields_to_traffic=False)
        async with running_proxy(read_config(), launch) as proxy:
            screen.print("servedby demo", style="bold")
            screen.print(f"A FAKE provider runs at {host}. No key is needed, and nothing is sent")
            screen.print("beyond this machine. The proxy, probes and detectors are the real ones.")
            if not once:
                screen.print(
                    f"Open the panel at {proxy.admin.local_url} to watch. Stop with Ctrl-C."
                )
            app = asyncio.create_task(_be_an_app(host, proxy.listen.local_url, data_dir, once))
            try:
                with closing(Store(data_dir.database)) as store:
                    await _Story(store, host, provider, screen).tell(once=once)
            except _StuckError:
                screen.print("\nThe detectors did not get there.", style="bold red")
                return False
            finally:
                app.cancel()
    return True


def _settings(host: str, provider_ca: Path, admin: Address | None) -> dict[str, object]:
    """The defaults, but for a schedule in seconds and a budget to match."""
    settings: dict[str, object] = {
        "listen": 0,
        "admin": str(admin or 0),
        "watch": [host],
        "upstream_ca": str(provider_ca),
        "probes": {
            "enabled": True,
            "words": {"every": "250ms"},
            "canary": {"every": "1s"},
            # The fake provider knows only words and canaries.
            **{name: {"enabled": False} for name in ("tokens", "logprobs", "protocol", "numbers")},
            "floor": {"enabled": False},
            "budget": dict.fromkeys(("target_usd", "total_usd"), 1000)
            | dict.fromkeys(("target_tokens", "total_tokens"), 10**12),
        },
        "prices": {MODEL: {"input": 2, "output": 8}},
    }
    try:
        listen_on(Config.model_validate(settings), "admin").close()
    except SetupError:
        return _settings(host, provider_ca, None)
    return settings


async def _be_an_app(host: str, proxy_url: str, data_dir: DataDir, once: bool) -> None:
    trusting_our_ca = ssl.create_default_context(cafile=data_dir.ca_certificate)
    rng = random.Random()
    headers = {"Authorization": "Bearer fake-demo-key", "X-Servedby-App": "demo"}
    async with aiohttp.ClientSession(headers=headers) as session:
        for count in itertools.count():
            prompt = " ".join(f"{rng.getrandbits(16):x}" for _ in range(8))
            messages = [{"role": "user", "content": prompt}]
            request = {"model": MODEL, "stream": True, "messages": messages}
            url = f"https://{host}/v1/chat/completions"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with session.post(
                    url, json=request, proxy=proxy_url, ssl=trusting_our_ca
                ) as sent:
                    await sent.read()
            await asyncio.sleep(0.2 if once or count > BASELINE_ANSWERS else 0)


@dataclass(slots=True)
class _Story:
    store: Store
    host: str
    provider: FakeProvider
    screen: Console

    async def tell(self, *, once: bool) -> None:
        self._step("An app sends requests through the proxy.")
        await self._until(self._status)
        self._show_last_exchange()
        self._show_verdict()
        self._step("Probes learn what this model's answers look like.")
        await self._until(self._status_once_probes_match)
        self._show_verdict()
        if not once:
            self._step("The app's own answers form a baseline too, at no cost.")
            await self._until(self._has_traffic_baseline)
        await self._swap()
        while not once:
            await asyncio.sleep(_INTERVAL_S)
            self._step(f"The provider goes back to {GENUINE.name}.")
            self.provider.model = GENUINE
            await self._until(self._status_once_probes_match)
            self._say("The incident has resolved.", "green")
            self._show_verdict()
            await asyncio.sleep(_INTERVAL_S)
            await self._swap()
        self.screen.print("\nNow try it on your own app: servedby run --probe -- YOUR-APP")

    async def _swap(self) -> None:
        self._step(f"The provider swaps in {CHEAPER.name}, and keeps the name.")
        self.provider.model, swapped_at, calls = CHEAPER, time.monotonic(), self.provider.calls
        first = await self._until(self._open_incident)
        self._show_last_exchange()
        self._say(f"Incident {first.id}, {first.severity}: {first.summary}", "yellow")
        last = await self._until(self._confirmed_incident)
        self._say(f"Incident {last.id}, {last.severity}: {last.summary}", "bold red")
        self._show_verdict()
        self._step(
            f"Caught: {last.kind}, {time.monotonic() - swapped_at:.1f} s and "
            f"{self.provider.calls - calls} calls after the swap."
        )

    async def _until[T](self, look: Callable[[], T | None]) -> T:
        first = latest = await asyncio.to_thread(self._rounds_so_far)
        idle_looks, slow_at = 0, time.monotonic() + _SLOW_AFTER_S
        while not (found := await asyncio.to_thread(look)):
            rounds = await asyncio.to_thread(self._rounds_so_far)
            idle_looks, latest = (idle_looks + 1) * (rounds == latest), rounds
            if latest - first > _MAX_ROUNDS_A_STEP or idle_looks > _MAX_IDLE_LOOKS:
                raise _StuckError
            if time.monotonic() > slow_at:
                self._say("Still at it: this machine seems busy.", "dim")
                slow_at = math.inf
            await asyncio.sleep(_LOOK_EVERY_S)
        return found

    def _rounds_so_far(self) -> int:
        status = self._status()
        return max((each.id or 0 for each in status.last_rounds), default=0) if status else 0

    def _status(self) -> Status | None:
        with self.store.read() as db:
            everything = statuses(db, time.time())
        return next((each for each in everything if each.record.target.host == self.host), None)

    def _status_once_probes_match(self) -> Status | None:
        status = self._status()
        outcomes = {each.outcome for each in status.valid_rounds} if status else set()
        return status if outcomes == {ProbeOutcome.MATCH} and not self._open_incident() else None

    def _has_traffic_baseline(self) -> bool:
        status = self._status()
        return bool(status and status.drift and status.drift.is_learnt)

    def _confirmed_incident(self) -> Incident | None:
        incident = self._open_incident()
        wanted = (Kind.FINGERPRINT_CHANGED, Severity.CRITICAL)
        return incident if incident and (incident.kind, incident.severity) == wanted else None

    def _open_incident(self) -> Incident | None:
        with self.store.read() as db:
            listed = incidents.listed(db, only_open=True)
        swaps = (each for each in listed if each.kind in SIGNS_OF_A_SWAP)
        return next((each for each in swaps if each.target.host == self.host), None)

    def _show_last_exchange(self) -> None:
        with self.store.read() as db:
            [last] = exchanges.listed(db, limit=1)
        self._say(
            f"Asked for {last.target.model}, answered by {last.served_model}: {last.identity}."
        )

    def _show_verdict(self) -> None:
        if status := self._status():
            ruling = status.ruling
            detail = f" ({say(ruling.detail)})" if ruling.verdict == "match" else ""
            self._say(f"Verdict: {ruling.verdict}, on {ruling.evidence}{detail}.")

    def _step(self, text: str) -> None:
        self.screen.print(f"\n{text}", style="bold")

    def _say(self, text: str, style: str | None = None) -> None:
        self.screen.print(f"  {text}", style=style)
