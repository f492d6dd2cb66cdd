"""Traffic that goes on while a test breaks something, and ways to break the product from inside."""

import threading
import time
from contextlib import contextmanager

import httpx2

from tests.support import wire
from tests.support.waiting import eventually

# Loaded by each of the product's processes. Files beside it switch the faults on.
SITE = """
import pathlib, sys, time

here, real_time = pathlib.Path(__file__).parent, time.time
time.time = lambda: real_time() + float((here / "step").read_text() or 0)

if "servedby.worker.main" in sys.orig_argv:
    from servedby.checks import registry

    def faulty(seen, memory):
        if (here / "raise").exists():
            raise ValueError(seen.reading.request_json, seen.reading.capture.request_headers)
        if (here / "hang").exists():
            (here / "hang").unlink()
            time.sleep(10**6)
        return iter(())

    registry.CHECKS = (faulty, *registry.CHECKS)
    if (here / "impatient").exists():
        from servedby.worker import intake

        intake._STUCK_AFTER_S = 1
elif (here / "impatient").exists():
    from servedby.proxy import supervisor

    supervisor._SILENCE_LIMIT_S = 15
"""


class Saboteur:
    def __init__(self, installation):
        self._folder = installation.folder / "site"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(SITE)
        self.set_clock(0)
        installation.env["PYTHONPATH"] = str(self._folder)

    def set_clock(self, ahead_s):
        (self._folder / "draft").write_text(str(ahead_s))
        (self._folder / "draft").replace(self._folder / "step")

    def hang_a_detector_once(self):
        (self._folder / "hang").touch()
        (self._folder / "impatient").touch()

    @contextmanager
    def detector_raising(self):
        (self._folder / "raise").touch()
        yield
        (self._folder / "raise").unlink()


class Steady:
    """Use it in a `with` block, at whose end no request may have failed."""

    def __init__(self, proxy, upstream, *, until_refused=False):
        self.answered_at, self.failures = [], []
        self._is_over, self._until_refused = False, until_refused
        self._thread = threading.Thread(target=self._send, args=(proxy, upstream))

    def __enter__(self):
        self._thread.start()
        self.goes_on()
        return self

    def __exit__(self, *_):
        self._is_over = True
        self._thread.join()
        assert self.failures == [] or self._until_refused

    def __len__(self):
        return len(self.answered_at)

    def goes_on(self, requests=20):
        wanted = len(self) + requests
        eventually(lambda: len(self) >= wanted or self.failures)

    def _send(self, proxy, upstream):
        url = f"{upstream.url}/v1/chat/completions"
        with proxy.client() as client:
            while not (self._is_over or self.failures):
                try:
                    client.post(url, json=wire.chat_request()).raise_for_status().json()
                    self.answered_at.append(time.monotonic())
                except (httpx2.HTTPError, OSError, ValueError) as error:
                    self.failures.append(error)
                time.sleep(0.02)
