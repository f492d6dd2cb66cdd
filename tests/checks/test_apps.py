"""Several apps on one key, each with baselines of its own."""

import random
from dataclasses import replace

import pytest

from servedby.core.apps import MAX_APPS
from servedby.core.times import DAY_S
from servedby.store import drift, states
from servedby.verdicts.acceptance import accept_app
from tests.support import wire
from tests.support.chats import mixed, three_apps
from tests.support.traffic import START, App

HOST = "api.openai.com"


def standing(pipeline):
    return [(each.kind, each.apps, each.state) for each in pipeline.incidents()]


def learn(pipeline, apps):
    for app in apps:
        pipeline.feed(*app.captures(210))


def test_each_apps_drift_is_its_own_incident_and_is_accepted_alone(pipeline, installation):
    rng, apps = random.Random(1), three_apps(1)
    billing, search, support = apps
    learn(pipeline, apps)
    for mix in ((8, 1, 1), (1, 1, 8)):
        pipeline.feed(*mixed(rng, apps, mix, 100))
    assert standing(pipeline) == []

    billing.sentences = 3
    pipeline.feed(*mixed(rng, apps, (3, 1, 1), 120))
    assert standing(pipeline) == [("output_drift", ("billing",), "open")]
    search.sentences = 12
    pipeline.feed(*mixed(rng, apps, (1, 3, 1), 120))
    first, second = pipeline.incidents()
    assert (first.apps, second.apps, second.severity) == (("billing",), ("search",), "warning")
    assert second.summary.startswith("In the app search: ")

    assert installation.invoke("baseline", "accept", "gpt-4o", "--app", "bill").exit_code == 2
    accepted = installation.invoke("baseline", "accept", "gpt-4o", "--app", "billing")
    assert "Incidents resolved: 1" in accepted.stdout
    pipeline.feed(*billing.captures(240), *search.captures(10))
    support.sentences = 4  # Its baseline has stayed, so this shows at once.
    pipeline.feed(*support.captures(50))
    assert standing(pipeline) == [
        ("output_drift", ("billing",), "resolved"),
        ("output_drift", ("search",), "open"),
        ("output_drift", ("support",), "open"),
    ]


def test_unnamed_traffic_keeps_its_baseline_and_its_own_incident(pipeline, store):
    named, unnamed, _ = three_apps(2)
    unnamed.app = None
    learn(pipeline, [unnamed, named])
    named.sentences, unnamed.sentences = 3, 12
    pipeline.feed(*unnamed.captures(60), *named.captures(60))
    assert [apps for _, apps, _ in standing(pipeline)] == [(), ("billing",)]

    with store.read() as db:  # One pace for both: they share the target's false alarms.
        [paces] = states.of_all(db, "drift_paces", dict).values()
    assert paces["answers"]["tests_per_day"] > 100

    for _ in range(40):  # The named app is retired, and the rest go on.
        unnamed.clock.time += DAY_S / 4
        pipeline.feed(*unnamed.captures(1))
    assert [state for *_, state in standing(pipeline)] == ["open", "resolved"]


def test_an_accept_drops_only_that_apps_forming_baseline(pipeline, store):
    billing, search, _ = three_apps(3)
    search.app = "Billing"
    pipeline.feed(*billing.captures(20), *search.captures(10))
    with store.write() as db:
        accept_app(db, HOST, "gpt-4o", "billing", START)
    pipeline.feed(*billing.captures(1), *search.captures(1))

    with store.read() as db:
        [summary] = states.of_all(db, drift.SUMMARY, drift.Summary).values()
    assert [summary.of_app(app).overall().answers for app in ("billing", "Billing")] == [1, 11]


@pytest.mark.parametrize(
    ("kind", "change"),
    [("effort_lowered", {"typical_reasoning": 60}), ("cache_collapse", {"hit_rate": 0})],
)
@pytest.mark.slow
def test_reasoning_and_the_cache_are_judged_by_app(pipeline, kind, change):
    turns = 1 if kind == "effort_lowered" else 3
    apps = {name: App(random.Random(name), turns=turns) for name in "abc"}
    apps["c"].typical_reasoning, time = 60, START

    def feed(names, count):
        nonlocal time
        for name in names:
            apps[name].time = time
            pipeline.feed(*(replace(c, app_names=(name,)) for c in apps[name].captures(count)))
            time = apps[name].time

    feed("abc", 300)
    assert standing(pipeline) == []
    for name in "ab":
        apps[name] = replace(apps[name], **change)
        feed(name + "c", 120)

    assert standing(pipeline) == [(kind, ("a",), "open"), (kind, ("b",), "open")]


def test_a_models_apps_are_bounded_and_an_idle_one_gives_way(pipeline):
    def names(*apps, day=0):
        captures = (wire.capture(app_names=(app,), time=START + day * DAY_S) for app in apps)
        return [each.app for each in pipeline.feed(*captures)]

    many = [f"user {n}" for n in range(MAX_APPS)]
    assert names(*many, "late", many[0]) == [*many, "other", many[0]]
    assert names(*many[1:], "late", day=20)[-1] == "other"
    assert names("late", "later", day=40) == ["late", "other"]
