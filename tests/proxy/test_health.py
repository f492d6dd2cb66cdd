"""The admin port's door and what it says of our health, with no worker behind it."""

import asyncio
import os
import socket
from contextlib import ExitStack, suppress

import pytest

from servedby.processes import handover
from servedby.proxy.admin_door import MAX_HELD, AdminDoor
from servedby.proxy.health import Health


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def health(clock):
    return Health(clock)


@pytest.fixture
def door(health):
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        door = AdminDoor(listener, health)
        door.start()
        yield door
        door.stop()


def connect(door):
    return socket.create_connection(door.listener.getsockname(), timeout=20)


def ask(door, path, method="GET"):
    with connect(door) as client, client.makefile("rb") as answer:
        client.sendall(f"{method} {path} HTTP/1.1\r\nHost: any\r\n\r\n".encode())
        head, _, body = answer.read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), body.strip()


def tick(health):
    async def once():
        health.tick()

    asyncio.run(once())


def refused():
    raise ConnectionError("its connection was closed")


def test_ready_means_that_a_request_has_just_passed(door, health, clock):
    health.attempt(lambda: None)
    assert ask(door, "/readyz") == (503, "not ready: it is starting")
    health.has_started = True
    assert ask(door, "/readyz?verbose") == (200, "ready")
    assert ask(door, "/readyz", "HEAD") == (200, "")

    health.attempt(refused)
    assert ask(door, "/readyz")[1].endswith("did not pass: its connection was closed")
    health.attempt(lambda: None)
    clock.now += 16
    tick(health)
    assert ask(door, "/readyz") == (503, "not ready: no request of our own has passed lately")
    health.attempt(lambda: None)
    health.is_draining = True
    assert ask(door, "/readyz") == (503, "not ready: it is draining")
    assert ask(door, "/healthz") == (200, "ok")


def test_a_frozen_loop_is_not_ok(door, health, clock):
    clock.now += 6
    assert ask(door, "/healthz") == (503, "not ok: the proxy's event loop is frozen")
    tick(health)
    assert ask(door, "/healthz") == (200, "ok")


def test_idle_slow_and_waiting_clients_hold_nobody_up(door):
    with ExitStack() as cleanup:
        for start in (b"", b"GET /he", b"GET /metrics HTTP/1.1\r\n\r\n") * (MAX_HELD + 5):
            with suppress(ConnectionError):
                cleanup.enter_context(connect(door)).sendall(start)
        slow = cleanup.enter_context(connect(door))
        for piece in (b"GE", b"T /healthz HTTP/1.1\r\n", b"\r\n"):
            slow.sendall(piece)
            assert ask(door, "/healthz") == (200, "ok")

        assert slow.recv(4096).startswith(b"HTTP/1.1 200")


def share(shared, _pid):
    """Stands in for Windows, where a socket is shared as bytes."""
    return b"%d " % os.dup(shared.fileno())


@pytest.mark.parametrize("is_windows", [False, True])
def test_other_connections_wait_for_a_worker_and_reach_it_unread(door, monkeypatch, is_windows):
    if is_windows:
        monkeypatch.setattr(handover, "_PASSES_DESCRIPTORS", False)
        monkeypatch.setattr(socket.socket, "share", share, raising=False)
        monkeypatch.setattr(
            socket, "fromshare", lambda data: socket.socket(fileno=int(data)), raising=False
        )
    request, (ours, theirs) = b"POST /healthz HTTP/1.1\r\n\r\n", socket.socketpair()

    with connect(door) as client, ours, theirs:
        client.sendall(request)
        assert ask(door, "/healthz") == (200, "ok")
        door.worker = handover.Handover(ours, os.getpid())

        with next(handover.taken(theirs)) as served:
            assert served.recv(4096) == request
            assert served.getpeername() == client.getsockname()
