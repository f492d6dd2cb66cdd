import gc
import json
import tracemalloc

from servedby.dialects.captures import read_capture
from servedby.dialects.websocket import TurnSplitter
from tests.support import wire


def create(model="gpt-5", **more):
    return {"type": "response.create", "model": model, "input": "Hi", **more}


def play(*messages, **handshake):
    splitter = TurnSplitter(wire.capture(url=wire.RESPONSES_URL, method="GET", **handshake))
    turns = [
        turn
        for time, message in enumerate(messages)
        for turn in splitter.feed(
            json.dumps(message, indent=1).encode(),
            time,
            from_client=message["type"] in ("response.create", "response.steer"),
        )
    ]
    turns += splitter.close(len(messages), "failed", "connection_lost")
    return [each.exchange for turn in turns if (each := read_capture(turn, wire.HASHER))]


def test_each_turn_is_an_exchange_and_warm_ups_are_left_out():
    answer = wire.responses_events("gpt-5")

    turns = play(create(generate=False), *answer, create(), *answer, create(), *answer[:2])

    assert [(t.outcome, t.first_token_s, t.latency_s, t.text_chars) for t in turns] == [
        ("ok", 2, 4, 8),
        ("failed", 2, 3, 3),
    ]


def test_interleaved_lanes_are_told_apart():
    lanes = {
        model: [event | {"stream_id": model} for event in wire.responses_events(model)]
        for model in ("large", "small")
    }
    interleaved = [
        event for pair in zip(lanes["small"], lanes["large"], strict=True) for event in pair
    ]

    turns = play(*(create(model, stream_id=model) for model in lanes), *interleaved)

    assert [(t.target.model, t.served_model) for t in turns] == [("small",) * 2, ("large",) * 2]


def test_an_error_ends_its_turn_and_not_the_socket():
    error = {"type": "error", "status": 429, "error": {"code": "rate_limit_exceeded"}}

    turns = play(create(), error, {"type": "codex.rate_limits"}, create(), *wire.responses_events())

    assert [(t.status, t.error) for t in turns] == [(429, "rate_limit_exceeded"), (200, None)]


def test_a_successor_after_steering_is_a_turn_of_its_own():
    answer = wire.responses_events("gpt-5")

    turns = play(create(), answer[0], {"type": "response.steer"}, *answer[1:], *answer)

    assert [(turn.target.model, turn.outcome) for turn in turns] == [("gpt-5", "ok")] * 2


def test_the_handshakes_model_holds_only_while_the_client_asks_for_the_same():
    turns = play(
        *(create("gpt-5"), *wire.responses_events("gpt-5")),
        *(create("o3"), *wire.responses_events("o3")),
        response_headers={"openai-model": "gpt-5-mini"},
    )

    assert [turn.served_model for turn in turns] == ["gpt-5-mini", "o3"]


def test_memory_stays_flat_on_a_long_lived_socket():
    splitter = TurnSplitter(wire.capture())

    def traced_after(turns):
        for number in turns:
            lane = {"stream_id": str(number)}
            splitter.feed(wire.as_bytes(create(input="x" * 9000) | lane), 0, from_client=True)
            for event in wire.responses_events():
                splitter.feed(wire.as_bytes(event | lane), 0, from_client=False)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = traced_after(range(500)), traced_after(range(500, 2500))
    finally:
        tracemalloc.stop()

    assert late - early < 100_000
