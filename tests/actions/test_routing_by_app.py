from dataclasses import replace

import pytest

from servedby.actions import planning
from servedby.actions.delivery import _title_and_body
from servedby.config import Config
from servedby.core.apps import of_app
from servedby.core.findings import Finding, Onset, Recovery, Strength
from servedby.core.phrases import phrase
from servedby.core.words import Evidence, Kind
from servedby.store import actions, incidents, targets
from servedby.verdicts import acceptance
from servedby.verdicts.ledger import record
from tests.support import wire
from tests.support.traffic import START, Pipeline

HOOK = {"to": "webhook", "url": "http://127.0.0.1:9/"}
CONFIG = Config.model_validate(
    {"notify": [HOOK | {"name": "ops"}, *(HOOK | {"name": n, "apps": f"{n}*"} for n in "abc")]}
)

SWAP = Finding(
    detector="words",
    kind=Kind.FINGERPRINT_CHANGED,
    what=phrase("verbatim", text="It changed."),
    onset=Onset(START + 1.5),
    rests_on=Evidence.PROBES,
    strength=Strength.MEASURED,
)


class Scene:
    def __init__(self, store):
        self._store, self._pipeline, self._now, self._told = store, Pipeline(store), START, 0

    def ask(self, app, served="gpt-4o"):
        self._now += 1
        self._pipeline.feed(
            wire.capture(None, wire.chat_answer(served), app_names=(app,), time=self._now)
        )

    def signal(self, signal):
        with self._store.write() as db:
            record(db, targets.listed(db)[0].id, signal, self._now)

    def news(self):
        with self._store.write() as db:
            planning.plan(db, CONFIG, self._now)
            fresh = actions.listed(db)[self._told :]
        self._told += len(fresh)
        return [(e.name, e.payload["event"], e.payload["incident"]["apps"]) for e in fresh]


@pytest.fixture
def scene(store):
    return Scene(store)


def test_a_second_app_that_is_hit_is_told_once_and_a_third_is_not(scene):
    scene.ask("a", "gpt-4o-mini")
    assert scene.news() == [("ops", "opened", ["a"]), ("a", "opened", ["a"])]

    scene.ask("c")
    scene.ask("b", "gpt-4o-mini")
    assert scene.news() == [("ops", "spread", ["a", "b"]), ("b", "opened", ["a", "b"])]
    scene.ask("b", "gpt-4o-mini")
    assert scene.news() == []

    scene.signal(Recovery("names"))
    assert [each[:2] for each in scene.news()] == [(n, "resolved") for n in ("ops", "a", "b")]


def test_apps_that_are_hit_together_make_one_message(scene):
    scene.ask("a1", "gpt-4o-mini")
    scene.ask("a2", "gpt-4o-mini")

    assert scene.news() == [(name, "opened", ["a1", "a2"]) for name in ("ops", "a")]


def test_what_a_probe_finds_hits_every_app_that_uses_the_target(scene):
    scene.ask("a")
    scene.signal(SWAP)
    assert scene.news() == [("ops", "opened", ["a"]), ("a", "opened", ["a"])]

    scene.ask("b")
    assert scene.news() == [("ops", "spread", ["a", "b"]), ("b", "opened", ["a", "b"])]


def test_the_drift_of_two_apps_confirms_nothing_until_a_probe_agrees(scene, store):
    def standing():
        with store.read() as db:
            return [(i.severity, i.apps) for i in incidents.listed(db, only_open=True)]

    scene.ask("a")
    for app in "ab":
        scene.signal(measured(Kind.OUTPUT_DRIFT, app))
    assert standing() == [("warning", ("a",)), ("warning", ("b",))]

    scene.signal(SWAP)
    assert standing() == [("critical", ("a", "b"))]


def measured(kind, app):
    detector = of_app(kind, app)
    return replace(SWAP, kind=kind, rests_on=Evidence.TRAFFIC, detector=detector, app=app)


def test_an_incident_that_joins_another_is_not_said_to_be_over(scene, store, installation):
    scene.ask("a")
    for app in "ba":
        scene.signal(measured(Kind.OUTPUT_DRIFT, app))
    scene.news()

    scene.signal(SWAP)

    assert [each[:2] for each in scene.news()] == [
        ("ops", "escalated"),
        ("a", "opened"),
        ("b", "escalated"),
        ("ops", "resolved"),
        ("a", "resolved"),
    ]
    with store.read() as db:
        last = actions.listed(db)[-1].payload
    title, body = _title_and_body(last, "en")
    assert (title, last["incident"]["resolution"]) == ("[servedby] merged: output drift", "merged")
    assert "It is not over: it goes on in incident 1." in body
    assert "已合并" in _title_and_body(last, "zh")[0]
    assert "resolved" not in installation.invoke("incidents").stdout


def test_accepting_a_swap_opens_nothing_for_the_apps_that_had_joined_it(scene, store):
    scene.ask("a")
    for finding in (
        replace(SWAP, detector="a probe"),
        *(measured(Kind.OUTPUT_DRIFT, a) for a in "ab"),
    ):
        scene.signal(finding)

    with store.write() as db:
        acceptance.accept(db, "api.openai.com", "gpt-4o", START + 9)
        assert [each.resolution for each in incidents.listed(db)] == ["resolved"]


def test_worse_scores_that_turn_out_to_be_a_swap_are_news_again(scene, store):
    scene.ask("a")
    scene.signal(measured(Kind.SCORE_DROP, "a"))
    scene.news()
    with store.write() as db:
        incidents.acknowledge(db, 1, START)

    scene.signal(SWAP)

    assert scene.news() == [(name, "escalated", ["a"]) for name in ("ops", "a")]
    with store.read() as db:
        incident = incidents.one(db, 1)
    assert (incident.severity, incident.is_acknowledged) == ("warning", False)
    scene.ask("a", "gpt-4o-mini")
    assert scene.news() == [(name, "escalated", ["a"]) for name in ("ops", "a")]
