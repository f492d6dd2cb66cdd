import random

import pytest

from tests.support.canaries import Daily

QUESTIONS = [{"id": f"q{n:02}", "prompt": str(n), "expected": "right"} for n in range(20)]


def model(wrong=(), failing=(), says="right"):
    return lambda prompt: None if int(prompt) in failing else "no" if int(prompt) in wrong else says


@pytest.fixture
def enrolled(store, tmp_path):
    def enrolled(answer, **settings):
        daily = Daily(store, tmp_path / "suite.json", QUESTIONS, **settings)
        assert {daily.round(answer).outcome for _ in range(5)} == {"learning"}
        return daily

    return enrolled


def firing(round_):
    return {name for name, rule in round_.figures["rules"].items() if rule["fires"]}


def test_a_noisy_unchanged_model_trips_the_familiar_rules_and_raises_nothing(enrolled):
    rng = random.Random(1)

    def noisy(_):
        return "no" if rng.random() < 0.1 else "right"

    daily = enrolled(noisy)
    rounds = [daily.round(noisy) for _ in range(40)]

    assert sum(bool(firing(each)) for each in rounds) > 3
    assert daily.incidents() == []


def test_a_drop_names_its_questions_is_confirmed_and_ends(enrolled):
    daily = enrolled(model(wrong=[0]))
    rounds = [daily.round(model(wrong=range(1, 7))) for _ in range(5)]
    [incident], figures = daily.incidents(), rounds[-1].figures

    assert (incident.kind, incident.severity) == ("canary_regression", "critical")
    assert (figures["direction"], figures["better"]) == ("worse", ["q00"])
    assert figures["worse"] == [f"q0{n}" for n in range(1, 7)]
    assert "from 95% to 70%; worse on q01" in incident.summary
    assert 'Asked "1", it used to say "right"; now it says "no"' in incident.summary

    assert [daily.round(model(wrong=[0])).outcome for _ in range(5)][-1] == "match"
    assert [each.state for each in daily.incidents()] == ["resolved"]


def test_a_gain_is_a_change_and_no_regression(enrolled):
    daily = enrolled(model(wrong=range(8)))
    rounds = [daily.round(model()) for _ in range(3)]

    assert rounds[-1].figures["direction"] == "better"
    assert [each.kind for each in daily.incidents()] == ["fingerprint_changed"]


@pytest.mark.parametrize(("fewer", "is_seen"), [(0, True), (1, False)])
def test_the_smallest_visible_drop_is_just_that(enrolled, fewer, is_seen):
    daily = enrolled(model())
    [*_, calm] = (daily.round(model()) for _ in range(32))
    count = round(calm.figures["smallest_visible_drop"] * 20)
    for _ in range(3):
        daily.round(model(wrong=range(count - fewer)))

    assert bool(daily.incidents()) is is_seen


def test_errors_are_counted_apart_and_move_nothing(enrolled):
    alarming = {name: {"alarm": True} for name in ("weekly_drop", "accuracy_warning", "length")}
    daily = enrolled(model(wrong=range(8)), rules=alarming)
    partial = [daily.round(model(wrong=range(8), failing=range(11, 20))) for _ in range(4)]
    outage = daily.round(model(failing=range(20)))

    assert {(each.outcome, each.figures["errors"]) for each in partial} == {("match", 9)}
    assert (outage.outcome, outage.score, outage.figures["errors"]) == ("invalid", None, 20)
    assert daily.incidents() == []


def test_refusals_are_wrong_answers_and_are_counted(enrolled):
    round_ = enrolled(model()).round(model(says="I’m sorry, but I can’t help with that."))

    assert (round_.score, round_.figures["refusal_rate"], round_.figures["errors"]) == (0, 1, 0)
    assert len(firing(round_)) == 6


def test_a_rule_alarms_only_if_told_to_and_after_its_rounds(enrolled):
    daily = enrolled(model(), rules={"length": {"alarm": True, "rounds": 3}})
    wordy = model(says="That is right, without any doubt at all.")
    rounds = [daily.round(wordy) for _ in range(3)]

    assert [each.outcome for each in rounds] == ["match", "match", "suspicious"]
    assert firing(rounds[0]) == {"cosine"}
    assert [(each.kind, each.severity) for each in daily.incidents()] == [
        ("output_drift", "warning")
    ]
    daily.round(model())
    assert [each.state for each in daily.incidents()] == ["resolved"]


def test_a_rule_does_not_confirm_the_test_of_the_same_answers(enrolled):
    daily = enrolled(model(), rules={"accuracy_warning": {"alarm": True}})
    daily.round(model(wrong=range(15)))

    assert [each.severity for each in daily.incidents()] == ["warning"]


def test_suites_that_take_turns_keep_their_own_baselines(enrolled, store, tmp_path):
    daily, other = enrolled(model()), Daily(store, tmp_path / "other.json", QUESTIONS[:4])
    for _ in range(6):
        last, others = daily.round(model(wrong=range(10, 20))), other.round(model())

    assert (last.outcome, others.outcome) == ("changed", "match")
    assert [each.state for each in daily.incidents()] == ["open"]
