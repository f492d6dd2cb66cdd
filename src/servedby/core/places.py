"""Where the data folder and the config are. It is apart from `datadir`, which is slow to import."""

import os
from pathlib import Path

CONFIG_NAME = "config.yaml"


def data_folder(given: Path | None) -> Path:
    root = given or Path(os.environ.get("SERVEDBY_DATA_DIR") or "~/.servedby")
    return expanded(root).absolute()


def named_config(given: Path | None) -> Path | None:
    named = given or os.environ.get("SERVEDBY_CONFIG")
    return expanded(Path(named)) if named else None


def expanded(path: Path) -> Path:
    """Unlike Path.expanduser, it leaves an unknown user's ~ alone instead of raising."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
