import random

import pytest
from google.genai import interactions as sdk
from mitmproxy import http

from servedby.addons.rerouting import Destination, reroute
from servedby.core.exchange import Usage
from servedby.upstream.faults import faults_of
from tests.support import wire
from tests.support.interactions import CALL, MODEL, THOUGHT, URL, answer, events, said, usage
from tests.support.traffic import INSTRUCTIONS, START, App, Pipeline

ASK = {"model": MODEL, "input": "Hello"}
AGENT = "deep-research-pro-preview-12-2025"
EVENT_TYPES = {
    "interaction.created": sdk.InteractionCreatedEvent,
    "interaction.status_update": sdk.InteractionStatusUpdate,
    "interaction.completed": sdk.InteractionCompletedEvent,
    "step.start": sdk.StepStart,
    "step.delta": sdk.StepDelta,
    "step.stop": sdk.StepStop,
}


@pytest.fixture(params=["whole", "streamed"])
def sent(request):
    return lambda whole: whole if request.param == "whole" else wire.sse(*events(whole), "[DONE]")


def test_the_fixtures_are_what_the_sdk_expects():
    whole = answer(THOUGHT, said("Hi"), CALL)
    parsed = [sdk.Interaction.model_validate(whole)]
    parsed += [EVENT_TYPES[each["event_type"]].model_validate(each) for each in events(whole)]

    assert "Unknown" not in repr(parsed)
    assert usage().keys() <= sdk.Usage.model_fields.keys()


def test_an_answer_is_read(sent):
    request = ASK | {"generation_config": {"thinking_level": "low"}, "service_tier": "priority"}
    whole = answer(THOUGHT, said("Hi"), CALL, status="requires_action", service_tier="standard")

    reading = wire.reading(request, sent(whole | {"usage": usage(cached=4, tool_use=2)}), URL)

    got = reading.exchange
    assert (got.dialect, got.outcome, got.served_model) == ("gemini-interactions", "ok", MODEL)
    assert got.usage == Usage(13, 23, cached_tokens=4, reasoning_tokens=20)
    assert (got.finish_reason, got.tool_calls, got.text_chars) == (
        "requires_action",
        ("weather",),
        2,
    )
    assert (got.requested_effort, got.requested_tier, got.served_tier) == (
        "low",
        "priority",
        "standard",
    )
    assert ["".join(c.arguments) for c in reading.reply.tool_calls.values()] == ['{"city": "Oslo"}']
    assert not any(faults_of(reading).values())


def test_the_first_revision_is_read():
    text = {"type": "text", "text": "Hi"}
    head = {"object": "interaction", "model": MODEL, "status": "requires_action"}
    stream = wire.sse(
        {"event_type": "interaction.start", "interaction": head | {"status": "in_progress"}},
        {"event_type": "content.delta", "index": 0, "delta": text},
        {"event_type": "content.start", "index": 1, "content": {"type": "function_call"}},
        {"event_type": "content.delta", "index": 1, "delta": CALL},
        {"event_type": "interaction.complete", "interaction": head},
    )

    for response in (stream, head | {"outputs": [THOUGHT, text, CALL]}):
        got = wire.exchange(ASK, response, URL)
        assert (got.text_chars, got.tool_calls, got.outcome) == (2, ("weather",), "ok")


@pytest.mark.parametrize(
    ("given", "turns", "is_plain"),
    [
        ("Hello", [(False, "Hello")], True),
        ([{"type": "text", "text": "A"}, {"type": "text", "text": "B"}], [(False, "A\nB")], True),
        ({"type": "video", "uri": "gs://film"}, [(False, "")], False),
        ([said("A", "user_input"), said("B")], [(False, "A"), (True, "B")], True),
        ([{"role": "model", "content": "A"}], [(True, "A")], True),
        ([THOUGHT], [(False, "")], False),
        ([{"type": "function_result", "result": "A"}], [(False, "A")], True),
        ([{"type": "function_result", "result": [{"type": "image"}]}], [(False, "")], False),
        (None, [], True),
    ],
)
def test_every_form_of_input_is_read(given, turns, is_plain):
    request = wire.reading(ASK | {"input": given}, answer(), URL).request

    assert (request.turns, request.is_self_contained) == (turns, is_plain)


