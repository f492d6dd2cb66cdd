"""Finds the operator's folders (`probes/` and the rest) in a wheel or in a checkout."""

from pathlib import Path

FOLDERS = ("addons", "grafana", "probes", "proxy")
_PACKAGE = Path(__file__).resolve().parent.parent


def bundled(relative_path: str) -> Path:
    in_wheel = _PACKAGE / "_bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent.parent) / relative_path
