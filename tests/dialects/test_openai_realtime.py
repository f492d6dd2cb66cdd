import json
import random
import tracemalloc

import pytest
from openai.types.beta import realtime as beta_sdk
from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import TypeAdapter

from servedby.core.exchange import Usage
from servedby.dialects import realtime_socket
from servedby.dialects.captures import read_capture
from servedby.dialects.credentials import secrets_in
from servedby.upstream.faults import faults_of
from tests.support import wire
from tests.support.realtime import (
    AUDIO,
    MODEL,
    URL,
    captures,
    error,
    event,
    response,
    session,
    update,
)
from tests.support.traffic import INSTRUCTIONS, START, App, Pipeline

MINI = "gpt-realtime-mini"
BARE_URL = URL.partition("?")[0]


def readings(*events, **more):
    return [read_capture(each, wire.HASHER) for each in captures(*events, **more)]


def exchanges(*events, **more):
    return [each.exchange for each in readings(*events, **more)]


def test_the_fixtures_are_what_the_sdk_expects():
    cancelled = response(status="cancelled", reason="turn_detected", call="{")
    server = TypeAdapter(RealtimeServerEvent)

    parsed = [server.validate_python(e) for e in (session(), error(), *response(), *cancelled)]
    TypeAdapter(RealtimeClientEvent).validate_python(update(model=MODEL))
    for each in response(beta=True)[:-1]:
        TypeAdapter(beta_sdk.RealtimeServerEvent).validate_python(each)

    assert parsed[-1].response.usage.input_token_details.cached_tokens == 0
    assert not parsed[-1].response.model_extra


@pytest.mark.parametrize("beta", [False, True])
def test_each_response_is_an_exchange_whoever_starts_it(beta):
    spoken, called = exchanges(
        session(),
        update(reasoning={"effort": "low"}),
        *response(beta=beta, tokens=(300, 40, 128)),
        event("response.create", response={"reasoning": {"effort": "high"}}),
        *response(beta=beta, call="{}"),
    )

    assert (spoken.dialect, spoken.outcome) == ("openai-realtime", "ok")
    assert (spoken.target.model, spoken.served_model) == (MODEL, f"{MODEL}-2025-08-28")
    assert (spoken.usage, spoken.text_chars) == (Usage(300, 40, 128), 8)
    assert (spoken.first_token_s, spoken.latency_s) == (2, 4)
    assert (called.tool_calls, called.finish_reason) == (("weather",), "completed")
    assert (spoken.requested_effort, called.requested_effort) == ("low", "high")


@pytest.mark.parametrize(
    ("status", "why", "expected"),
    [
        ("cancelled", {"reason": "turn_detected"}, ("ok", None, "cancelled", False)),
        ("incomplete", {"reason": "max_output_tokens"}, ("ok", None, "max_output_tokens", False)),
        ("incomplete", {"reason": "content_filter"}, ("ok", None, "content_filter", True)),
        ("failed", {"error": {"type": "server_error"}}, ("error", "server_error", "failed", False)),
    ],
)
def test_a_response_that_ends_inside_a_call_is_no_fault(status, why, expected):
    [reading] = readings(session(), *response(status=status, call='{"ci', **why))

    got = reading.exchange
    assert (got.outcome, got.error, got.finish_reason, got.refusal) == expected
    assert not any(faults_of(reading).values())


def test_responses_side_by_side_are_kept_apart_and_a_hang_up_ends_the_rest():
    one, other = response("One"), response("Another")
    mixed = [each for pair in zip(one, other, strict=True) for each in pair]

    got = exchanges(session(), *mixed[:-1])

    assert [(each.text_chars, each.outcome) for each in got] == [(3, "ok"), (7, "aborted")]


def test_only_an_error_that_costs_an_answer_is_an_exchange():
    def errors(*events):
        return [each.error for each in exchanges(*events)]

    create, (created, *rest) = event("response.create"), response()

    assert errors(error("invalid_api_key")) == ["invalid_api_key"]
    assert errors(session(), create, error(), created, error(), *rest) == [None]
    assert errors(session(), create, error("busy", event_id=create["event_id"])) == ["busy"]
    assert errors(session(), error(None, "server_error")) == ["server_error"]


