"""What `run` tells, and how it writes to a real pseudo-terminal."""

import os
import pty
import time

import pytest

from servedby.cli.notices import Lookout
from servedby.cli.run_summary import about_probing, summary
from servedby.cli.terminal import Terminal
from servedby.config import Config
from servedby.core.words import Outcome
from tests.support import wire
from tests.support.traffic import Pipeline


def feed(store, asked, served, ago_s=0):
    request, answer = wire.chat_request(asked), wire.chat_answer(served)
    Pipeline(store).feed(wire.capture(request, answer, time=time.time() - ago_s))


def look(store, lookout):
    with store.read() as db:
        return lookout.look(db)


def summarised(store):
    with store.read() as db:
        return summary(db, time.time() - 30, [], is_shared=False, probing=False)


def written(environment, act):
    screen, device = pty.openpty()
    act(terminal := Terminal(device, environment))
    terminal.close()
    with os.fdopen(screen, "rb", buffering=0) as file:
        return b"".join(iter(lambda: read_some(file), b"")).decode()


def read_some(file):
    try:
        return file.read(65536)
    except OSError:  # Linux's way to say that the other end is closed.
        return b""


@pytest.mark.parametrize(
    ("environment", "escapes"),
    [
        ({}, "\x1b]9;a. b;c\a\a"),
        ({"TERM": "foot"}, "\x1b]777;notify;a;b,c\a\a"),
        ({"TMUX": "yes"}, "\x1bPtmux;\x1b\x1b]9;a. b;c\a\x1b\\\a"),
    ],
)
def test_a_notice_takes_the_terminals_form(environment, escapes):
    assert written(environment, lambda terminal: terminal.notify("a", "b;c")) == escapes


def test_an_upstreams_text_cannot_end_the_escape():
    text = "a\a\x1b[2J\x9c\r\n\u202e" + "x" * 5000

    shown = written({}, lambda terminal: terminal.set_title(text))

    title = shown.removeprefix("\x1b[22;2t\x1b]2;").removesuffix("\a\x1b]2;\a\x1b[23;2t")
    assert (title.isprintable(), len(title)) == (True, 200)


def test_an_incident_is_told_once_and_its_end_clears_the_title(installation, store):
    lookout = Lookout(time.time() - 30, "en")
    feed(store, "gpt-5", "gpt-5")
    assert look(store, lookout) == (None, [])

    feed(store, "gpt-5", "gpt-5-mini")
    title, [notice] = look(store, lookout)
    assert title == notice.title == "servedby: ⚠ gpt-5 downgraded (incident 1)"
    assert "gpt-5-mini answered" in notice.body
    assert look(store, lookout) == (title, [])

    installation.invoke("baseline", "accept", "gpt-5")
    assert look(store, lookout) == ("servedby: no open incident", [])


def test_a_note_interrupts_nobody(store):
    feed(store, "gpt-4o", "gpt-4o-2024-08-06")
    feed(store, "gpt-4o", "gpt-4o-2024-11-20")

    assert [each.severity for each in Pipeline(store).incidents()] == ["info"]
    assert look(store, Lookout(0, "en")) == (None, [])


def test_an_older_incident_is_told_when_its_model_is_used_again(store):
    feed(store, "gpt-5", "gpt-5-mini", ago_s=600)
    lookout = Lookout(time.time() - 30, "zh")
    feed(store, "o3", "o3")
    assert look(store, lookout) == (None, [])

    feed(store, "gpt-5", "gpt-5")

    assert look(store, lookout)[0] == "servedby：⚠ gpt-5 已降级（事件 1）"


def test_the_summary_has_incidents_that_were_already_open(store):
    feed(store, "gpt-5", "gpt-5-mini", ago_s=600)
    assert "#1 (already open since" in summarised(store)[2]

    feed(store, "gpt-4o", "gpt-4o-mini")

    counts, _, new, earlier, _ = summarised(store)
    assert counts == "exchanges: 1; new incidents: 1; already open: 1."
    assert new.startswith("#2 model_mismatch: ")
    assert "gpt-5-mini answered" in earlier


@pytest.mark.parametrize(
    ("capture", "shown"),
    [
        ({"status": 529, "response": {"error": {"type": "busy"}}}, "error 529 (busy)"),
        ({"status": 502, "response": b"<html>"}, "error 502"),
        ({"response": {"error": {"code": "quota"}}}, "error (quota)"),
        (
            {"status": None, "chunks": [], "cut_short": Outcome.FAILED, "failure": "refused"},
            "failed (refused)",
        ),
    ],
)
def test_the_summary_shows_an_error_as_the_error(store, capture, shown):
    Pipeline(store).feed(wire.capture(**capture, time=time.time()))

    assert summarised(store)[1] == f"1 × gpt-4o: {shown}"


def test_what_probing_will_do_is_said_for_the_client_that_is_run():
    def said(program, **config):
        return about_probing(Config.model_validate(config), (program,))

    on, targets = {"enabled": True}, [{"model": "gpt-5", "sender": "codex"}]
    assert said("claude") is None
    assert "sender: claude}]'" in said("/bin/claude", probes=on, targets=targets)
    assert "subscription" in said("python", probes=on)
    assert "gpt-5 go through your own client" in said("codex", probes=on, targets=targets)