@pytest.mark.parametrize(
    ("response", "status", "code"),
    [
        ({"error": {"code": "model_not_found", "message": "No."}}, 404, "model_not_found"),
        (b'[{"error": {"code": 400, "status": "INVALID_ARGUMENT"}}]', 400, "INVALID_ARGUMENT"),
        (wire.sse({"event_type": "error", "error": {"code": "safety"}}), 200, "safety"),
        (answer(status="failed", errors=[{"code": "api_error"}]), 200, "api_error"),
        (wire.sse(*events(answer(status="failed"))), 200, "error"),
    ],
)
def test_errors_are_errors(response, status, code):
    got = wire.exchange(ASK, response, URL, status=status)

    assert (got.outcome, got.error) == ("error", code)


@pytest.mark.parametrize(
    "status", ["incomplete", "cancelled", "budget_exceeded", "requires_continuation"]
)
def test_an_answer_that_stops_early_may_stop_inside_a_call(status):
    *start, _, _, end = events(answer(CALL, status=status))

    reading = wire.reading(ASK, wire.sse(*start, end), URL)

    assert (reading.exchange.finish_reason, any(faults_of(reading).values())) == (status, False)


@pytest.mark.parametrize("background", [False, True])
def test_only_a_stream_in_the_background_may_end_unfinished(background):
    stream = wire.sse(*events(answer())[:-1])

    reading = wire.reading(ASK | {"background": background}, stream, URL)

    assert faults_of(reading)["unfinished_stream"] is not background


def test_an_agent_stands_where_a_model_would_but_is_not_rerouted():
    request = {"agent": AGENT, "input": "Hello", "background": True}
    started = {"object": "interaction", "id": "v1_a", "agent": AGENT, "status": "in_progress"}

    reading = wire.reading(request, started, URL)

    got = reading.exchange
    assert (got.target.model, got.served_model, got.finish_reason) == (AGENT, AGENT, "in_progress")
    assert not reroute(http.Request.make("POST", URL), reading, Destination(MODEL, None, None))


def test_other_interactions_are_not_inference():
    assert wire.reading({"type": 1}, {"type": 1}, "https://example.com/api/interactions") is None
    assert wire.reading(b"", answer(status="cancelled"), f"{URL}/v1_a/cancel") is None


def test_a_swapped_model_is_seen(store, sent):
    pipeline = Pipeline(store)

    [got] = pipeline.feed(wire.capture(ASK, sent(answer(model="gemini-3-flash-preview")), URL))

    assert (got.identity, pipeline.kinds()) == (
        "downgraded",
        [("model_mismatch", "upstream", "open")],
    )


@pytest.mark.slow
@pytest.mark.parametrize("later", [{}, {"background": True}, {"cache_control": "off"}])
def test_healthy_conversations_that_the_server_holds_raise_nothing(store, sent, later):
    pipeline, app, rng = Pipeline(store), App(), random.Random(1)

    for number in range(600):
        turn, more = number % 4, later if number >= 400 else {}
        request = ASK | {"input": app.text(30), "system_instruction": INSTRUCTIONS} | more
        request |= {"previous_interaction_id": f"v1_{number - 1}"} if turn else {}
        tokens = 2000 + 9000 * turn
        cached = 0 if "cache_control" in more else int(tokens * 0.9)
        counts = usage(input=tokens, cached=cached, thought=rng.randint(200, 900))
        whole = answer(said(app.text(40)), id=f"v1_{number}", usage=counts)
        if "background" in more:
            whole |= {"status": "in_progress", "steps": [], "usage": {}}
        pipeline.feed(wire.capture(request, sent(whole), URL, time=START + 20 * number))

    assert pipeline.kinds() == []