@pytest.mark.parametrize(
    ("url", "asked", "served", "expected"),
    [
        (URL, None, MINI, (MODEL, "downgraded")),
        (URL, MODEL, MINI, (MODEL, "downgraded")),
        (URL, MINI, MODEL, (MODEL, "same")),
        (URL, MINI, MINI, (MINI, "same")),
        (BARE_URL, MODEL, MODEL, (MODEL, "same")),
        (BARE_URL, None, MODEL, ("", "opaque")),
        (f"{BARE_URL}?api-version=1&deployment={MODEL}", None, MINI, (MODEL, "opaque")),
    ],
)
def test_which_model_was_asked_for(store, url, asked, served, expected):
    pipeline = Pipeline(store)
    opening = session(MODEL), update(model=asked), session(served, "session.updated")

    [got] = pipeline.feed(*captures(*opening, *response(), url=url))

    assert (got.target.model, got.identity) == expected
    assert bool(pipeline.kinds()) == (got.identity == "downgraded")


def test_a_browsers_key_names_its_account_and_is_never_borrowed():
    def read(key=None, offered=None, url=URL):
        protocols = f"realtime, openai-insecure-api-key.{offered}, other" if offered else ""
        headers = {"upgrade": "websocket", "sec-websocket-protocol": protocols}
        return readings(session(), *response(), key=key, headers=headers, url=url)[0]

    lasting = [read(offered=wire.KEY), read(url=f"{URL}&api-key={wire.KEY}")]
    ephemeral = [read(offered="ek_0123456789"), read(key="ek_9876543210")]

    assert {each.exchange.target for each in lasting} == {read(wire.KEY).exchange.target}
    assert len({each.exchange.target for each in lasting + ephemeral}) == 2
    for each in lasting + ephemeral:
        assert not each.credential.borrowable
        assert each.credential.secret in secrets_in(each.capture)


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize(
    "kind", ["input_audio_buffer.append", "response.output_audio.delta", "response.audio.delta"]
)
def test_audio_is_not_parsed(monkeypatch, kind, sort_keys):
    monkeypatch.delattr(realtime_socket, "parse_json")
    frame = json.dumps(event(kind, delta=AUDIO), sort_keys=sort_keys).encode()
    splitter = realtime_socket.RealtimeSplitter(wire.capture(url=URL))

    assert splitter.feed(frame, 1.0, from_client="input" in kind) == []


def test_a_long_session_stays_small_even_if_responses_never_end():
    splitter = realtime_socket.RealtimeSplitter(wire.capture(url=URL))
    tracemalloc.start()

    for number in range(2000):
        for each in response()[: -1 if number % 2 else None]:
            splitter.feed(wire.as_bytes(each), 1.0, from_client=False)

    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 300_000


def test_healthy_sessions_raise_nothing_though_callers_change(store):
    """Later callers interrupt more, speak Russian, and stay until the server trims its context."""
    pipeline, app, rng = Pipeline(store), App(), random.Random(1)
    tools = [{"type": "function", "name": "weather", "parameters": {}}]
    conversations = set()

    for number in range(70):
        is_later = number >= 50
        events = [session(), update(instructions=INSTRUCTIONS, tools=tools)]
        for turn in range(30 if is_later else 6):
            tokens = min(3000 + 4000 * turn, 28_000)
            counts = (tokens, rng.randint(50, 400), int(0.9 * tokens) * (tokens < 28_000))
            if rng.random() < (0.5 if is_later else 0.05):
                events += [*response(status="cancelled", call='{"ci', tokens=counts), error()]
            else:
                events += response(app.text(20) + " да" * is_later, tokens=counts)
        fed = pipeline.feed(*captures(*events, key=f"ek_{number:032}", time=START + 300 * number))
        conversations |= {each.conversation for each in fed}

    assert (pipeline.kinds(), len(conversations)) == ([], 70)
