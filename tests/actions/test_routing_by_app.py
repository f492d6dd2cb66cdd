from dataclasses import replace

import pytest

from servedby.actions import planning
from servedby.config import Config
from servedby.core.apps import of_app
from servedby.core.findings import Finding, Onset, Recovery, Strength
from servedby.core.phrases import phrase
from servedby.core.words import Evidence, Kind
from servedby.store import actions, incidents, targets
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
    drift = replace(SWAP, kind=Kind.OUTPUT_DRIFT, rests_on=Evidence.TRAFFIC)
    for app in "ab":
        scene.signal(replace(drift, detector=of_app(drift.kind, app), app=app))
    assert standing() == [("warning", ("a",)), ("warning", ("b",))]

    scene.signal(SWAP)
    assert standing() == [("critical", ("a", "b"))]
