"""A real pseudo-terminal, and all that is written to it."""

import os
import pty
import termios
import threading
from contextlib import suppress

from tests.support.waiting import eventually


class Screen:
    def __init__(self, installation, command, **options):
        self._keyboard, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (30, 120))
        self._written = b""
        self.process = installation.spawn(
            command,
            # Opening it makes it the new session's controlling terminal.
            preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)),
            **{"stdin": terminal, "stdout": terminal, "stderr": terminal} | options,
        )
        os.close(terminal)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self._written += data

    @property
    def text(self):
        return self._written.decode(errors="replace")

    def wait_for(self, text, limit_s=60):
        eventually(lambda: text in self.text or self.process.poll() is not None, limit_s)
        assert text in self.text

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def finish(self, limit_s=60):
        self.process.wait(limit_s)
        self._reader.join(limit_s)
        os.close(self._keyboard)
        return self.text
