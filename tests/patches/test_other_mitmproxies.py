"""Traffic passes on a mitmproxy that is not the one we wrote the patches for."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import wire
from tests.support.needs import ROOT
from tests.support.renaming import with_renamed
from tests.support.upstream import Lockstep

UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
# The internals that each patch uses. Those of `rehearsal` fail every check that is played in it.
USED = {
    "interim_responses": "read_headers maybe_extract_at_most Http1Client",
    "expect_continue": (
        "state_wait_for_request_headers send_response state_stream_request_body state_errored "
        "SendHttp"
    ),
    "early_answers": "send_response",
    "trailers": "make_body_reader read_eof",
    "error_pages": "make_error_response",
    "injected_messages": "relay_messages client_ws server_ws frame_buf",
    "uploads": (
        "handle_protocol_error start_request_stream state_consume_request_body request_body_buf"
    ),
    "client_streams": "LiveConnectionHandler",
    "late_cancels": "server_event",
    "crashes": "close_connection",
    "direct_hooks": "_iter_hooks trigger_event safecall",
    "inline_hooks": "_handle_event",
    "joined_writes": "_handle_event SendData",
    "unchecked_fields": "MessageData",
    "spare_copies": "_Option _default fork",
    "growing_frames": "WebsocketConnection",
    "tls_slices": "send_data receive_data",
    "chunk_relay": (
        "_bytes_in_chunk _bytes_to_discard _reading_trailer _paused _server_event_lock "
        "start_response_stream server_state client_state state_stream_response_body state_done "
        "read_body body_reader stream_id child_layer timeout_watchdog register_activity "
        "server_event transports"
    ),
    "upload_relay": "_remaining",
    "finished_exchanges": "flow_done",
    "closed_connections": "handle_client handle_connection",
    "idle_drains": "drain_writers transports",
    "direct_chunks": "handle_connection",
    "closed_upstreams": "get_connection connections",
    "idle_connections": "on_timeout",
}
RENAMES = [
    pytest.param(patch, name, marks=[] if name == "_bytes_in_chunk" else [pytest.mark.slow])
    for patch, names in USED.items()
    for name in names.split()
]


def test_private_names_are_used_only_in_patches_and_each_is_renamed_here():
    def private_names(package):
        sources = [path.read_text() for path in (ROOT / "src/servedby" / package).glob("*.py")]
        return set(re.findall(r"(?<!\bself)(?<!\bcls)\.(_[a-z]\w*)\b(?! import)", "".join(sources)))

    assert private_names("addons") | private_names("proxy") == set()
    of_asyncio = {"_waiter"}
    assert private_names("patches") - of_asyncio <= set(" ".join(USED.values()).split())


@pytest.mark.parametrize(("patch", "name"), RENAMES)
def test_a_renamed_internal_costs_its_patch_and_no_request(
    installation, upstream, watching, patch, name
):
    installation.env["PYTHONPATH"] = with_renamed(name, installation.folder / "upgraded")
    installation.env["SERVEDBY_PATCHES"] = "true"
    proxy, chunks = installation.serve(*watching), wire.chat_stream()
    assert f"Running without the patch {patch}," in proxy.output
    stream, url = Lockstep(chunks), f"{upstream.url}/v1/chat/completions"
    upstream.answer = lambda _: stream

    with proxy.client() as client, client.stream("POST", url, json=wire.chat_request()) as answer:
        for sent, received in zip(chunks, answer.iter_raw(), strict=True):
            assert received == sent
            stream.next()

    assert installation.logged(1)[0]["outcome"] == "ok"
    assert proxy.metric("servedby_patch_misfit", patch=patch) == 1


@pytest.mark.slow
@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_oldest_and_the_newest_that_we_allow(tmp_path, age):
    def run(*command, **variables):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(list(map(str, command)), check=True, cwd=ROOT, env=env | variables)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [allowed] = [each for each in project["dependencies"] if each.startswith("mitmproxy")]
    wanted = allowed.replace(">=", "==") if age == "oldest" else allowed
    python = tmp_path / "venv/bin/python"
    run(UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv")
    install = [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
    run(*install, wanted, "--group", "dev", "--editable", ".[postgres]")
    run(UV, "pip", "show", "--python", python, "mitmproxy")

    tests = [python, "-m", "pytest", "-q", "-m", "not slow", "@tests/request_path.txt"]
    tests += ["--basetemp", tmp_path / "runs"]
    run(*tests, "tests/patches/test_fitting.py", SERVEDBY_PATCHES="true")
    run(*tests, SERVEDBY_PATCHES="false")
