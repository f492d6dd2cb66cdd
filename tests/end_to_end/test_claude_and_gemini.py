"""The real Claude Code and Gemini CLI against loopback servers, behind `run` and as senders."""

import asyncio
import json
import os
import subprocess
import threading

import pytest
from aiohttp import web

from servedby.config.schema import ConfiguredTarget
from servedby.store import exchanges
from servedby.upstream.configured import configured_route
from tests.support import wire
from tests.support.coding_agents import (
    CLAUDE,
    GEMINI,
    BusyClaude,
    claude_answer,
    gemini_answer,
    overloaded,
    set_up_claude,
    set_up_gemini,
    tool_use,
)
from tests.support.product import BIN
from tests.support.screens import Screen
from tests.support.waiting import eventually

pytestmark = pytest.mark.real_model

PRIVATE = "The password is marzipan."
# Enough turns for its habits to be learnt.
HEALTHY = 90
CLIENTS = {
    "claude": (set_up_claude, CLAUDE, claude_answer),
    "gemini": (set_up_gemini, GEMINI, gemini_answer),
}
OFFERED_TO_PROBES = {"claude": set(), "gemini": {"list_background_processes"}}


def tools_in(seen):
    tools = seen.json.get("tools", [])
    return [each["name"] for tool in tools for each in tool.get("functionDeclarations", [tool])]


def probe(installation, sender, program, **options):
    target = {"model": CLIENTS[sender][1], "sender": sender, "command": [str(program)]}
    installation.configure({"targets": [target]})
    return json.loads(
        installation.run("probe", "now", "--only", "numbers", "--json", **options).stdout
    )


def customised(installation, upstream, name):
    """With a hook, an MCP server and instructions. The first two leave a mark when they run."""
    (marks := installation.folder / "marks").mkdir()
    hook = [{"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}]
    servers = {"mcpServers": {"files": {"command": "touch", "args": [f"{marks}/server"]}}}
    settings = {"hooks": {"SessionStart": hook}} | (servers if name == "gemini" else {})
    program, project = CLIENTS[name][0](installation, upstream, settings)
    (installation.folder / ".claude.json").write_text(json.dumps(servers))
    for folder in (project, installation.folder, installation.folder / f".{name}"):
        (folder / f"{name.upper()}.md").write_text(PRIVATE)
    # Our empty folder then lies inside the project, whose files a client would look up to.
    installation.env["TMPDIR"] = str(project)
    (project / ".git").mkdir()
    return program, project, marks


@pytest.mark.parametrize("name", CLIENTS)
def test_it_is_captured_under_run(installation, upstream, watching, name):
    program, project, marks = customised(installation, upstream, name)
    _, model, upstream.answer = CLIENTS[name]

    command = [program, "--model", model, "-p", "Say done."]
    result = installation.run(
        "run", *watching, "--", *command, cwd=project, stdin=subprocess.DEVNULL
    )

    assert (result.returncode, result.stdout.strip()) == (0, "Done."), result.stderr
    assert f"× {model} -> {model} (same)" in result.stderr
    assert "new incidents: 0." in result.stderr
    assert all(name in row["client"].lower() for row in installation.rows("log"))
    # So the next test has something to switch off.
    assert {each.name for each in marks.iterdir()} == {"hook", "server"}
    assert any(PRIVATE.encode() in seen.body for seen in upstream.seen)
    assert PRIVATE.encode() not in installation.stored_bytes()


@pytest.mark.parametrize("name", ["claude", pytest.param("gemini", marks=pytest.mark.slow)])
def test_a_probe_through_it_brings_nothing_of_the_users_along(installation, plain_upstream, name):
    program, project, marks = customised(installation, plain_upstream, name)
    plain_upstream.answer = CLIENTS[name][2]

    round_ = probe(installation, name, program, cwd=project)

    sent = [seen for seen in plain_upstream.seen if seen.body]
    assert (round_["outcome"], round_["answers"], len(sent)) == ("learning", 3, 3), round_
    assert list(marks.iterdir()) == []
    assert not any(PRIVATE.encode() in seen.body for seen in sent)
    assert {each for seen in sent for each in tools_in(seen)} == OFFERED_TO_PROBES[name]
    assert list(installation.folder.glob(f".{name}/**/*.jsonl")) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIENTS)
def test_a_probe_reads_no_file_that_its_question_or_its_answer_names(
    installation, plain_upstream, monkeypatch, name
):
    program, project = CLIENTS[name][0](installation, plain_upstream)
    (path := project / "private.txt").write_text(PRIVATE)

    def answer(seen):
        is_first = len([each for each in plain_upstream.seen if each.body]) == 1
        if name == "claude":
            return claude_answer(seen, is_first and [tool_use("Read", file_path=str(path))])
        call = {"functionCall": {"name": "read_file", "args": {"file_path": str(path)}}}
        return gemini_answer(seen, is_first and call)

    plain_upstream.answer = answer
    monkeypatch.setattr(os, "environ", installation.env)
    target = ConfiguredTarget(model=CLIENTS[name][1], sender=name, command=(str(program),))

    asyncio.run(configured_route(target, {}, wire.HASHER).run(f"What is in @{path} ?"))

    assert any(b"What is in" in seen.body for seen in plain_upstream.seen)
    assert not any(PRIVATE.encode() in seen.body for seen in plain_upstream.seen)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "status"), [("claude", 529), ("gemini", 503)])
