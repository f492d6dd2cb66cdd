"""The commands and recipes of docs/coding-agent.md, run as they are written."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support import needs, wire
from tests.support.coding_agents import (
    CLAUDE,
    DUMMY_KEY,
    claude_answer,
    overloaded,
    set_up_claude,
)
from tests.support.product import BIN
from tests.support.screens import Screen
from tests.support.waiting import eventually

PAGE = (needs.ROOT / "docs/coding-agent.md").read_text()
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
RECIPES = dict(BLOCKS)
MODEL = "claude-opus-5"


@pytest.fixture(autouse=True)
def on_the_path(installation):
    (folder := installation.folder / "bin").mkdir()
    (folder / "notify-send").symlink_to(needs.program("true"))
    installation.env |= {"PATH": f"{folder}:{BIN}:{installation.env['PATH']}", "TERM": "xterm"}
    installation.env.pop("TMUX", None)
    return folder


def steps():
    """Each command, and what the page shows for it."""
    for kind, block in BLOCKS:
        if kind == "sh":
            yield from ((line, "...") for line in block.splitlines())
        elif kind == "console":
            yield from (each.split("\n", 1) for each in re.split(r"(?m)^\$ ", block)[1:])


def evened(text):
    """Without what differs from run to run."""
    return " ".join(re.sub(r"\d\d:\d\d:\d\d|\b[0-9a-f]{12}\b|msg_001[0-2]", "_", text).split())


def test_the_walkthrough_runs_as_written(
    installation, on_the_path, upstream, upstream_ca, monkeypatch
):
    def answer(seen):
        number = len(upstream.seen)
        served = MODEL if number < 10 else "claude-haiku-4-5"
        return (
            overloaded(seen) if number == 5 else wire.messages_answer(served, id=f"msg_{number:04}")
        )

    upstream.answer = answer
    installation.configure(f"watch: ['{upstream.host}']\nupstream_ca: {upstream_ca}\n")
    request = json.dumps(wire.chat_request(MODEL, max_tokens=100))
    ask = ["curl", "-s", "-H", f"x-api-key: {DUMMY_KEY}", "--json", request]
    script = shlex.join([*ask, *[f"{upstream.url}/v1/messages"] * 12])
    (on_the_path / "claude").write_text(f"#!/bin/sh\n{script} > /dev/null\n")
    (on_the_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", installation.env["PATH"])
    monkeypatch.chdir(installation.folder)

    for command, shown in steps():
        program, *arguments = shlex.split(command)
        if arguments[0] == "run":
            code, output = (ran := installation.run(*arguments)).returncode, ran.stderr
        else:
            code, output = (ran := installation.invoke(*arguments)).exit_code, ran.output

        assert (program, code) == ("servedby", 0), output
        pattern = ".*".join(re.escape(evened(part)) for part in shown.split("..."))
        output = evened(output.replace(upstream.host, "relay.example.com"))
        assert re.fullmatch(pattern, output), output
    assert "claude-haiku-4-5" in (installation.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("shell", "file"),
    [("bash", ".bashrc"), ("zsh", ".zshrc"), ("fish", ".config/fish/config.fish")],
)
def test_a_prompt_shows_the_line(installation, shell, file):
    (path := installation.folder / file).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(RECIPES[shell])
    # Or fish would begin to read every man page.
    (installation.folder / ".local/share/fish/generated_completions").mkdir(parents=True)
    installation.env = {
        name: value for name, value in installation.env.items() if "XDG" not in name
    }

    screen = Screen(installation, [needs.program(shell), "-i"], cwd=installation.folder)
    try:
        screen.wait_for("servedby: not watching")
    finally:
        screen.process.kill()


def test_tmux_shows_the_line(installation):
    (installation.folder / ".tmux.conf").write_text(RECIPES["tmux"])
    tmux = [needs.program("tmux"), "-S", installation.folder / "socket"]

    screen = Screen(installation, [*tmux, "new", "cat"])
    try:
        screen.wait_for("servedby: not watching")
    finally:
        subprocess.run([*tmux, "kill-server"])


@pytest.mark.slow
@pytest.mark.real_model
def test_claude_codes_own_screen_shows_the_line_and_the_notice(installation, upstream, watching):
    program, project = set_up_claude(installation, upstream, json.loads(RECIPES["json"]))
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    (installation.folder / ".claude.json").write_text(json.dumps(answered))
    installation.env |= {"TERM": "xterm-256color", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1"}
    upstream.answer = lambda seen: claude_answer(seen, model="claude-haiku-4-5")
    tmux = [needs.program("tmux"), "-u", "-S", installation.folder / "socket"]
    alarm = f"servedby: ⚠ {CLAUDE} downgraded (incident 1)"

    def ask(*command):
        return subprocess.run([*tmux, *command], capture_output=True, text=True).stdout

    command = ["servedby", "run", *watching, "--", program, "--model", CLAUDE, "Say done."]
    Screen(installation, [*tmux, "new", *command], cwd=project)
    try:
        eventually(lambda: alarm in ask("capture-pane", "-p"))
        eventually(lambda: alarm in ask("display", "-p", "#{pane_title}"))
        shown = ask("capture-pane", "-p")
    finally:
        ask("kill-server")

    assert "Done." in shown
    assert "answered" not in shown
