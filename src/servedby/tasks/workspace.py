"""A folder that a model may read, list and search, and never change or leave."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

_MAX_FILE_BYTES = 100_000
_MAX_SEARCHED_BYTES = 2**20
_MAX_FILES = 20_000
_MAX_LINES = 200
_MAX_LINE_CHARS = 300
# Whatever a tool returns is sent to the provider.
_PRIVATE = re.compile(r"\.(git|ssh|aws|netrc|npmrc|pypirc|env(\..*)?)|.*\.(pem|key)", re.IGNORECASE)


class WorkspaceError(Exception):
    """The message is for the model."""


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path
    """With its links resolved."""

    def read(self, name: str) -> str:
        if not (path := self._inside(name)).is_file():
            raise WorkspaceError(f"{name} is not a file")
        text = _text(path, _MAX_FILE_BYTES)
        return text + "\n[The rest is left out.]" * (path.stat().st_size > _MAX_FILE_BYTES)

    def list(self, name: str) -> str:
        return _some(str(path.relative_to(self.root)) for path in self._files(name))

    def search(self, name: str, wanted: str) -> str:
        """For plain text: a model's regular expression could run for ever."""
        return _some(
            f"{path.relative_to(self.root)}:{number}: {line[:_MAX_LINE_CHARS]}"
            for path in self._files(name)
            if "\0" not in (text := _text(path, _MAX_SEARCHED_BYTES))
            for number, line in enumerate(text.splitlines(), 1)
            if wanted.casefold() in line.casefold()
        )

    def _inside(self, name: str) -> Path:
        try:
            path = Path(os.path.realpath(self.root / name.lstrip("/")))
            if self._is_open(path) and path.exists():
                return path
        except (OSError, ValueError):
            pass
        raise WorkspaceError(f"there is no {name} in the workspace")

    def _is_open(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and not any(
            map(_PRIVATE.fullmatch, path.relative_to(self.root).parts)
        )

    def _files(self, name: str) -> Iterator[Path]:
        start = self._inside(name)
        paths = iter([start]) if start.is_file() else _walk(start)
        for path in islice(paths, _MAX_FILES):
            if self._is_open(Path(os.path.realpath(path))) and os.path.isfile(path):  # noqa: PTH113
                yield path


def _walk(start: Path) -> Iterator[Path]:
    for folder, folders, files in start.walk():
        folders[:] = sorted(name for name in folders if not _PRIVATE.fullmatch(name))
        yield from (folder / name for name in sorted(files))


def _text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            return file.read(limit).decode(errors="replace")
    except OSError:
        return "[It cannot be read.]"


def _some(lines: Iterator[str]) -> str:
    shown = list(islice(lines, _MAX_LINES + 1))
    shown[_MAX_LINES:] = ["[More are left out.]"] * (len(shown) > _MAX_LINES)
    return "\n".join(shown).encode(errors="replace").decode() or "Nothing was found."
