"""Stored states hold these hashes and counts, so quick ways must give what plain ones do."""

from types import SimpleNamespace

import orjson
from hypothesis import example, given, settings
from hypothesis import strategies as st

from servedby.checks.drift import recurrence
from servedby.checks.drift.templates import RecentPrompts
from servedby.checks.drift.words import tokens_of
from servedby.dialects.reply import Reply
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


@settings(deadline=None)
@given(st.text("aB1_'\"\\ .é模ก", min_size=1).map(str.strip))
@example("ก\u0e3b")  # Unassigned, and yet among the Thai letters.
def test_an_answers_wording_is_the_hash_of_its_list_of_words(text):
    wording, *_ = recurrence._traits(Reply(text_parts=[text]), wire.HASHER)

    assert wording == wire.HASHER(repr(tokens_of(text) or [text]), digits=4)
