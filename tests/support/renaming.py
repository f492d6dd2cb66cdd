"""A copy of mitmproxy and h11 in which one name is another, as after an upgrade."""

import os
import re
import shutil
from pathlib import Path

import h11
import mitmproxy


def with_renamed(name, folder):
    """Return a PYTHONPATH that puts the copy first."""
    word, changed = re.compile(rf"\b{name}\b"), 0
    for package in (mitmproxy, h11):
        copy = folder / package.__name__
        shutil.copytree(Path(package.__file__).parent, copy, copy_function=os.symlink)
        for path in copy.rglob("*.py"):
            source, count = word.subn(f"{name}_renamed", path.read_text())
            if count:
                path.unlink()
                path.write_text(source)
                changed += count
    assert changed, f"neither has {name}"
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
