"""Installed outside the checkout, it works. CI tries the wheel, and `make test-slow` every way."""

import shutil
import subprocess
import sys

import pytest

from tests.support import needs
from tests.support.needs import ROOT

UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
WAYS = [
    pytest.param(source, installer, python, marks=[] if is_first else [pytest.mark.slow])
    for python in ("3.12", "3.13")
    for installer in ("uv tool", "pip")
    for source in ("wheel", "sdist", "git")
    for is_first in [(source, installer, python) == ("wheel", "uv tool", "3.12")]
]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--quiet", "--out-dir", folder, ROOT)
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize(("source", "installer", "python"), WAYS)
def test_an_installed_copy_catches_the_swap(installation, sources, source, installer, python):
    home = installation.folder
    program = sys.executable if python == "3.12" else needs.real_part("python313/bin/python3.13")
    if installer == "pip":
        run(program, "-m", "venv", home)
        run(home / "bin/pip", "install", "--quiet", "--no-compile", sources[source])
    else:
        places = [f"UV_TOOL_DIR={home}/tools", f"UV_TOOL_BIN_DIR={home}/bin"]
        run("env", *places, UV, "tool", "install", "--quiet", "--python", program, sources[source])

    def servedby(*arguments):
        return run(home / "bin/servedby", *arguments, cwd=home, env=installation.env)

    assert "Caught: fingerprint_changed" in servedby("demo", "--once")
    assert "NODE_OPTIONS" in servedby("env")
    servedby("files", "ours")
    for name in (
        "grafana/alerts/servedby.rules.yml",
        "grafana/dashboards/overview.json",
        "probes/canaries/core.yaml",
    ):
        assert (home / "ours" / name).read_bytes() == (ROOT / name).read_bytes()
    assert "<html" in servedby("report", "--format", "html")
    assert list(home.rglob("site-packages/servedby/admin/panel/index.html"))
