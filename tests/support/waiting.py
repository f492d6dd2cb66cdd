"""Waits for a condition. The limits only stop a broken test from hanging; nothing is timed."""

import itertools
import os
import socket
import time
import urllib.request

# Below the range that the system hands out, and apart for each pytest-xdist worker.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw9")[2:])
_PORTS = itertools.cycle(range(20_000 + _WORKER * 1000, 21_000 + _WORKER * 1000))
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(look, limit_s=60):
    deadline = (looked_at := time.monotonic()) + limit_s
    while not (found := look()):
        now = time.monotonic()
        assert now < deadline, f"still {found!r} after {limit_s} s"
        # A costly look must leave the CPU to what it is waiting for.
        time.sleep(min(max(0.05, 4 * (now - looked_at)), 0.5))
        looked_at = time.monotonic()
    return found


def free_port():
    for port in _PORTS:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError


def fetch(url):
    """The text at a loopback URL, or None while it does not answer with success."""
    try:
        with _DIRECT.open(url, timeout=20) as response:
            return response.read().decode()
    except OSError:
        return None
