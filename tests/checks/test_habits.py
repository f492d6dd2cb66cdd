import json
import random
from dataclasses import replace

import pytest

from servedby.config import Config
from servedby.messages import say
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.agents import CRUDE, Agent, Habits, replayed_tasks, runs_of
from tests.support.chats import Clock
from tests.support.traffic import Pipeline

OUTPUT_DRIFT = ("output_drift", "upstream", "open")
RESOLVED = ("output_drift", "upstream", "resolved")
OTHER_KEY = {"authorization": "Bearer sk-other-0123456789"}


@pytest.fixture
def agent(pipeline):
    agent = Agent(keeps_history=True, turns=50)
    pipeline.feed(*agent.captures(170))
    return agent


def edited(captures, edit):
    for capture in captures:
        body = json.loads(capture.request_body)
        edit(body)
        yield replace(capture, request_body=wire.as_bytes(body))


def test_a_crude_swap_is_named_within_ten_turns_of_the_same_conversation(pipeline, agent):
    [last] = pipeline.feed(*agent.captures(1))
    agent.habits = CRUDE
    first, *others = pipeline.feed(*agent.captures(10))

    [incident] = pipeline.incidents()
    assert {each.conversation for each in (first, *others)} == {last.conversation}
    assert pipeline.kinds() == [OUTPUT_DRIFT]
    assert incident.onset.time == first.time
    assert "It showed thinking in 0 of" in incident.summary
    assert 'It called "shell" in' in incident.summary
    assert "有 0 轮有思考过程" in say(incident.what, "zh")


def test_the_swapped_model_never_becomes_the_normal_and_its_end_shows(pipeline, agent):
    pipeline.feed(*replace(agent, habits=CRUDE, _open=[]).captures(300))
    assert "open" in {state for *_, state in pipeline.kinds()}

    pipeline.feed(*agent.captures(400))
    assert {state for *_, state in pipeline.kinds()} == {"resolved"}


def test_a_weekend_does_not_end_the_alarm(pipeline, agent):
    agent.habits = CRUDE
    pipeline.feed(*agent.captures(15))
    agent.clock.time += 3 * 86_400
    answer = wire.chat_answer("gpt-5-2025-08-07")
    for prompt in ("Give this task a title.", "Is it a new subject?"):
        pipeline.feed(wire.capture(wire.chat_request("gpt-5", prompt), answer, time=agent.clock()))

    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_habits_that_an_early_alarm_has_pinned_are_completed_after_it(pipeline):
    agent = Agent(keeps_history=True, turns=12)
    pipeline.feed(*agent.captures(40), *replace(agent, habits=CRUDE, _open=[]).captures(15))
    assert pipeline.kinds() == [OUTPUT_DRIFT]

    pipeline.feed(*agent.captures(100))
    assert pipeline.kinds() == [RESOLVED]
    assert pipeline.drift().is_learnt


def test_what_a_new_client_learns_during_an_alarm_does_not_accuse_the_real_model(pipeline, agent):
    def upgrade(body):
        body["messages"][0].update(content="You are the next version.")

    crude = replace(agent, habits=CRUDE, turns=12, _open=[])
    pipeline.feed(*crude.captures(15), *edited(crude.captures(60), upgrade))
    pipeline.feed(*agent.captures(120))
    pipeline.feed(*edited(replace(agent, turns=12, _open=[]).captures(40), upgrade))

    assert [kind for kind in pipeline.kinds() if kind[1] == "upstream"] == [RESOLVED]


def test_the_evidence_survives_restarts(store, pipeline, agent):
    agent.habits, agent._open = CRUDE, []
    for _ in range(3):
        Pipeline(store).feed(*agent.captures(5))

    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_a_worker_that_is_behind_still_sees_every_turn(store, pipeline, agent):
    agent.habits, ingest = CRUDE, Ingest(store, wire.HASHER, Config())

    ingested = ingest.file(ingest.parse(agent.captures(14)), is_hurried=True)

    assert ingested.skimmed > 10
    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_only_the_account_with_the_swap_is_accused(pipeline, agent):
    unlucky = Agent(random.Random(2), agent.clock, CRUDE, keeps_history=True)
    for _ in range(8):
        pipeline.feed(*agent.captures(4))
        theirs = (replace(each, request_headers=OTHER_KEY) for each in unlucky.captures(4))
        [*_, last] = pipeline.feed(*theirs)

    assert [each.target for each in pipeline.incidents()] == [last.target]


def with_instructions(body):
    rules = "\n".join(f"Rule {word}: do not think, and only use the shell." for word in "abcdef")
    body["messages"][1]["content"] = f"{rules}\n{body['messages'][1]['content']}"


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body.update(tools=body["tools"][-1:]),
        lambda body: body.update(reasoning_effort="none"),
        lambda body: body.update(tool_choice="required"),
        lambda body: body["messages"][0].update(content="You are another client."),
        with_instructions,
    ],
    ids=["tools", "effort", "settings", "client", "project instructions"],
)
def test_the_same_change_by_the_client_accuses_nobody(pipeline, agent, edit):
    changed = Agent(random.Random(2), agent.clock, CRUDE, turns=20, keeps_history=True)
    pipeline.feed(*edited(changed.captures(50), edit))

    assert "upstream" not in {cause for _, cause, _ in pipeline.kinds()}


def test_work_that_needs_other_tools_accuses_nobody(pipeline, agent):
    pipeline.feed(*agent.captures(100))
    agent.habits = Habits(tool_weights=(0, 9, 0, 1))
    pipeline.feed(*agent.captures(350))

    assert pipeline.kinds() == []


def test_accepting_learns_the_new_habits(installation, pipeline, agent):
    agent.habits = CRUDE
    pipeline.feed(*agent.captures(15))
    installation.invoke("baseline", "accept", "gpt-5")
    pipeline.feed(*agent.captures(90))

    assert pipeline.kinds() == [RESOLVED]
    assert "no drift seen" in " ".join(installation.invoke("status").stdout.split())


@pytest.mark.parametrize(
    ("after", "kinds"),
    [("gpt-4-0125-preview", []), ("claude-3-sonnet-20240229", [OUTPUT_DRIFT])],
)
def test_a_real_agents_swap_shows_and_its_new_tasks_do_not(pipeline, after, kinds):
    clock, tasks = Clock(20), random.Random(1).sample(list(runs_of(after)), 97)
    pipeline.feed(*replayed_tasks(clock, "gpt-4-0125-preview", tasks[:60]))
    assert pipeline.drift().is_learnt

    pipeline.feed(*replayed_tasks(clock, after, tasks[60:])[:60])
    assert pipeline.kinds() == kinds


@pytest.mark.slow
def test_each_app_has_habits_of_its_own(pipeline):
    agent = Agent(keeps_history=True, turns=12)

    def feed(app, habits, count):
        captures = replace(agent, habits=habits, _open=[]).captures(count)
        pipeline.feed(*(replace(each, app_names=(app,)) for each in captures))

    feed("careful", agent.habits, 240)
    feed("crude", CRUDE, 240)
    assert pipeline.kinds() == []

    feed("careful", CRUDE, 24)
    assert [(each.kind, each.apps) for each in pipeline.incidents()] == [
        ("output_drift", ("careful",))
    ]
