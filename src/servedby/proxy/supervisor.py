"""Runs the worker process, feeds it from the outbox, and replaces it when it dies or hangs.

It works in threads of its own, so that a full pipe can never stall the proxy's event loop.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from servedby.addons.sink import ALL_HOSTS
from servedby.core.blocks import Blocks
from servedby.core.errors import locate
from servedby.core.shortages import shortage_behind
from servedby.core.steering import Directive
from servedby.core.words import GapReason
from servedby.patches.fitting import FITTING
from servedby.processes.handover import Handover, handle_of, inherited
from servedby.processes.pipe import (
    HEARTBEAT_S,
    Batches,
    Done,
    Lender,
    Start,
    Steer,
    Vitals,
    receive,
    send,
    widen,
)
from servedby.processes.speed import release_memory
from servedby.proxy.admin_door import AdminDoor
from servedby.proxy.health import Health
from servedby.proxy.outbox import Outbox

log = logging.getLogger(__name__)

# A batch costs the worker as much as five exchanges do.
_BATCH_S = 0.2
# After this long without traffic, a capture goes at once, or its span could overtake it.
_QUIET_AFTER_S = 60.0
_POLL_S = 0.05
_SILENCE_LIMIT_S = 60.0
_FLUSH_LIMIT_S = 15.0
_EXIT_LIMIT_S = 15.0
_RESTART_PAUSES_S = (0.1, 0.5, 2.0, 10.0)
_HEALTHY_AFTER_S = 60.0

type _Process = subprocess.Popen[bytes]


class Supervisor:
    def __init__(
        self,
        setup: Start,
        admin: socket.socket | None,
        outbox: Outbox,
        blocks: Blocks,
        on_directives: Callable[[list[Directive]], None],
    ) -> None:
        self.setup, self.is_config_current, self.health = setup, True, Health()
        self._door = AdminDoor(admin, self.health) if admin else None
        self._on_directives = on_directives
        self._outbox, self._blocks = outbox, blocks
        self._lenders: dict[str, str] = {}
        self._heard_at = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def start(self) -> None:
        if self._door:
            self._door.start()
        self._thread.start()

    def restate(self, setup: Start) -> None:
        self.setup = setup

    def stop(self) -> None:
        """Block until the outbox is stored and the worker is gone."""
        self.health.is_draining = True
        deadline = time.monotonic() + _FLUSH_LIMIT_S
        while len(self._outbox) and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        self._stopping.set()
        self._thread.join()
        self.health.stop()
        if self._door:
            self._door.stop()
        if left := len(self._outbox):
            log.error("Stopped with %d records that could not be stored.", left)

    def _supervise(self) -> None:
        restarts = quick_deaths = 0
        while not self._stopping.is_set():
            started_at = time.monotonic()
            try:
                with ExitStack() as cleanup:
                    ending = f"exit status {self._run_worker(restarts, cleanup)}"
            except (OSError, RuntimeError, MemoryError) as error:
                if shortage := shortage_behind(error):
                    self._outbox.note_gap(GapReason.OUT_OF_RESOURCES, ALL_HOSTS)
                ending = (
                    shortage.explanation if shortage else getattr(error, "strerror", locate(error))
                )
            self._outbox.take_back()
            self.health.has_started = True
            if self._stopping.is_set():
                return
            log.warning("The worker stopped (%s). Restarting it; traffic is unaffected.", ending)
            if time.monotonic() - started_at > _HEALTHY_AFTER_S:
                quick_deaths = 0
            self._stopping.wait(_RESTART_PAUSES_S[min(quick_deaths, len(_RESTART_PAUSES_S) - 1)])
            restarts, quick_deaths = restarts + 1, quick_deaths + 1

    def _run_worker(self, restarts: int, cleanup: ExitStack) -> int:
        shared, handover = [], None
        if self._door:
            ours, theirs = map(cleanup.enter_context, socket.socketpair())
            shared = [self._door.listener, theirs]
        process = subprocess.Popen(
            # -P keeps the user's own files in the current folder from shadowing our imports.
            [sys.executable, "-P", "-m", "servedby.worker.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Our matrices are small, and idle BLAS threads would spin on the proxy's cores.
            # One heap for all threads keeps the worker small.
            env={"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", **os.environ},
            pass_fds=inherited(shared),
            # Ctrl-C is for the proxy, which then drains the worker. In a session of its own,
            # Linux would ignore its niceness.
            process_group=0 if os.name == "posix" else None,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        start = replace(self.setup, restarts=restarts, lenders=dict(self._lenders))
        if self._door:
            start = replace(start, admin_sockets=tuple(handle_of(s, process.pid) for s in shared))
            theirs.close()
            handover = Handover(ours, process.pid)
            cleanup.callback(setattr, self._door, "worker", None)
        self._heard_at = time.monotonic()
        ready = threading.Event()
        pumps = [
            threading.Thread(target=self._feed, args=(process, start, ready), daemon=True),
            threading.Thread(target=self._listen, args=(process, ready, handover), daemon=True),
        ]
        try:
            for pump in pumps:
                pump.start()
        except RuntimeError:  # There is no thread to be had.
            process.kill()
            process.wait()
            for pump in filter(threading.Thread.is_alive, pumps):
                pump.join()
            raise
        while process.poll() is None and not self._stopping.wait(_BATCH_S):
            if time.monotonic() - self._heard_at > _SILENCE_LIMIT_S:
                process.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_LIMIT_S)
        process.kill()
        for pump in pumps:
            pump.join()
        return process.wait()

    def _feed(self, process: _Process, start: Start, ready: threading.Event) -> None:
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            widen(process.stdin)
            send(process.stdin, start)
            batches = Batches(process.stdin)
            told, told_vitals, told_at, busy_until = start.resolved, None, 0.0, 0.0
            while process.returncode is None and not self._stopping.is_set():
                is_quiet = ready.is_set() and time.monotonic() > busy_until
                (self._outbox.has_new_capture if is_quiet else self._stopping).wait(_BATCH_S)
                if (setup := self.setup).resolved is not told:
                    told = setup.resolved
                    send(process.stdin, setup)
                vitals = Vitals(
                    self._outbox.used_bytes,
                    self.is_config_current,
                    not self.health.why_not_ready(),
                    tuple(FITTING.misfits),
                )
                # Unchanged too: the worker serves the panel, which must know if we are frozen.
                if vitals != told_vitals or time.monotonic() - told_at > HEARTBEAT_S:
                    send(process.stdin, told_vitals := vitals)
                    told_at = time.monotonic()
                items = self._outbox.take() if ready.is_set() else []
                busy_until = time.monotonic() + _QUIET_AFTER_S if items else busy_until
                batches.send(items, self._blocks.kept())
                del items  # Or their bodies would stay until the next batch.

    def _listen(self, process: _Process, ready: threading.Event, handover: Handover | None) -> None:
        assert process.stdout is not None
        with process.stdout:
            for message in receive(process.stdout):
                self._heard_at = time.monotonic()
                ready.set()
                self.health.has_started = True
                if self._door:
                    self._door.worker = handover
                match message:
                    case Done(0):  # Its heartbeat is as good a clock as any.
                        release_memory()
                    case Done(items):
                        self._outbox.acknowledge(items)
                    case Steer(directives):
                        self._on_directives(directives)
                    case Lender(host, account):
                        self._lenders[host] = account
