import subprocess
import sys

import pytest

from servedby.config import Config
from servedby.worker.ingest import Ingest
from tests.support import wire


def imported_by(installation, *arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    result = subprocess.run(
        command, env=installation.env, capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("command", ["status", "log", "--help"])
def test_reading_commands_load_neither_mitmproxy_nor_numpy(installation, store, command):
    Ingest(store, wire.HASHER, Config())([wire.capture()])

    imported = imported_by(installation, "-m", "servedby", command)

    assert "click" in imported
    assert not imported & {"mitmproxy", "numpy"}


def test_the_proxy_leaves_the_workers_libraries_to_the_worker(installation):
    imported = imported_by(installation, "-c", "import servedby.cli, servedby.proxy.server")

    assert "mitmproxy" in imported
    assert not imported & {"numpy", "sqlalchemy", "aiohttp"}
