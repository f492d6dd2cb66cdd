"""Every recorded request with tools, in every dialect. The providers' SDKs check the shapes."""

import json
from collections.abc import Iterator
from functools import cache

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from servedby.dialects.captures import read_capture
from servedby.dialects.dialogue.codecs import CODECS, answer_of
from servedby.dialects.probing import without_nones
from servedby.dialects.quirks import Quirks
from tests.support import recordings, wire

SHAPES = {
    "openai-chat": CompletionCreateParamsNonStreaming,
    "openai-responses": ResponseCreateParamsNonStreaming,
    "anthropic": MessageCreateParamsNonStreaming,
}


@cache
def tool_readings():
    readings = (
        (record["id"], read_capture(recordings.capture_of(record, 2**20), wire.HASHER))
        for record in recordings.all_records()
    )
    return {
        name: reading
        for name, reading in readings
        if reading and reading.exchange.dialect in CODECS and reading.exchange.outcome == "ok"
        if reading.request.has_tools and reading.request.turns
    }


def translated(body, source, destination):
    written, lost = CODECS[destination].write(CODECS[source].read(body), "m", Quirks())
    return without_nones(written), lost


def exhaust(checked):
    """Pydantic checks an Iterable only as it is read."""
    children = checked.values() if isinstance(checked, dict) else checked
    for child in children if isinstance(checked, dict | list | Iterator) else ():
        exhaust(child)


@cache
def adapter(dialect):
    return TypeAdapter(SHAPES[dialect])


def check_shape(dialect, body):
    if dialect != "gemini":
        exhaust(adapter(dialect).validate_python(body))
        return
    for shape, items in (
        (gemini.Content, body["contents"]),
        (gemini.Tool, body.get("tools", [])),
        (gemini.ToolConfig, [body.get("toolConfig", {})]),
        (gemini.GenerationConfig, [body["generationConfig"]]),
    ):
        for item in items:
            shape.model_validate_json(json.dumps(item))


def essence(dialogue):
    turns = [
        (
            m.role,
            m.text,
            [(c.name, c.arguments) for c in m.calls],
            [(r.name, r.text) for r in m.results],
        )
        for m in dialogue.messages
    ]
    return dialogue.system, dialogue.tools, [turn for turn in turns if any(turn[1:])]


@pytest.mark.parametrize("destination", CODECS)
def test_recorded_tool_conversations_arrive_whole(destination):
    results = 0
    for name, reading in tool_readings().items():
        source, body = reading.exchange.dialect, json.loads(reading.request_json)
        original = CODECS[source].read(body)
        written, lost = translated(body, source, destination)
        arrived = CODECS[destination].read(written)

        if source != destination:
            check_shape(destination, written)
        assert (name, *essence(arrived)) == (name, *essence(original))
        # The passive reader counts tools its own way: each arrives, or a loss is named.
        assert len(arrived.tools) >= len(reading.request.tools) or any(
            "tool" in each for each in lost
        )
        calls = [call.id for message in arrived.messages for call in message.calls]
        answered = [result.call_id for message in arrived.messages for result in message.results]
        assert (name, answered) == (name, calls)
        results += len(answered)
    assert (len(tool_readings()) > 120, results > 20) == (True, True)


def test_recorded_answers_give_their_calls_with_arguments():
    calls = {name: answer_of(reading).calls for name, reading in tool_readings().items()}

    for name, reading in tool_readings().items():
        assert (name, tuple(call.name for call in calls[name])) == (
            name,
            reading.exchange.tool_calls,
        )
    assert sum(bool(call.arguments) for each in calls.values() for call in each) > 50


def test_what_cannot_be_translated_is_named():
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    body = {
        "system": [{"type": "text", "text": "Be kind.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {
                "role": "user",
                "content": [image, {"type": "document"}, {"type": "text", "text": "Hi"}],
            },
            {"role": "assistant", "content": [thinking, call]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": [image]}],
            },
        ],
        "tools": [{"type": "web_search_20250305", "name": "web_search"}, {"type": "bash_20250124"}],
        "thinking": {"type": "adaptive"},
        "mcp_servers": [{"url": "https://example.com"}],
    }
    everywhere = {
        "cache_control on a part",
        "what is not text in a tool's result",
        "the tool web_search, which the provider would run",
        "the setting mcp_servers",
    }

    same, lost = translated(body, "anthropic", "anthropic")
    assert (lost, same["thinking"], same["messages"][1]["content"][0]) == (
        everywhere,
        body["thinking"],
        thinking,
    )
    assert translated(body, "anthropic", "gemini")[1] == everywhere | {
        "earlier reasoning",
        "a part of type document",
        "a tool of type bash_20250124",
        "an image given by its URL",
        "the setting thinking",
    }


def test_a_dialogue_can_be_written_twice():
    settings = {"thinkingConfig": {"thinkingBudget": 0}}
    dialogue = CODECS["gemini"].read({"contents": [], "generationConfig": settings})

    for _ in range(2):
        body, _ = CODECS["gemini"].write(dialogue, "m", Quirks())
        assert settings.items() <= body["generationConfig"].items()
    assert CODECS["anthropic"].write(dialogue, "m", Quirks())[1] == {"the setting thinkingConfig"}


def test_geminis_schemas_become_json_schema():
    schema = {"type": 6, "properties": {"max_items": {"type": "INTEGER", "nullable": True}}}
    body = {
        "contents": {"parts": {"text": "Hi"}},
        "tools": {"function_declarations": [{"name": "f", "parameters": schema}]},
    }

    [tool] = translated(body, "gemini", "anthropic")[0]["tools"]

    assert tool["input_schema"] == {
        "type": "object",
        "properties": {"max_items": {"type": ["integer", "null"]}},
    }
