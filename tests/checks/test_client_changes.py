import itertools
from dataclasses import replace

import pytest

from tests.support import wire
from tests.support.traffic import INSTRUCTIONS, START, App, Pipeline
from tests.support.wire import capture

LARGE, SMALL = "claude-opus-5", "claude-haiku-4-5"
SESSION = {"x-claude-code-session-id": "s1"}
TOOLS = [{"name": "read", "input_schema": {}}]


def turn(number, model=LARGE, *, status=200, headers=None, opening="Fix the bug", **fields):
    messages = [{"role": "user", "content": opening}]
    for earlier in range(1, number):
        messages.append({"role": "assistant", "content": f"Step {earlier}"})
        messages.append({"role": "user", "content": [{"type": "text", "text": f"Go on {earlier}"}]})
    answer = (
        wire.messages_answer(model) if status == 200 else {"error": {"type": "invalid_request"}}
    )
    request = {"model": model, "system": "You are an agent.", "messages": messages, **fields}
    return capture(request, answer, wire.MESSAGES_URL, status=status, headers=headers)


@pytest.mark.parametrize("headers", [None, SESSION])
def test_a_fallback_after_errors_is_the_clients_change(pipeline, headers):
    """Field case 3."""
    steps = [(1, LARGE, 200), (2, LARGE, 200), (3, LARGE, 400), (3, LARGE, 400)]
    steps += [(3, SMALL, 200), (4, SMALL, 200), (5, SMALL, 200)]

    fed = pipeline.feed(*(turn(n, model, status=s, headers=headers) for n, model, s in steps))

    [incident], [evidence] = pipeline.incidents(), pipeline.evidence()
    assert (incident.kind, incident.cause) == ("request_changed", "client")
    assert incident.opened_at == fed[4].time
    assert f"model from {LARGE} to {SMALL}" in incident.summary
    assert [error["status"] for error in evidence["errors_before"]] == [400, 400]
    assert len({each.conversation for each in fed}) == 1


@pytest.mark.parametrize("headers", [None, SESSION])
def test_side_tasks_on_a_small_model_raise_nothing(pipeline, headers):
    """The control of field case 3."""
    for number in range(1, 12):
        pipeline.feed(
            turn(number, headers=headers),
            turn(
                1, SMALL, headers=headers, opening=f"Name topic {number}", system="Write a title."
            ),
            turn(number + 1, SMALL, headers=headers, system="Summarise."),
            turn(number, SMALL, headers=(headers or {}) | {"x-claude-code-agent-id": "a"}),
        )

    assert pipeline.kinds() == []


def fallbacks(pipeline):
    return [each for each in pipeline.incidents() if each.severity == "warning"]


def test_a_fallback_is_told_in_each_outage_whatever_the_user_did_that_day(pipeline):
    def conversation(opening, began, steps):
        pipeline.feed(
            *(
                replace(turn(n, model, status=status, opening=opening), time=START + began + 5 * at)
                for at, (n, model, status) in enumerate(steps)
            )
        )

    outage = [(1, LARGE, 200), (2, LARGE, 529), (2, SMALL, 200)]
    conversation("By hand", 0, [(1, LARGE, 200), (2, SMALL, 200), (3, SMALL, 200)])
    assert [each.severity for each in pipeline.incidents()] == ["info"]

    conversation("Morning", 60, outage)
    conversation("The same outage", 120, outage)
    assert len(fallbacks(pipeline)) == 1
    conversation("Afternoon", 5 * 3600, outage)
    assert len(fallbacks(pipeline)) == 2


@pytest.mark.parametrize("headers", [None, SESSION])
@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize("is_slow_one_the_failure", [False, True])
def test_requests_in_parallel_are_no_fallback(pipeline, headers, number, is_slow_one_the_failure):
    statuses = (500, 200) if is_slow_one_the_failure else (200, 500)
    slow = replace(
        turn(number, LARGE, status=statuses[0], headers=headers), time=START, latency_s=4
    )
    quick = turn(number, SMALL, status=statuses[1], headers=headers)
    quick = replace(quick, time=START + 2, latency_s=0.01)

    # Live they come as they end, and from a recording as they began.
    pipeline.feed(*((slow, quick) if is_slow_one_the_failure else (quick, slow)))

    assert pipeline.kinds() == []


def test_a_quick_error_that_comes_after_the_next_request_is_no_cause_of_it(pipeline):
    failed = replace(turn(1, LARGE, status=503), time=START, latency_s=0.7)

    pipeline.feed(failed, replace(turn(1, SMALL), time=START + 0.15))

    assert pipeline.kinds() == []


def test_a_side_task_right_after_an_error_is_no_fallback(pipeline):
    aside = turn(2, SMALL, system="Write a title.")

    pipeline.feed(turn(1), turn(2, status=529), aside, turn(2), turn(3))

    assert pipeline.kinds() == []


def test_turning_thinking_off_is_the_clients_change(pipeline):
    def asked(tokens, **switch):
        usage = {"completion_tokens_details": {"reasoning_tokens": tokens}}
        return capture(wire.chat_request(**switch), wire.chat_answer(usage=usage))

    pipeline.feed(*(asked(300 + n) for n in range(250)))
    pipeline.feed(*(asked(0, enable_thinking=False) for _ in range(100)))

    assert pipeline.kinds() == [("request_changed", "client", "resolved")]


