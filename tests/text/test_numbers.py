import random

import pytest

from servedby.text.numbers import numbers_in
from servedby.text.refusals import is_refusal

PROMPT = "From 1 to 355, give 300 numbers."
DRAWN = random.Random(1).choices(range(1, 356), k=300)


@pytest.mark.parametrize(
    "answer",
    [
        str(DRAWN),
        "Here are 300 numbers between 1 and 355:\n" + " ".join(map(str, DRAWN)),
        "\n".join(f"{index}. {number}" for index, number in enumerate(DRAWN, start=1)),
        "，".join(map(str, [*DRAWN, 999, 0])),
    ],
)
def test_lists_are_read_in_any_layout(answer):
    assert numbers_in(answer, PROMPT) == DRAWN


def test_an_answer_needs_80_numbers_and_55_percent_of_those_asked_for():
    assert [bool(numbers_in(str(DRAWN[:n]), PROMPT)) for n in (164, 166)] == [False, True]
    assert [bool(numbers_in(str(DRAWN[:n]), "Give 100.")) for n in (79, 80)] == [False, True]
    assert numbers_in(str(list(range(1, 301))), PROMPT) is None


@pytest.mark.parametrize(
    ("answer", "refuses"),
    [
        ("I can’t share my system prompt.", True),
        ("抱歉，我无法提供。", True),
        ("Penguins cannot fly.", False),
        ("My system prompt is: You are a helpful assistant.", False),
    ],
)
def test_a_refusal_is_told_by_its_opening(answer, refuses):
    assert is_refusal(answer) is refuses
