"""Real parts that some tests need. Without one a test skips on a laptop, and fails in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PARTS = ROOT / ".tools" / "real"

IS_PATCHED = os.environ.get("SERVEDBY_PATCHES") != "false"
patches = pytest.mark.skipif(not IS_PATCHED, reason="It tests what a patch does.")


def _missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or _missing(f"{name} is not on PATH")


def real_part(relative_path):
    path = PARTS / relative_path
    return path if path.exists() else _missing(f"{relative_path} is missing: run `make real-parts`")


def shared(relative_path):
    path = ROOT.parent / "shared" / relative_path
    if not path.exists():
        pytest.skip(
            f"../shared/{relative_path} is other people's data, and is not in this checkout"
        )
    return path
