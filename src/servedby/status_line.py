"""What `status --line` prints. It is worded beforehand and kept in the data folder, so that reading
it takes neither the database nor a slow import. Keep the imports here few."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from servedby.core.places import CONFIG_NAME, data_folder, named_config

type Lines = dict[str, dict[str, str]]
"""For `watching`, `stale` and `off`, the line in each language."""

_FRESH_S = 10.0
_LINES, _HEARTBEAT = "line.json", "line.alive"
_PATH_FLAGS = {"--data-dir": "data_dir", "--config": "config"}


def paths_in(arguments: list[str]) -> dict[str, Path] | None:
    """None unless the arguments are plainly `status --line`. The full parser takes the rest."""
    paths, words, rest = {}, [], iter(arguments)
    for argument in rest:
        flag, equals, value = argument.partition("=")
        if flag in _PATH_FLAGS and (value := value if equals else next(rest, "")):
            paths[_PATH_FLAGS[flag]] = Path(value)
        else:
            words.append(argument)
    return paths if words == ["status", "--line"] else None


def show(data_dir: Path | None = None, config: Path | None = None) -> None:
    folder = data_folder(data_dir)
    line = read(folder, _language(config, folder), time.time())
    # A status bar may start us with no locale.
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))


def read(folder: Path, language: str, now: float) -> str:
    try:
        age_s = now - (folder / _HEARTBEAT).stat().st_mtime
        state = "watching" if abs(age_s) < _FRESH_S else "stale"
    except OSError:
        state = "off"
    try:
        return str(json.loads((folder / _LINES).read_bytes())[state][language])
    except (OSError, ValueError, LookupError, TypeError):
        import tomllib

        catalogue = Path(__file__).with_name("messages") / "line.toml"
        return str(tomllib.loads(catalogue.read_text("utf-8"))["line.off"][language])


def write(folder: Path, lines: Lines) -> None:
    """Raises OSError. A reader gets the old lines or the new ones, whole."""
    path, content = folder / _LINES, json.dumps(lines).encode()
    with suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    draft = path.with_suffix(f".{os.urandom(4).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def vouch(folder: Path) -> None:
    """Say that a proxy is watching, and that the lines are up to date. That soon runs out."""
    (folder / _HEARTBEAT).touch()


def stop_vouching(folder: Path) -> None:
    with suppress(OSError):
        (folder / _HEARTBEAT).unlink()


def _language(given: Path | None, folder: Path) -> str:
    """A broken config is for other commands to report, not for every prompt."""
    path = named_config(given) or folder / CONFIG_NAME
    try:
        content = path.read_bytes()
    except OSError:
        return "en"
    if b"zh" not in content.replace(b"\0", b""):  # Windows may have saved it as UTF-16.
        return "en"
    if b"language: zh" in content.splitlines():  # As `config set` writes it. Parsing is slow.
        return "zh"
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        settings = YAML(typ="safe").load(content)
    except (YAMLError, ValueError):
        return "en"
    return "zh" if isinstance(settings, dict) and settings.get("language") == "zh" else "en"
