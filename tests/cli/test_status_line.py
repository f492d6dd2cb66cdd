import os
import subprocess
import sys
import time

import pytest

from servedby import status_line
from servedby.actions import glance
from servedby.core.capture import Gap
from servedby.core.datadir import DataDir
from servedby.core.words import GapReason
from servedby.store import gaps
from tests.support import wire
from tests.support.traffic import Pipeline
from tests.support.waiting import eventually

DOWNGRADED = "⚠ gpt-4o downgraded (incident 1)"


def exchange(asked="gpt-4o", served="gpt-4o", ago_s=0, **more):
    return wire.capture(
        wire.chat_request(asked), wire.chat_answer(served), time=time.time() - ago_s, **more
    )


def line(installation):
    return installation.invoke("status", "--line").stdout.removesuffix("\n")


@pytest.fixture
def watched(installation, store):
    """Feeds exchanges as a live worker would, and returns the line."""

    def feed(*captures):
        Pipeline(store).feed(*captures)
        with store.read() as db:
            glance.publish(db, DataDir(installation.data_dir), time.time())
        status_line.vouch(installation.data_dir)
        return line(installation)

    return feed


@pytest.mark.parametrize(
    ("config", "shown"),
    [
        (None, "servedby: not watching"),
        ("language: zh", "servedby：未在监测"),
        ({"language": "zh"}, "servedby：未在监测"),
        ("notify: [{to: desktop, language: zh}]", "servedby: not watching"),
        ("language: [zh", "servedby: not watching"),
    ],
)
def test_with_no_data_it_says_so_and_creates_nothing(installation, config, shown):
    if config:
        installation.configure(config)
    command = [sys.executable, "-X", "importtime", "-m", "servedby", "status", "--line"]

    result = subprocess.run(command, env=installation.env | {"LC_ALL": "C"}, capture_output=True)

    imported = {each.rpartition("|")[2].strip() for each in result.stderr.decode().splitlines()}
    assert (result.returncode, result.stdout.decode()) == (0, f"{shown}\n")
    assert "json" in imported
    assert not imported & {"click", "pydantic", "sqlalchemy", "jinja2", "rich", "asyncio"}
    assert not installation.data_dir.exists()


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ("--data-dir a status --line --config=b", {"data_dir": "a", "config": "b"}),
        ("status --line --json", None),
        ("status --line --data-dir", None),
        ("run -- status --line", None),
    ],
)
def test_only_the_plain_command_takes_the_short_way(arguments, paths):
    found = status_line.paths_in(arguments.split())

    assert (found and {name: str(path) for name, path in found.items()}) == paths


def test_it_follows_the_verdict_in_both_languages(installation, watched):
    assert watched() == "servedby: watching, no recent traffic"
    assert watched(exchange(served=None)) == "servedby: gpt-4o learning"
    assert watched(exchange()) == "servedby: gpt-4o as claimed"
    assert watched(exchange(served="gpt-4o-mini")) == f"servedby: {DOWNGRADED}"
    assert watched(exchange("o3", "o3")) == f"servedby: {DOWNGRADED}"

    installation.configure({"language": "zh"})

    assert line(installation) == "servedby：⚠ gpt-4o 已降级（事件 1）"


def test_old_traffic_is_no_ground_for_fine(watched):
    assert watched(exchange(ago_s=7200)) == "servedby: watching, no recent traffic"


@pytest.mark.parametrize("shift_s", [-60, 60])
def test_a_line_that_nobody_vouches_for_is_not_fine(installation, watched, shift_s):
    watched(exchange())

    os.utime(installation.data_dir / "line.alive", (time.time() + shift_s,) * 2)

    assert line(installation) == "servedby: unknown, the proxy is not reporting"


def test_a_damaged_file_is_not_fine(installation, watched):
    watched(exchange())

    (installation.data_dir / "line.json").write_text("[]")

    assert line(installation) == "servedby: not watching"


def test_an_error_shows_as_the_error_until_the_next_answer(watched):
    error = {"error": {"type": "overloaded_error"}}
    refused = wire.capture(response=error, status=529, time=time.time() - 1)

    assert watched(exchange(ago_s=2), refused) == "servedby: gpt-4o error 529 (overloaded_error)"
    assert watched(exchange()) == "servedby: gpt-4o as claimed"


def test_unobserved_traffic_is_told(watched, store):
    with store.write() as db:
        gaps.add(db, Gap(GapReason.CLIENT_TLS, "api.openai.com", 1, time.time()))

    assert watched() == "servedby: traffic is passing unobserved"
    assert watched(exchange()) == "servedby: gpt-4o as claimed; some traffic unobserved"


def test_the_model_in_use_comes_before_one_that_was_left(watched):
    watched(exchange("gpt-5", "gpt-5-mini"), exchange(served="gpt-4o-mini", ago_s=7200))

    assert watched() == "servedby: ⚠ gpt-5 downgraded (incident 1, and 1 more)"


def test_a_name_cannot_act_in_a_prompt_or_in_tmux(watched):
    name = "a$(id)`id`#(id)%n\\e" + "x" * 10

    assert watched(exchange(name, name)) == "servedby: a__id__id___id__n_exxxxxxxxxx as claimed"


def test_commands_keep_it_right_while_no_proxy_runs(installation):
    wire.write_har(path := installation.folder / "day.har", [exchange(served="gpt-4o-mini")])

    installation.invoke("import", path)
    assert line(installation) == f"servedby: not watching; last seen: {DOWNGRADED}"

    installation.invoke("baseline", "accept", "gpt-4o")
    assert line(installation) == "servedby: not watching"


def test_it_follows_a_real_proxy_on_postgresql(installation, postgres, upstream, watching):
    installation.configure({"database": postgres.new_database()})
    proxy = installation.serve(*watching)

    proxy.chat(upstream)
    eventually(lambda: line(installation) == "servedby: gpt-4o as claimed")
    upstream.answer = lambda seen: wire.chat_answer("gpt-4o-mini")
    proxy.chat(upstream)
    proxy.stop()

    assert line(installation) == f"servedby: not watching; last seen: {DOWNGRADED}"


@pytest.mark.slow
def test_it_is_not_fine_while_an_exchange_cannot_be_stored(installation, proxy, upstream, store):
    proxy.chat(upstream)
    eventually(lambda: "as claimed" in line(installation))
    upstream.answer = lambda seen: wire.chat_answer("gpt-4o-mini")

    with store.write():
        proxy.chat(upstream)
        eventually(lambda: "not reporting" in line(installation))

    eventually(lambda: line(installation) == f"servedby: {DOWNGRADED}")
