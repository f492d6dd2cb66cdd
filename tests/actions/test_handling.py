"""Acknowledging, closing and expiring incidents."""

import time
from random import Random

import pytest

from servedby.actions import handling, steering
from servedby.config import Config
from servedby.core.findings import Note
from servedby.core.times import DAY_S
from tests.support import wire
from tests.support.chats import Chatter, Clock, three_apps
from tests.support.traffic import App, Pipeline

WEEK_S = 7 * DAY_S


def downgraded(key=wire.KEY, **more):
    request, answer = wire.chat_request("gpt-5"), wire.chat_answer("gpt-5-mini")
    return wire.capture(request, answer, key=key, **more)


def states(installation):
    return [(row["state"], row["acknowledged"]) for row in installation.rows("incidents")]


def close(store, incident):
    with store.write() as db:
        handling.close(db, incident, Note("closed", time.time()))


def expire(store, after_s):
    with store.write() as db:
        return handling.expire(db, WEEK_S, time.time() + after_s)


def test_each_touches_one_incident_and_keeps_its_note(installation, store):
    Pipeline(store).feed(downgraded(), downgraded("sk-another-0123456789"))

    installation.invoke("ack", "#1", "--note", "Asked the relay", "--by", "on-call")
    assert states(installation) == [("open", True), ("open", False)]
    assert {row["verdict"] for row in installation.rows("status")} == {"downgraded"}

    [closed] = installation.rows("close", "2", "-m", "[red]Key\x1b retired")
    assert states(installation) == [("open", True), ("resolved", False)]
    assert (closed["resolution"], closed["notes"][0]["text"]) == ("closed", "[red]Key\x1b retired")
    assert {row["verdict"] for row in installation.rows("status")} == {"downgraded", "learning"}
    shown = installation.invoke("incidents").stdout
    assert "Acknowledged by on-call" in shown
    assert ": [red]Key  retired" in shown

    assert "already resolved" in installation.invoke("close", "2", "-m", "Again").stdout
    assert installation.rows("incidents")[1] == closed


@pytest.mark.parametrize("command", ["ack", "close"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["7"], 'the id "7"'), (["p1"], 'the id "p1"'), (["1", "-m", "x" * 2001], "2,001 characters")],
)
def test_bad_input_changes_nothing(installation, store, command, arguments, cause):
    Pipeline(store).feed(downgraded())
    result = installation.invoke(command, *arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert states(installation) == [("open", False)]


def test_a_closed_fault_that_goes_on_opens_anew_and_counts_afresh(store):
    pipeline = Pipeline(store)
    pipeline.feed(*(downgraded() for _ in range(5)))
    close(store, *pipeline.incidents())
    pipeline.feed(downgraded())
    assert [(each.state, each.onset.bad) for each in pipeline.incidents()] == [
        ("resolved", 5),
        ("open", 1),
    ]


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize(
    ("kind", "fault"), [("cache_collapse", {"hit_rate": 0}), ("reasoning_spike", {"spike": 516})]
)
def test_a_detector_that_speaks_only_once_speaks_again(store, kind, fault, goes_on):
    pipeline, app = Pipeline(store), App()
    healthy = {name: getattr(app, name) for name in fault}
    pipeline.feed(*app.captures(300))
    vars(app).update(fault)
    pipeline.feed(*app.captures(120))
    close(store, next(each for each in pipeline.incidents() if each.kind == kind))

    vars(app).update(fault if goes_on else healthy)
    pipeline.feed(*app.captures(120))
    own = [state for each, _, state in pipeline.kinds() if each == kind]
    assert own == ["resolved"] + ["open"] * goes_on


@pytest.mark.parametrize("goes_on", [True, False])
def test_closed_drift_is_held_against_the_same_baseline(store, goes_on):
    pipeline, clock = Pipeline(store), Clock()
    usual, terse = (Chatter(Random(n), clock=clock, sentences=n) for n in (6, 1))
    pipeline.feed(*usual.captures(220), *terse.captures(60))
    close(store, *pipeline.incidents())

    pipeline.feed(*(terse if goes_on else usual).captures(60))
    assert [each.state for each in pipeline.incidents()] == ["resolved"] + ["open"] * goes_on


def test_one_apps_incident_closes_and_expires_alone(store):
    pipeline, (billing, search, _) = Pipeline(store), three_apps(1)
    pipeline.feed(*billing.captures(210), *search.captures(210))
    billing.sentences, search.sentences = 3, 12
    pipeline.feed(*billing.captures(70), *search.captures(70))
    close(store, pipeline.incidents()[0])
    pipeline.feed(*billing.captures(70))
    quiet_since = time.time()
    pipeline.feed(*billing.captures(1))
    with store.write() as db:
        handling.expire(db, 0, quiet_since)
    assert [(each.apps, each.resolution) for each in pipeline.incidents()] == [
        (("billing",), "closed"),
        (("search",), "expired"),
        (("billing",), None),
    ]


def test_a_closed_kind_of_broken_answer_is_not_reopened_by_one_more(store):
    def empty(number):
        request = wire.chat_request() | {"messages": [{"role": "user", "content": f"Hi {number}"}]}
        return wire.capture(request, wire.chat_answer(text=""))

    pipeline = Pipeline(store)
    pipeline.feed(*map(empty, range(10)))
    close(store, *pipeline.incidents())
    pipeline.feed(empty(10))
    assert [each.state for each in pipeline.incidents()] == ["resolved"]
    pipeline.feed(*map(empty, range(11, 20)))
    assert [each.state for each in pipeline.incidents()] == ["resolved", "open"]


def test_only_a_quiet_targets_incident_expires(installation, store):
    pipeline, now = Pipeline(store), time.time()
    pipeline.feed(downgraded(time=now), downgraded("sk-in-use-0123456789", time=now))
    asked, answered = wire.chat_request("gpt-5"), wire.chat_answer("gpt-5")
    pipeline.feed(wire.capture(asked, answered, key="sk-in-use-0123456789", time=now + 3 * DAY_S))
    assert expire(store, WEEK_S - 60) == []

    [news] = expire(store, WEEK_S + 60)
    assert str(news).startswith("Incident 1 expired")
    assert [row["resolution"] for row in installation.rows("incidents")] == ["expired", None]
    assert "its traffic had stopped" in installation.invoke("explain", "1").stdout
    assert "its traffic had stopped" in installation.invoke("report").stdout


def test_an_old_recordings_incident_counts_from_its_import(store):
    Pipeline(store).feed(downgraded(time=time.time() - 100 * DAY_S))
    assert expire(store, 0) == []
    assert len(expire(store, WEEK_S + 60)) == 1


def test_a_halt_outlasts_quiet_and_an_ack_but_not_a_close(installation, store):
    config = Config.model_validate({"actions": [{"do": "halt"}]})

    def halts():
        with store.write() as db:
            steering.apply(db, steering.changes(db, config.all_actions), time.time())
            return len(steering.directives(db))

    Pipeline(store).feed(downgraded())
    assert halts() == 1
    assert expire(store, 2 * WEEK_S) == []
    installation.invoke("ack", "1")
    assert halts() == 1
    installation.invoke("close", "1")
    assert halts() == 0
