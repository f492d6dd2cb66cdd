"""Reads the items of a long JSON list one by one, through a window on the file.

Parsers that stream by themselves, such as ijson, give up at the first bad byte, and recordings are
often cut off or broken in one place. So the standard parser is given one item at a time.
"""

import codecs
import json
import re
from collections.abc import Iterator
from enum import Enum
from io import BufferedReader
from typing import Any

from servedby.core.limits import MAX_ENTRY_BYTES

_READ_BYTES = 2**20
# No pattern that we look for, and no token but a string, is longer.
_MARGIN_CHARS = 1024
_ITEM_OR_END = re.compile(r"[^\s,]")
_VISIBLE = re.compile(r"\S")
_FIRST_KEY = re.compile(r'\{\s*("\w+")')
_UNDECODED = re.compile("[\udc80-\udcff]")
_PARSER = json.JSONDecoder(strict=False)


class Unreadable(Enum):
    BROKEN = "it is cut off, or not a JSON object"
    NOT_UTF8 = "it is not UTF-8 text; save the file as UTF-8"
    TOO_LARGE = f"it is larger than {MAX_ENTRY_BYTES >> 20} MB"


class JsonStream:
    def __init__(self, file: BufferedReader) -> None:
        # A byte that is not text spoils its own item, and no other.
        decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)))
        self._file, self._decoder = file, decoder("surrogateescape")
        self._text, self._at = "", 0

    def enter_list(self, key: str) -> bool:
        """Go to the first list of this name. Return whether the file is an object that has one."""
        first = self._go_to(_VISIBLE)
        if not first or first[0] != "{":
            return False
        if opening := self._go_to(re.compile(rf'"{key}"\s*:\s*\[')):
            self._at = opening.end()
        return opening is not None

    def items(self) -> Iterator[Any | Unreadable]:
        while (first := self._go_to(_ITEM_OR_END)) and first[0] != "]":
            yield self._item()

    def _item(self) -> Any | Unreadable:
        while True:
            try:
                item, end = _PARSER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_at_edge = error.pos > len(self._text) - _MARGIN_CHARS
                if not is_at_edge and not error.msg.startswith("Unterminated string"):
                    return self._skip(Unreadable.BROKEN)
                if (held := len(self._text) - self._at) >= MAX_ENTRY_BYTES:
                    return self._skip(Unreadable.TOO_LARGE)
                # Doubling the window keeps the work on a long item linear.
                if not self._read(min(held, MAX_ENTRY_BYTES - held)):
                    return self._skip(Unreadable.BROKEN)
            except (ValueError, RecursionError):
                return self._skip(Unreadable.BROKEN)
            else:
                start, self._at = self._at, end
                is_text = self._text.isascii() or not _UNDECODED.search(self._text, start, end)
                return item if is_text else Unreadable.NOT_UTF8

    def _skip(self, why: Unreadable) -> Unreadable:
        """A tool starts all its items with the same key. Without one, the rest is lost."""
        key = _FIRST_KEY.match(self._text, self._at)
        self._at += 1
        self._go_to(re.compile(rf"\{{\s*{key[1]}\s*:" if key else r"(?!)"))
        return why

    def _go_to(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move to the next match, or else to the end of the file."""
        while not (found := pattern.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - _MARGIN_CHARS)
            if not self._read():
                self._at = len(self._text)
                return None
        self._at = found.start()
        return found

    def _read(self, at_least: int = 0) -> bool:
        """Drop what lies behind, and take in more. Return whether there was any."""
        data = self._file.read(max(at_least, _READ_BYTES))
        self._text, self._at = self._text[self._at :] + self._decoder.decode(data), 0
        return bool(data)
