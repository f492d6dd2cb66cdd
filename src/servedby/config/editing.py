"""Reads and changes one key of the config, for `servedby config` and the panel."""

import difflib
import io
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from servedby.config.documents import Document, check_document, parse_document, parse_yaml
from servedby.config.schema import Config
from servedby.config.secrets import Secret
from servedby.config.values import ActivityRule
from servedby.core.errors import SetupError
from servedby.core.times import duration_text

_HIDDEN = "(hidden)"


def as_written(value: Any, name: str = "") -> Any:
    """A setting as a user would write it. A secret that stands in the file itself is left out."""
    match value:
        case Secret():
            return _HIDDEN if value.value else value.model_dump(mode="json", exclude_none=True)
        case BaseModel():
            fields = type(value).model_fields.items()
            return {each.alias or key: as_written(getattr(value, key), key) for key, each in fields}
        case ActivityRule(seconds, turns):
            return f"turns:{turns}" if turns else duration_text(seconds) if seconds else "off"
        case float() if name.endswith("_s"):
            return duration_text(value)
        case dict():
            return {key: as_written(each) for key, each in value.items()}
        case tuple() if type(value) is tuple:
            return [as_written(each) for each in value]
        case None | bool() | int() | float():
            return value
    return str(getattr(value, "pattern", value))


def get_key(config: Config, key: str) -> Any:
    node = as_written(config)
    for part in _parts(key):
        if not isinstance(node, dict) or part not in node:
            close = difflib.get_close_matches(part, node if isinstance(node, dict) else [], n=1)
            fix = f"Did you mean {close[0]}?" if close else "`servedby config get` lists them."
            raise SetupError(f"There is no key {key}. {fix}")
        node = node[part]
    return node


def parse_value(text: str) -> Any:
    try:
        return YAML(typ="safe").load(text) if text.strip() else text
    except (YAMLError, ValueError):
        return text  # Such as *.example.com, which YAML takes for an alias.


def set_keys(path: Path, changes: Mapping[str, Any], check: Callable[[Config], None]) -> None:
    """None removes a key. Comments stay, and the file is untouched unless the result is valid."""
    old = parse_document(path) if path.exists() else Document(path, "", None)
    is_json = path.suffix.lower() == ".json" or old.text.lstrip().startswith("{")
    data = (old.data if is_json else parse_yaml(path, old.text)) or {}
    if not isinstance(data, dict):
        raise SetupError(f"{path}: expected keys and values (key: value)")
    # A file of nothing but comments parses to nothing.
    preamble = f"{old.text.rstrip()}\n".lstrip() if old.data is None else ""
    for key, value in changes.items():
        if not _put(data, _parts(key), value):
            get_key(Config(), key)  # A misspelt key must not pass for restored.
    text = json.dumps(data, indent=2, default=str) + "\n" if is_json else preamble + _yaml(data)
    # Without its text, an error names no line of a file that was never written.
    check(check_document(replace(old, text="", data=data), Config, if_empty={}))
    _replace(path.resolve(), text)


def _parts(key: str) -> list[str]:
    """Model names, which have dots of their own, are the keys under `prices` and some `models`."""
    for holder in ("prices.", "models.aliases.", "models.allow."):
        if key.startswith(holder):
            name, _, last = key.removeprefix(holder).rpartition(".")
            is_price = holder == "prices." and last in ("input", "output", "cached_input")
            return [*holder.split(".")[:-1], *([name, last] if is_price else [key[len(holder) :]])]
    return key.split(".")


def _put(node: dict[str, Any], parts: list[str], value: Any) -> bool:
    """False if it was to be removed, and was not there."""
    *parents, last = parts
    for part in parents:
        if isinstance(node.get(part), list):
            raise SetupError(f"{part} is a list. Set it whole, such as '[a, b]'.")
        if not isinstance(node.get(part), dict):
            node[part] = {}
        node = node[part]
    if value is not None:
        node[last] = value
    elif last in node:
        del node[last]
    else:
        return False
    return True


def _yaml(data: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(data, text)
    return text.getvalue() if data else ""


def _replace(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, whole."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(text, encoding="utf-8")
            draft.chmod(path.stat().st_mode if path.exists() else 0o600)
            if path.exists() and not os.access(path, os.W_OK):
                raise SetupError(f"Cannot write {path}: it is read-only.")
            draft.replace(path)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
