import random

import pytest

from servedby.config.probes import Probes
from servedby.probes.history import enrol
from servedby.probes.registry import load_kinds
from servedby.stats.alarms import log_threshold
from servedby.stats.splits import tally
from servedby.store.baselines import Baseline
from servedby.text.answers import contains, first_word, without_thinking
from tests.support import judging, wire

WORDS = load_kinds(Probes(), wire.HASHER)["words"]


def outcomes(kind, baseline_rounds, later_rounds):
    return judging.outcomes(
        kind, tally(baseline_rounds), later_rounds, log_threshold(kind.name, 48)
    )


def word_rounds(rng, count, vocabulary="abcd"):
    return [
        {cell: rng.choices(vocabulary, weights=(6, 2, 1, 1))[0] for cell in WORDS.cells}
        for _ in range(count)
    ]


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
