import random

import pytest

from servedby.config.schema import CanaryProbe, Probes
from servedby.core.errors import SetupError
from servedby.core.words import ProbeOutcome
from servedby.probes.canary import load_canary
from servedby.probes.history import enrol
from servedby.probes.judging import judge
from servedby.probes.registry import load_batteries
from servedby.stats.alarms import log_threshold
from servedby.stats.splits import tally
from servedby.store.baselines import Baseline
from servedby.text.answers import contains, first_word, without_thinking
from tests.support import wire

WORDS, CANARY = map(load_batteries(Probes(), wire.HASHER).get, ("words", "canary"))


def outcomes(battery, baseline_rounds, later_rounds):
    baseline, standing, window, seen = tally(baseline_rounds), ProbeOutcome.MATCH, [], []
    for answers in later_rounds:
        window = [*window[-15:], answers]
        outcome = judge(
            battery, baseline, window, standing, log_threshold(battery.name, 48)
        ).outcome
        window, standing = window if outcome is standing else [], outcome
        seen.append(outcome)
    return seen


def word_rounds(rng, count, vocabulary="abcd"):
    return [
        {cell: rng.choices(vocabulary, weights=(6, 2, 1, 1))[0] for cell in WORDS.cells}
        for _ in range(count)
    ]


def canary_rounds(count, wrong=0):
    scores = {cell: "0.00" if index < wrong else "1.00" for index, cell in enumerate(CANARY.cells)}
    return [scores] * count


def test_an_unchanged_model_raises_nothing():
    rng = random.Random(1)

    for _ in range(10):
        assert set(outcomes(WORDS, word_rounds(rng, 20), word_rounds(rng, 100))) == {"match"}


def test_a_swap_is_suspected_then_confirmed_then_seen_to_end():
    rng = random.Random(2)
    later = word_rounds(rng, 6, "xyab") + word_rounds(rng, 8)

    seen = outcomes(WORDS, word_rounds(rng, 20), later)

    assert list(dict.fromkeys(seen[:6]))[-2:] == ["suspicious", "changed"]
    assert seen[-1] == "match"


def test_one_odd_round_is_never_confirmed():
    rng = random.Random(3)
    later = word_rounds(rng, 1, "wxyz") + word_rounds(rng, 12)

    seen = outcomes(WORDS, word_rounds(rng, 20), later)

    assert (seen[0], seen[-1]) == ("suspicious", "match")
    assert "changed" not in seen


def test_a_swap_during_enrolment_is_not_learnt_as_normal():
    rng, baseline = random.Random(4), Baseline()
    for answers in word_rounds(rng, 8):
        baseline, _ = enrol(baseline, answers, WORDS, time=1)

    after, has_joined = enrol(baseline, word_rounds(rng, 1, "wxyz")[0], WORDS, time=2)

    assert (has_joined, after.rounds, after.pinned_at) == (False, 8, 2)


def test_canaries_alarm_on_a_drop_and_not_on_a_gain():
    assert outcomes(CANARY, canary_rounds(5), canary_rounds(8, wrong=6))[-1] == "changed"
    assert set(outcomes(CANARY, canary_rounds(5, wrong=6), canary_rounds(8))) == {"match"}


def test_questions_lost_to_errors_do_not_lower_the_score():
    [full] = canary_rounds(1, wrong=10)
    only_the_hard_half = {cell: score for cell, score in full.items() if score == "0.00"}

    assert set(outcomes(CANARY, [full] * 5, [only_the_hard_half] * 8)) == {"match"}


@pytest.mark.parametrize(
    ("answer", "word"),
    [
        ("**Blue.**", "blue"),
        ("“苹果”。", "苹果"),
        ("\uff14\uff12", "42"),
        ("<think>Hm</think> Nile", "nile"),
    ],
)
def test_answers_are_normalised(answer, word):
    assert first_word(without_thinking(answer)) == word


@pytest.mark.parametrize(
    ("answer", "found"),
    [("7.", True), ("是7只", True), ("7.0", True), ("17", False), ("7.5", False), ("-7", False)],
)
def test_a_number_must_be_whole(answer, found):
    assert contains(answer, "7") is found


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("- {id: a, prompt: p, keywords: [k]}\n" * 2, "'a' is used 2 times"),
        ("- {id: a, prompt: p, keywords: []}", "a has no keywords"),
        ("- {id: a, prompt: p, keyword: [k]}", "did you mean keywords"),
        ("", "no prompts"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, suite, message):
    (tmp_path / "suite.yaml").write_text(suite)

    with pytest.raises(SetupError, match=message):
        load_canary(CanaryProbe(suite=tmp_path / "suite.yaml"))
