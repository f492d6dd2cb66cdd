"""Checks run on what a span carries, and what it leaves out raises nothing."""

import pytest

from servedby.actions import steering
from servedby.checks.needs import NEEDS
from servedby.config.actions import Action
from servedby.core.lacks import Lack
from servedby.messages.catalogue import entries
from servedby.store import captures
from tests.support import wire
from tests.support.chats import Chatter
from tests.support.spans import chat, content, decoded, of_capture, span
from tests.support.traffic import App, Pipeline

VIEWS = (None, "names", "counts", "text", "bodies")


def as_seen(calls, view):
    return [of_capture(each, view) if view else each for each in calls]


def unchecked(installation):
    [status] = (each for each in installation.rows("status") if each["account"] == "spans")
    return {each["check"]: each["lacks"] for each in status["unchecked"]}


@pytest.mark.slow
@pytest.mark.parametrize("traffic", [App, Chatter])
@pytest.mark.parametrize("first", [None, "text"])
def test_a_healthy_model_raises_nothing_as_the_view_of_it_changes(pipeline, traffic, first):
    users = traffic()
    for view in (first, *VIEWS):
        assert len(pipeline.feed(*as_seen(users.captures(260), view))) == 260

    assert pipeline.kinds() == []


@pytest.mark.slow
def test_spans_with_less_in_them_than_the_proxys_baseline_raise_nothing(installation, pipeline):
    app = App()
    pipeline.feed(*app.captures(220))

    for view in VIEWS[1:]:
        pipeline.feed(*as_seen(app.captures(60), view))

    assert pipeline.kinds() == []
    assert [each["superseded"] for each in installation.rows("status")] == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize(("view", "cause"), [("counts", "unknown"), ("bodies", "upstream")])
def test_counts_show_a_collapse_and_shorter_reasoning(pipeline, view, cause):
    app = App()
    pipeline.feed(*as_seen(app.captures(220), view))
    app.hit_rate, app.typical_reasoning = 0.1, 100

    pipeline.feed(*as_seen(app.captures(80), view))

    assert sorted(pipeline.kinds()) == [
        ("cache_collapse", cause, "open"),
        ("effort_lowered", cause, "open"),
    ]


@pytest.mark.slow
def test_text_shows_drift(pipeline):
    users = Chatter()
    pipeline.feed(*as_seen(users.captures(220), "text"))
    users.sentences = 2

    pipeline.feed(*as_seen(users.captures(100), "text"))

    assert pipeline.kinds() == [("output_drift", "upstream", "open")]


@pytest.mark.parametrize(
    ("answer", "views"),
    [
        (wire.chat_answer(text=""), {"bodies"}),
        (wire.chat_answer(text="Yes.<|im_end|><|im_start|>"), {"bodies", "text"}),
        (wire.chat_answer(usage={"prompt_tokens": 9000, "completion_tokens": 3}), {"bodies"}),
        (wire.chat_answer(usage={"prompt_tokens": 11, "completion_tokens": 900}), {"bodies"}),
    ],
)
@pytest.mark.parametrize("view", VIEWS[2:])
def test_a_fault_is_raised_only_where_the_span_proves_it(pipeline, answer, views, view):
    calls = [wire.capture(wire.chat_request(prompt=f"Is {n} odd?"), answer) for n in range(25)]

    pipeline.feed(*as_seen(calls, view))

    assert bool(pipeline.kinds()) == (view in views)


def test_a_cap_and_a_shrunken_window_need_no_text(pipeline):
    capped = {
        "gen_ai.request.max_tokens": 4000,
        "gen_ai.response.finish_reasons": ["length"],
        "gen_ai.usage.input_tokens": 90_000,
        "gen_ai.usage.output_tokens": 1024,
    }
    refusal = {"code": 2, "message": "Error code: 400 - maximum context length is 32768 tokens"}

    pipeline.feed(*decoded(*(span(chat(capped)) for _ in range(3)), span(status=refusal)))

    assert {each[0] for each in pipeline.kinds()} == {"protocol_fault", "context_shrank"}


def test_status_says_which_checks_cannot_run_and_why(installation, pipeline):
    pipeline.feed(*decoded(span(chat({"gen_ai.response.model": "gpt-4o"}))))

    lacking = unchecked(installation)
    assert (lacking["names"], lacking["drift"]) == ("own_name", "text")
    assert "context" not in lacking
    told = "Not checked: garbled or looping text, drift. Its spans do not hold the text"
    assert told in installation.invoke("status").stdout

    pipeline.feed(*decoded(span(chat(content("Where?", "Here."))), span()))
    assert {"names", "drift"}.isdisjoint(unchecked(installation))
    pipeline.feed(*decoded(*(span() for _ in range(20))))
    assert unchecked(installation)["drift"] == "text"


def test_every_check_and_lack_has_its_words():
    codes = {f"spans.check.{name}" for name in NEEDS} | {f"spans.lack.{each}" for each in Lack}

    assert codes <= entries().keys()


def test_no_halt_is_claimed_of_calls_that_do_not_pass_through(store, pipeline):
    pipeline.feed(*decoded(span(chat({"gen_ai.response.model": "gpt-4o-mini"}))))
    pipeline.feed(wire.capture(response=wire.chat_answer("gpt-4o-mini")))

    with store.read() as db:
        [halt] = steering.changes(db, [Action(do="halt")]).start

    assert len(pipeline.kinds()) == 2
    assert halt.incident.target.account != "spans"


def test_no_text_is_stored_even_with_capture_on(installation, store):
    pipeline = Pipeline(store, capture={"enabled": True})

    pipeline.feed(of_capture(wire.capture(wire.chat_request(prompt="A zebra?")), "bodies"))

    with store.read() as db:
        assert list(captures.listed(db, model=None, since=None, limit=None)) == []
    assert b"zebra" not in installation.stored_bytes()
