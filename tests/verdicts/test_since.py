"""Since when, and how many."""

from datetime import datetime

import pytest

from servedby.core.times import iso
from tests.support import wire
from tests.support.chats import Chatter
from tests.support.traffic import START, App, Pipeline


def test_the_first_bad_answer_and_a_count_are_shown_everywhere(installation, store):
    def answers(numbers, is_bad):
        return [
            wire.capture(
                response=wire.chat_answer("gpt-4o-mini" if is_bad(n) else "gpt-4o"), time=START + n
            )
            for n in numbers
        ]

    pipeline = Pipeline(store)
    pipeline.feed(*answers(range(50), lambda _: False))
    assert installation.rows("status")[0]["since"] is None

    pipeline.feed(*answers(range(50, 250), lambda n: n % 6 == 2 and n < 236))

    for command in ("status", "report", "incidents"):
        [row] = installation.rows(command)
        assert (row["since"], row["since_estimated"]) == (iso(START + 50), False)
        assert row["affected"] == {"bad": 31, "of": 200, "unit": "answers"}
    for command in (["status"], ["explain", 1], ["report"], ["report", "--format", "html"]):
        assert ": 31 of 200 answers." in installation.invoke(*command).stdout


@pytest.mark.parametrize(
    ("traffic", "change", "slack"),
    [
        (App, {"typical_reasoning": 150}, 8),
        (App, {"hit_rate": 0.18}, 8),
        (App, {"spike": 516}, 12),
        (Chatter, {"sentences": 3}, 8),
    ],
)
def test_a_change_point_is_estimated_and_marked(installation, store, traffic, change, slack):
    pipeline, source = Pipeline(store), traffic()
    before = pipeline.feed(*source.captures(300))
    vars(source).update(change)
    times = [each.time for each in [*before, *pipeline.feed(*source.captures(100))]]

    [row], [incident] = installation.rows("status"), pipeline.incidents()
    since = datetime.fromisoformat(row["since"]).timestamp()
    assert times[300 - slack] <= since <= times[300 + slack]
    assert since < incident.opened_at
    assert row["since_estimated"]
    assert "(estimated)" in installation.invoke("status").stdout


def test_drift_leads_with_what_a_reader_can_picture(store):
    pipeline, users = Pipeline(store), Chatter()
    pipeline.feed(*users.captures(200))
    users.sentences = 3
    pipeline.feed(*users.captures(80))

    plainest = pipeline.evidence()[0]["plainest"]
    assert plainest["after"] / plainest["before"] == pytest.approx(3 / 8, abs=0.12)
    assert f"An answer used to have {plainest['before']} " in pipeline.incidents()[0].summary