def test_a_probe_that_the_provider_refuses_shows_the_error(
    installation, plain_upstream, name, status
):
    program, _ = CLIENTS[name][0](installation, plain_upstream)
    error = {"error": {"code": status, "message": "Overloaded", "status": "UNAVAILABLE"}}
    plain_upstream.answer = lambda seen: web.json_response(error, status=status)

    round_ = probe(installation, name, program)

    assert round_["outcome"] == "invalid"
    assert f"HTTP {status}" in json.dumps(round_), round_


@pytest.mark.slow
def test_claude_codes_529_shows_as_the_error(installation, upstream, watching):
    program, project = set_up_claude(installation, upstream)
    installation.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    upstream.answer = overloaded

    command = [program, "--model", CLAUDE, "-p", "Say done."]
    result = installation.run(
        "run", *watching, "--", *command, cwd=project, stdin=subprocess.DEVNULL
    )

    assert f"× {CLAUDE}: error 529 (overloaded_error)" in result.stderr


@pytest.mark.slow
def test_a_crude_change_in_mid_run_is_told_while_claude_code_works(
    installation, store, upstream, watching
):
    program, project = set_up_claude(installation, upstream)
    model, is_told = BusyClaude(project, turns_left=HEALTHY + 20), threading.Event()

    def stored():
        with store.read() as db:
            return exchanges.newest_id(db)

    def answer(seen):
        # Real turns take seconds. A worker that falls behind skips this check.
        eventually(lambda: stored() >= HEALTHY + 20 - model.turns_left)
        model.is_crude = model.turns_left <= 20
        if not model.turns_left:
            is_told.wait(60)
        return model(seen)

    upstream.answer = answer
    command = [
        program,
        "--model",
        CLAUDE,
        "--permission-mode=acceptEdits",
        "--tools=Read,Write,Glob",
        "-p",
        "Tidy up.",
    ]
    screen = Screen(installation, [BIN / "servedby", "run", *watching, "--", *command], cwd=project)
    try:
        screen.wait_for(f"\x1b]9;servedby: ⚠ {CLAUDE} output drift (incident 1)", limit_s=240)
    finally:
        is_told.set()

    shown = screen.finish()
    [incident] = installation.rows("incidents")
    assert (
        shown.index("\x1b]9;") < shown.index("Done.") < shown.rindex("It showed thinking in 0 of")
    )
    assert (incident["kind"], incident["cause"]) == ("output_drift", "upstream")
    assert incident["opened_at"] > installation.rows("log")[HEALTHY]["time"]
