"""Accepts at the admin port, in a thread of its own: neither loop nor worker can hold it up.

It answers `/healthz` and `/readyz` itself. Any other connection goes to the worker unread, so
that no body passes through the proxy, and the worker sees the real peer.
"""

import errno
import os
import re
import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress

from servedby.processes.handover import Handover
from servedby.proxy.health import Health

MAX_HELD = 128
_HEALTH_LINE = re.compile(rb"(GET|HEAD) /(healthz|readyz)[ ?]")
_LONGEST_START = len(b"HEAD /healthz ")
_MAX_HEAD_BYTES = 2**14
_SILENCE_LIMIT_S = 60.0
_SPARE_DESCRIPTORS = 4
_BUSY_POLL_S, _IDLE_POLL_S = 0.02, 0.25
_HEAD = (
    "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n"
    "Cache-Control: no-store\r\nCross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n"
)


class AdminDoor:
    def __init__(self, listener: socket.socket, health: Health) -> None:
        self.listener, self._health = listener, health
        self.worker: Handover | None = None
        """While there is none, connections wait, so that a scrape outlasts a restart."""
        self._selector = selectors.DefaultSelector()
        self._unsorted: dict[socket.socket, float] = {}
        self._half_read: list[socket.socket] = []
        self._waiting: deque[socket.socket] = deque()
        # Given up when all others are in use, so that we can still say so.
        self._spares: list[int] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def start(self) -> None:
        self.listener.setblocking(False)
        self._selector.register(self.listener, selectors.EVENT_READ)
        self._keep_spares()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        for each in (*self._unsorted, *self._waiting):
            each.close()
        self._selector.close()
        while self._spares:
            os.close(self._spares.pop())

    def _serve(self) -> None:
        while not self._stopping.is_set():
            is_busy = self._half_read or self._waiting
            ready = self._selector.select(_BUSY_POLL_S if is_busy else _IDLE_POLL_S)
            # What was only peeked at stays readable, so these are polled and not selected.
            again, self._half_read = self._half_read, []
            for key, _ in ready:
                if key.fileobj is self.listener:
                    self._accept()
                else:
                    again.append(self._selector.unregister(key.fileobj).data)
            for connection in again:
                self._sort(connection)
            self._hand_over()
            self._drop_the_oldest()
            if not self._unsorted:
                self._keep_spares()

    def _accept(self) -> None:
        try:
            connection = self._next_connection()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            self._stopping.wait(_BUSY_POLL_S)
            return
        connection.setblocking(False)
        self._unsorted[connection] = time.monotonic()
        self._selector.register(connection, selectors.EVENT_READ, connection)

    def _next_connection(self) -> socket.socket:
        while True:
            try:
                return self.listener.accept()[0]
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE) or not self._spares:
                    raise
                os.close(self._spares.pop())

    def _keep_spares(self) -> bool:
        with suppress(OSError):
            while len(self._spares) < _SPARE_DESCRIPTORS:
                self._spares.append(os.open(os.devnull, os.O_RDONLY))
        return len(self._spares) == _SPARE_DESCRIPTORS

    def _sort(self, connection: socket.socket) -> None:
        try:
            head = connection.recv(_MAX_HEAD_BYTES, socket.MSG_PEEK)
        except OSError:
            head = b""
        asked = _HEALTH_LINE.match(head)
        is_whole = b"\n\r\n" in head or b"\n\n" in head or len(head) == _MAX_HEAD_BYTES
        if head and not is_whole and (asked or len(head) < _LONGEST_START):
            self._half_read.append(connection)
            return
        del self._unsorted[connection]
        if head and not asked:
            self._waiting.append(connection)
            return
        with connection, suppress(OSError):
            if asked:
                connection.recv(len(head))  # To close on unread bytes would reset the connection.
                connection.send(self._answer(asked[2], has_body=asked[1] == b"GET"))

    def _answer(self, route: bytes, *, has_body: bool) -> bytes:
        if route == b"healthz":
            good, why_not = "ok", self._health.why_not_alive()
        elif self._keep_spares():
            good, why_not = "ready", self._health.why_not_ready()
        else:
            good, why_not = "ready", "it has run out of file descriptors"
        body = (f"not {good}: {why_not}\n" if why_not else f"{good}\n").encode()
        head = _HEAD.format("503 Service Unavailable" if why_not else "200 OK", len(body))
        return head.encode() + body * has_body

    def _hand_over(self) -> None:
        with suppress(OSError):  # It has died, or is far behind.
            while self._waiting and (worker := self.worker):
                worker.give(self._waiting[0])
                self._waiting.popleft().close()

    def _drop_the_oldest(self) -> None:
        while len(self._waiting) > MAX_HELD:
            self._waiting.popleft().close()
        for connection, accepted_at in list(self._unsorted.items()):
            is_recent = time.monotonic() - accepted_at < _SILENCE_LIMIT_S
            if is_recent and len(self._unsorted) <= MAX_HELD:
                return
            if connection in self._half_read:
                self._half_read.remove(connection)
            else:
                self._selector.unregister(connection)
            del self._unsorted[connection]
            connection.close()
