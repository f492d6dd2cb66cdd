"""Stored states hold these hashes and counts, so quick ways must give what plain ones do."""

from types import SimpleNamespace

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.checks.drift import recurrence
from servedby.checks.drift.templates import RecentPrompts, Wording
from servedby.checks.drift.words import all_hashed, feature_names
from servedby.dialects.reply import Reply
from servedby.dialects.request import Turn
from tests.support import wire


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.frozensets(st.integers(0, 30))), min_size=30))
def test_a_shingle_is_steady_when_three_of_the_24_latest_other_conversations_have_it(prompts):
    recent, latest = RecentPrompts(), {}

    for number, (conversation, shingles) in enumerate(prompts):
        if number % 9 == 0:
            recent = RecentPrompts(**orjson.loads(orjson.dumps(recent)))
        steady = recent.add(str(conversation), SimpleNamespace(all_shingles=shingles))

        latest.pop(conversation, None)
        assert steady == {s for s in shingles if sum(s in each for each in latest.values()) >= 3}
        latest = dict([*latest.items(), (conversation, shingles)][-24:])


@pytest.mark.parametrize("between", ["\n", "\n---\n", "\n2.\n"])
def test_a_rule_that_is_added_to_a_long_template_makes_three_new_shingles(between):
    def shingles(*rules):
        text = between.join(["Read this first. " * 130, *rules, "Read this last. " * 130])
        return Wording(SimpleNamespace(turns=[Turn(False, text)]), wire.HASHER).shingles

    added = shingles("Be brief", "Answer in French", "Be kind") - shingles("Be brief", "Be kind")

    assert len(added) == 3


USUAL = "Sure, the answer is 42. " + "It follows from the table. " * 9 + "Ask me if in doubt."


@pytest.mark.parametrize(
    ("usual", "other", "moved"),
    [
        (USUAL, USUAL.upper().replace(". ", "!\n"), {"wording"}),
        (USUAL, f"<think>Hm.</think>{USUAL}", set()),
        (USUAL, USUAL.replace("42", "43"), {"wording"}),
        (USUAL, USUAL.replace("Sure", "Well"), {"wording", "opening words"}),
        (USUAL, USUAL.replace("doubt", "need"), {"wording", "closing words"}),
        (
            "答案是四十二。" * 30 + "谢谢",
            "答案是四十二。" * 30 + "再见",
            {"wording", "closing words"},
        ),
        ("+", "-", {"wording", "labels", "opening words", "closing words"}),
        (USUAL.replace("42", "4.2"), USUAL, {"wording"}),
        (f"{USUAL * 99} Yes. {USUAL * 99}", f"{USUAL * 99} No. {USUAL * 99}", {"wording"}),
        (f"{'=' * 200} One {'=' * 200}", f"{'=' * 200} Two {'=' * 200}", {"wording"}),
    ],
)
def test_two_answers_differ_in_the_traits_that_a_reader_would_name(usual, other, moved):
    first, second = (
        recurrence._traits(Reply(text_parts=[each]), wire.HASHER) for each in (usual, other)
    )

    assert {t for t, a, b in zip(recurrence.TRAITS, first, second, strict=True) if a != b} == moved


@settings(deadline=None)
@given(st.lists(st.text("aB1é模", max_size=70), max_size=8))
def test_a_word_has_one_hash_by_every_route(words):
    plain = [wire.HASHER(word[:64], digits=4) for word in words]

    assert all_hashed(wire.HASHER, words) == tuple(int(each, 16) for each in plain)
    assert [feature_names(wire.HASHER, "kind")[w] for w in words] == [f"kind:{h}" for h in plain]
