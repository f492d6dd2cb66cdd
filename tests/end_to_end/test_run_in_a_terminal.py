"""`run` tells of an incident while its program has the screen."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support import needs, wire
from tests.support.product import BIN
from tests.support.screens import Screen
from tests.support.waiting import eventually

TITLE = "servedby: ⚠ gpt-4o downgraded (incident 1)"
ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"


@pytest.fixture
def notices(installation):
    """What a stand-in for the desktop's program was given."""
    (folder := installation.folder / "bin").mkdir()
    (path := folder / "notices").touch()
    for name in ("notify-send", "osascript"):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >> {path}\n')
        (folder / name).chmod(0o755)
    for name in ("TMUX", "VTE_VERSION"):
        installation.env.pop(name, None)
    installation.env |= {"PATH": f"{folder}:{installation.env['PATH']}", "TERM": "xterm"}
    return path


@pytest.fixture
def run(upstream, watching, notices):
    """The command for a full-screen program, which is given a smaller model and waits for Enter."""
    upstream.answer = lambda seen: wire.chat_answer("gpt-4o-mini")

    def command(*flags, key=wire.KEY):
        ask = ["curl", "-so/dev/null", "--json", json.dumps(wire.chat_request())]
        ask += ["-H", f"Authorization: Bearer {key}", f"{upstream.url}/v1/chat/completions"]
        script = f"printf '{ENTER}working'; {shlex.join(ask)}; read _; printf '{LEAVE}'"
        return [str(BIN / "servedby"), "run", *watching, *flags, "--", "sh", "-c", script]

    return command


def test_the_user_is_told_at_once_and_the_screen_is_untouched(installation, run, notices):
    screen = Screen(installation, run())

    eventually(notices.read_text)
    screen.type("\n")

    before, during, after = re.split(f"{re.escape(ENTER)}|{re.escape(LEAVE)}", screen.finish())
    assert before.endswith("\x1b[22;2t")
    assert during.startswith(f"working\x1b]2;{TITLE}\a\x1b]9;{TITLE}. Account ")
    assert re.sub("\x1b][^\a]*\a", "", during) == "working\a\r\n"
    assert after.startswith("\x1b]2;\a\x1b[23;2tservedby: exchanges: 1; new incidents: 1.")
    assert notices.read_text().count(TITLE) == 1


def test_a_pipe_gets_no_escapes_and_a_login_is_told_why_it_has_no_probes(
    installation, run, notices
):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    screen = Screen(installation, run("--probe", key="sk-ant-oat01-dummy-0123456789"), **streams)

    assert b"subscription" in screen.process.stderr.readline()
    eventually(notices.read_text)
    eventually(lambda: "It gets no probes" in installation.invoke("status").stdout)
    screen.type("\n")

    output, errors = screen.process.communicate(timeout=60)
    assert (output.decode(), screen.finish()) == (f"{ENTER}working{LEAVE}", "\r\n")
    assert b"\x1b" not in errors
    assert b"It gets no probes" in errors


@pytest.mark.slow
def test_notices_can_be_turned_off_and_work_with_a_running_proxy(installation, proxy, run, notices):
    quiet = Screen(installation, run("--no-notices"))
    installation.logged(1)
    installation.configure({"run_notices": "title"})
    titled = Screen(installation, run())

    titled.wait_for(TITLE)
    for screen in (quiet, titled):
        screen.type("\n")

    assert re.findall("\x1b.", quiet.finish()) == ["\x1b[", "\x1b["]
    assert "\x1b]9" not in titled.finish()
    assert "already open: 1." in titled.text
    assert notices.read_text() == ""


@pytest.mark.slow
def test_tmux_passes_the_notice_on_and_gets_its_title_back(installation, run):
    (settings := installation.folder / "tmux.conf").write_text("set -g allow-passthrough on")
    tmux = [needs.program("tmux"), "-u", "-S", installation.folder / "socket", "-f", settings]
    script = f"printf '\x1b]2;mine\a'; {shlex.join(run())}; read _"

    def title():
        ask = [*tmux, "display", "-p", "#{pane_title}"]
        return subprocess.run(ask, capture_output=True, text=True).stdout.strip()

    screen = Screen(installation, [*tmux, "new", "sh", "-c", script])
    try:
        screen.wait_for(f"\x1b]9;{TITLE}")
        assert title() == TITLE
        screen.type("\r")
        eventually(lambda: title() == "mine")
    finally:
        subprocess.run([*tmux, "kill-server"])