def test_a_switch_of_model_counts_once_the_conversation_goes_on_with_it(pipeline):
    pipeline.feed(turn(1), turn(2), turn(3, SMALL))
    assert pipeline.kinds() == []

    pipeline.feed(turn(4, SMALL), turn(5, SMALL))

    assert pipeline.kinds() == [("request_changed", "client", "resolved")]


def test_each_conversation_has_its_own_note_of_a_switch_until_they_are_routine(pipeline):
    switched = [
        pipeline.feed(
            *(turn(n, model, opening=f"Task {task}") for n, model in enumerate(models, 1))
        )[0].conversation
        for task, models in enumerate([[LARGE, SMALL, SMALL, SMALL]] * 25)
    ]

    assert [each["conversation"] for each in pipeline.evidence()] == switched[:20]
    assert {each.severity for each in pipeline.incidents()} == {"info"}


def test_the_same_opening_line_does_not_join_strangers(pipeline):
    fed = pipeline.feed(*(turn(1, model) for model in (LARGE, SMALL, SMALL, LARGE)))

    assert len({each.conversation for each in fed}) == 4
    assert pipeline.kinds() == []


def test_previous_response_ids_chain_a_conversation(pipeline):
    def step(number, effort):
        request = {"model": "gpt-5", "input": f"Step {number}", "reasoning": {"effort": effort}}
        request |= {"previous_response_id": f"r{number - 1}"} if number else {"instructions": "Hi"}
        return capture(request, wire.responses_answer("gpt-5", id=f"r{number}"), wire.RESPONSES_URL)

    fed = pipeline.feed(*itertools.starmap(step, enumerate(["high", "high", "low", "low"])))

    assert len({each.conversation for each in fed}) == 1
    assert pipeline.evidence()[0]["changes"] == {"effort": ["high", "low"]}


@pytest.mark.parametrize("turns", [1, 8])
def test_a_client_release_is_not_blamed_on_the_upstream(pipeline, turns):
    """Field case 5."""
    app = App(turns=turns)
    [before, *_] = pipeline.feed(*app.captures(400))
    app.agent, app.effort, app.typical_reasoning = "helper/1.1.0", "medium", 100
    app.instructions = INSTRUCTIONS + "Keep it short."

    [after, *_] = pipeline.feed(*app.captures(200))

    [incident] = pipeline.incidents()
    assert (incident.kind, incident.cause) == ("request_changed", "client")
    for change in (
        "effort from high to medium",
        "client from helper 1.0.0 to helper 1.1.0",
        f"system prompt from {before.prompt_hash} to {after.prompt_hash}",
    ):
        assert change in incident.summary


def test_a_new_system_prompt_alone_is_reported(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.instructions, app.typical_reasoning = "Be brief. " + INSTRUCTIONS, 100

    pipeline.feed(*app.captures(100))

    assert pipeline.kinds() == [("request_changed", "client", "resolved")]


def test_dates_paths_and_ids_in_a_system_prompt_are_no_change(pipeline):
    app = App(turns=3)
    for day, weekday, branch in zip(
        range(9, 13), ["Monday", "Tuesday", "Friday", "Sunday"], "abcd", strict=True
    ):
        app.instructions = (
            f"x-billing: cc_version=2.1.358.e{day}9;\n{INSTRUCTIONS}\nIt is {weekday}, June {day}, "
            f"2026. You work in /home/{branch}/src for ticket AB-{day}, run 9f{day}c0de-aa.\n"
            f"Current branch: fix-{branch}\n今天是2026年6月{day}日，请用中文回答。"
            f"<env>{weekday} {branch}</env>"
        )
        fed = pipeline.feed(*app.captures(30))

    assert pipeline.kinds() == []
    assert fed[0].prompt_hash


def test_programs_side_by_side_are_no_change(pipeline):
    apps = [App(), App(effort="low", instructions="Classify."), App(agent="other/9.0")]
    rng = apps[0].rng

    for _ in range(100):
        pipeline.feed(*rng.choice(apps).captures(rng.randint(1, 4)))

    assert pipeline.kinds() == []


def test_retrieved_text_in_the_system_prompt_is_no_change(pipeline):
    passages = "apples pears plums plums figs dates dates dates limes".split()

    pipeline.feed(*(turn(n, system=f"Use this: {text}") for n, text in enumerate(passages, 1)))

    assert pipeline.kinds() == []


def test_an_unexpected_model_is_flagged_until_the_expected_one_is_back(store):
    pipeline = Pipeline(store, models={"expect": [{"model": LARGE}]})
    pipeline.feed(turn(1, tools=TOOLS), turn(1, SMALL, opening="Write a title"))
    assert pipeline.kinds() == []

    pipeline.feed(turn(1, SMALL, tools=TOOLS, opening="Other work"))
    assert pipeline.kinds() == [("request_changed", "client", "open")]

    pipeline.feed(*(turn(1, tools=TOOLS) for _ in range(50)))
    assert pipeline.kinds() == [("request_changed", "client", "resolved")]
