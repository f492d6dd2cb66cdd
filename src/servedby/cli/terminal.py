"""Reaches the user past a full-screen program, by escapes that move no cursor and draw nothing."""

import os
from collections.abc import Mapping
from contextlib import suppress

from servedby.text.markup import printable

# xterm's stack of titles. Terminals that lack it ignore these.
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"
_BELL = "\a"
# Short enough that the terminal takes each write in one piece.
_MAX_CHARS = 200


class Terminal:
    def __init__(self, descriptor: int, environment: Mapping[str, str]) -> None:
        self._descriptor, self._environment = descriptor, environment
        self._is_title_saved, self._title = False, ""

    @classmethod
    def find(cls, environment: Mapping[str, str]) -> "Terminal | None":
        """None if our output goes to files or pipes."""
        own = next(filter(os.isatty, (2, 1)), None)
        if own is None or environment.get("TERM") == "dumb":
            return None
        try:
            # The program shares ours, and may make it non-blocking, which would split a write.
            return cls(os.open(os.ttyname(own), os.O_WRONLY | os.O_NOCTTY), environment)
        except (OSError, AttributeError):  # After `su`, and on Windows.
            return cls(os.dup(own), environment)

    def save_title(self) -> None:
        """Call it before the program starts, which may use the same stack."""
        self._is_title_saved = self._write(_SAVE_TITLE)

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._is_title_saved = self._is_title_saved or self._write(_SAVE_TITLE)
            if self._write(_command(2, _text(title))):
                self._title = title

    def notify(self, title: str, body: str) -> None:
        """Some terminals know both forms, and would show it twice."""
        term = self._environment.get("TERM", "")
        if "VTE_VERSION" in self._environment or term.startswith(("rxvt", "foot")):
            escape = _command(777, "notify", *(_text(x).replace(";", ",") for x in (title, body)))
        else:
            escape = _command(9, _text(f"{title}. {body}"))
        if "TMUX" in self._environment:
            escape = "\x1bPtmux;" + escape.replace("\x1b", "\x1b\x1b") + "\x1b\\"
        self._write(escape + _BELL)

    def close(self) -> None:
        # Where there is no stack, an empty title brings back the terminal's default.
        cleared = _command(2, "") if self._title else ""
        if self._is_title_saved:
            self._write(cleared + _RESTORE_TITLE)
        os.close(self._descriptor)

    def _write(self, escapes: str) -> bool:
        """In one call, so that the program's own output cannot land inside."""
        with suppress(OSError, AttributeError):
            if os.tcgetpgrp(self._descriptor) != os.getpgrp():
                return False  # We are a background job, and the terminal is another's.
        try:
            os.write(self._descriptor, escapes.encode(errors="replace"))
        except OSError:  # The window was closed.
            return False
        return True


def _command(number: int, *parts: str) -> str:
    return f"\x1b]{number};{';'.join(parts)}\a"


def _text(text: str) -> str:
    """A control character would end the escape, and let an upstream write to the terminal."""
    return printable(text if len(text) <= _MAX_CHARS else text[: _MAX_CHARS - 1] + "…")
