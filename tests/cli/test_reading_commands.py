import subprocess
import sys
import time

import pytest

from servedby.config import Config
from servedby.worker.ingest import Ingest
from tests.support import wire


@pytest.fixture
def filled(installation, store):
    now = time.time()
    Ingest(store, wire.HASHER, Config())(
        [
            wire.capture(time=now - 60, response=wire.chat_answer("gpt-4o-mini")),
            wire.capture(time=now - 9000),
            wire.capture(wire.chat_request("[bold]x\x1b[2J"), time=now),
        ]
    )
    return installation


@pytest.mark.parametrize("command", [["log"], ["status"], ["incidents"], ["baseline", "list"]])
def test_commands_work_before_there_is_any_data(installation, command):
    assert installation.rows(*command) == []
    assert installation.invoke(*command).stdout.startswith("No ")


def test_log_is_oldest_first_and_a_limit_keeps_the_latest(filled):
    def identities(*flags):
        return [row["identity"] for row in filled.rows("log", *flags)]

    assert identities() == ["same", "downgraded", "opaque"]
    assert identities("--limit", 2) == identities("--since", "2h") == ["downgraded", "opaque"]
    assert filled.rows("log")[0]["time"].endswith("Z")


def test_terminal_output_tells_the_story_and_text_stays_text(filled):
    log, status, incidents = (filled.invoke(name).stdout for name in ("log", "status", "incidents"))

    assert "[bold]x\ufffd[2J" in log
    assert "\x1b" not in log + status
    assert "asked for gpt-4o, and gpt-4o-mini answered" in status
    assert incidents.startswith("#1  critical  model_mismatch  open since")


def test_the_data_folder_can_be_named_before_or_after_the_command(filled, tmp_path):
    data_dir, filled.env["SERVEDBY_DATA_DIR"] = filled.data_dir, str(tmp_path / "empty")

    assert filled.rows("log") == []
    assert len(filled.rows("--data-dir", data_dir, "log")) == 3
    assert len(filled.rows("log", "--data-dir", data_dir)) == 3


def test_accepting_needs_a_known_model(filled):
    assert filled.invoke("baseline", "accept", "gpt-9").exit_code == 2
    assert "Incidents resolved: 1" in filled.invoke("baseline", "accept", "gpt-4o").stdout
    assert filled.rows("incidents", "--open") == []


def test_bad_usage_and_bad_config_exit_with_2(installation):
    assert installation.invoke("log", "--since", "yesterday").exit_code == 2
    assert installation.invoke("serve", "--upstream", "relay.example.com").exit_code == 2
    installation.configure("lisen: 8080")
    result = installation.invoke("status", "--json")
    assert (result.exit_code, result.stdout) == (2, "")


def test_reading_commands_leave_heavy_libraries_unloaded(filled):
    for command in ("status", "log", "--help"):
        imports = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "servedby", command],
            env=filled.env,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        assert " click\n" in imports
        assert not any(f" {name}\n" in imports for name in ("mitmproxy", "numpy", "alembic"))
