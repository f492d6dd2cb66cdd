"""Field cases 21 to 30, one exchange at a time: each fault, and what only looks like it."""

import base64
import json
from dataclasses import replace

import pytest

from servedby.core.words import Fault
from servedby.dialects.captures import read_capture
from servedby.messages.catalogue import entries
from servedby.probes.kinds.picture import striped_png
from servedby.upstream.faults import faults_of
from tests.support import wire
from tests.support.scenes import BROKEN_AND_HEALTHY, CHINESE, CITY, DIALECTS, PHOTO, Scene

OUT_OF_CAPACITY = {"error": {"message": "Upstream is out of capacity", "code": 502}}
# Ollama has no tool choice. It and Cohere leave pictures out of their counts.
CANNOT_SHOW = {
    ("ollama", "tool_rules_ignored"),
    ("ollama", "image_dropped"),
    ("cohere", "image_dropped"),
}
LOOP, CAPPED, OVERBILLED, DROPPED = (
    BROKEN_AND_HEALTHY[name][0]
    for name in ("repetition_loop", "output_capped", "output_overbilled", "image_dropped")
)
AGENT = Scene(has_tools=True)
AFTER_A_TOOL = [
    {"role": "user", "content": "Send it."},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "send"}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Sent"}]},
]
ICON = base64.b64encode(b"\xff\xd8" + bytes(900)).decode()


def faults(capture):
    return [name for name, seen in faults_of(read_capture(capture, wire.HASHER)).items() if seen]


def varied(scene, dialect="chat", *, asks=(), says=(), answer=()):
    """With more in its request, in its chat message, and in its response."""
    path, request, whole, _ = DIALECTS[dialect](scene)
    if says:
        whole["choices"][0]["message"] |= says
    request = {key: value for key, value in request.items() if value} | dict(asks)
    return wire.capture(request, whole | dict(answer), f"https://relay.example{path}")


def usage(output, **details):
    counts = {"prompt_tokens": 26, "completion_tokens": output}
    return {"usage": counts | {"completion_tokens_details": details}}


def named(name):
    return {"type": "function", "function": {"name": name}}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_fault_shows_in_every_dialect(dialect, streamed):
    shown = {
        name: [faults(each.capture(dialect, streamed=streamed)) for each in scenes]
        for name, scenes in BROKEN_AND_HEALTHY.items()
        if (dialect, name) not in CANNOT_SHOW
    }
    assert shown == {name: [[name], []] for name in shown}

    off_schema = Scene(schema=CITY, text='{"town": "Oslo"}')
    unlisted_tool = replace(AGENT, call="delete")
    assert faults(off_schema.capture(dialect, streamed=streamed)) == ["json_ignored"]
    assert faults(unlisted_tool.capture(dialect, streamed=streamed)) == ["tool_rules_ignored"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_failure_is_a_fault_only_with_status_200(dialect, streamed):
    sent = {"streamed": streamed and dialect != "converse", "body": OUT_OF_CAPACITY}

    assert faults(Scene().capture(dialect, **sent)) == ["failure_as_success"]
    assert faults(Scene().capture(dialect, **sent, status=502)) == []


@pytest.mark.parametrize("fault", BROKEN_AND_HEALTHY)
def test_each_fault_shows_through_bedrock_invoke(fault):
    url = "https://relay.example/model/anthropic.claude-sonnet-4-5-20250929-v1:0/invoke"
    scenes = (replace(each, model="claude-sonnet-4-5") for each in BROKEN_AND_HEALTHY[fault])

    shown = [faults(replace(each.capture("anthropic"), url=url)) for each in scenes]

    assert shown == [[fault], []]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{}",
        b"null",
        b"data: [DONE]\n\n",
        b"<!DOCTYPE html><title>Welcome to nginx</title>",
        b"upstream request timeout",
        {"code": 0, "msg": "busy"},
        wire.chat_answer(choices=[]),
        wire.chat_answer(choices=None),
        wire.sse(wire.chat_answer(choices=[]), "[DONE]"),
    ],
)
def test_a_body_with_no_answer_is_a_failure_too(body):
    assert faults(wire.capture(response=body)) == ["failure_as_success"]


MORE_OF_EACH_KIND = {
    "empty_answer": [
        varied(Scene(text=" \n")),
        varied(Scene(prompt="Name the city. Do not output anything else.", text="")),
        varied(Scene(prompt="Name the city, and do not respond in French.", text="")),
        varied(Scene(text="<think>It must be Oslo.</think>")),
        varied(Scene(text=""), says={"reasoning_content": "It must be Oslo."}),
        varied(Scene(text=""), "anthropic", asks={"messages": AFTER_A_TOOL}),
    ],
    "leaked_markup": [
        *(
            varied(replace(AGENT, text=text))
            for text in (
                "It is Oslo.<|im_end|>",
                "<|channel|>final<|message|>It is Oslo.",
                "It is Oslo.<end_of_turn>",
                "It is Oslo.</s>",
                '[TOOL_CALLS]read{"a": 1}',
                '<tool_call>{"name": "read", "arguments": {}}</tool_call>',
                "<function=read><parameter=a>1</parameter></function>",
                '{"name": "read", "parameters": {"a": 1}}',
            )
        ),
        varied(Scene(prompt="You are DeepSeek. Fill in the template.", text="Done.<|eot_id|>")),
    ],
    "repetition_loop": [
        varied(replace(LOOP, text="!" * 4000)),
        varied(replace(LOOP, text="{" + "\n " * 4000)),
        varied(replace(LOOP, text=CHINESE * 400)),
        varied(replace(LOOP, text="Wait, let me check that once more. " * 400 + "Wait, le")),
        varied(replace(LOOP, prompt="Be brief, and do not repeat yourself.")),
        varied(Scene(text="It is " + "very " * 900 + "far north. " + CAPPED.text)),
    ],
    "output_capped": [
        varied(replace(CAPPED, tokens=(26, 1987))),
        varied(replace(CAPPED, model="house-blend", tokens=(26, 1024))),
        varied(replace(CAPPED, model="claude-sonnet-4-5", text=CAPPED.text * 2, tokens=(26, 4096))),
    ],
    "json_ignored": [
        varied(Scene(), asks={"response_format": {"type": "json_object"}}),
        varied(Scene(schema=CITY, text='```json\n{"city": "Oslo"}\n```')),
        varied(Scene(schema=CITY, text='{"city": 7}')),
    ],
    "broken_characters": [
        varied(Scene(text=CHINESE.encode().decode("latin-1"))),
        varied(Scene(prompt="你是一个编码助手。", text="你\ufffd\ufffd好")),
        varied(Scene(text="It’s Oslo.".encode().decode("cp1252"))),
        wire.capture(response=b"".join(wire.chat_stream()).replace("é".encode(), b"\xc3")),
    ],
    "tool_rules_ignored": [
        varied(replace(AGENT, call="read"), asks={"tool_choice": "none"}),
        varied(replace(AGENT, call="read"), asks={"tool_choice": named("write")}),
        varied(AGENT, "anthropic", asks={"tool_choice": {"type": "tool", "name": "write"}}),
        varied(
            replace(AGENT, call="read"),
            asks={"tool_choice": {"allowed_tools": {"mode": "auto", "tools": [named("write")]}}},
        ),
        varied(
            AGENT,
            asks={"parallel_tool_calls": False},
            says={"tool_calls": [named("read"), named("write")]},
        ),
    ],
    "output_overbilled": [varied(replace(OVERBILLED, model="claude-sonnet-4-5"), "anthropic")],
    "image_dropped": [
        varied(replace(DROPPED, picture=ICON)),
        varied(
            Scene("claude-sonnet-4-5", picture=base64.b64encode(striped_png(["red"])).decode()),
            "anthropic",
        ),
    ],
}


@pytest.mark.parametrize("fault", MORE_OF_EACH_KIND)
def test_the_whole_kind_is_a_fault(fault):
    shown = list(map(faults, MORE_OF_EACH_KIND[fault]))

    assert shown == [[fault]] * len(shown)


EMPTY, REFUSED = Scene(text=""), {"content": None, "refusal": "I cannot help with that."}
ROW, LINE = "| n/a | n/a | n/a |\n", "12:00:01 WARN retrying the connection\n"
CONTROLS = {
    "21 a ping": varied(replace(EMPTY, limit=1, is_cut_off=True, tokens=(26, 1))),
    "21 reasoning used up the limit": varied(
        replace(EMPTY, model="o3", limit=500, is_cut_off=True),
        answer=usage(500, reasoning_tokens=500),
    ),
    "21 nothing to add to a tool's result": varied(
        replace(EMPTY, tokens=(90, 3)), "anthropic", asks={"messages": AFTER_A_TOOL}
    ),
    "21 a refusal": varied(EMPTY, says=REFUSED),
    "21 a stop sequence": varied(EMPTY, asks={"stop": ["It"]}),
    "21 nothing to add to its own words": varied(EMPTY, asks={"messages": AFTER_A_TOOL[:2]}),
    "21 a code completion": varied(EMPTY, asks={"messages": None, "prompt": "x = 1"}),
    "21 silence was asked for": varied(replace(EMPTY, prompt="If it is fine, output nothing.")),
    "21 it was asked for after a long document": varied(
        replace(EMPTY, prompt=f"{CAPPED.text * 9}\nIf none is relevant, return an empty string.")
    ),
    **{
        f"21 {words}": varied(replace(EMPTY, prompt=f"Find the errors. If there are none, {words}"))
        for words in (
            "do not output anything.",
            "don't respond.",
            "leave your answer blank.",
            'return "".',
            "output no text.",
            "不要输出任何内容",
        )
    },
    "21 a blank page to translate": varied(replace(EMPTY, prompt=" ")),
    "21 sound": varied(EMPTY, says={"audio": {"data": "AAAA"}}),
    "21 a picture": varied(
        EMPTY, "responses", answer={"output": [{"type": "image_generation_call"}]}
    ),
    "22 an error once the stream has begun": wire.capture(
        response=wire.sse(wire.messages_events()[0], {"type": "error"} | OUT_OF_CAPACITY)
    ),
    "22 the request's own fault": wire.capture(response={"error": {"code": 400}}),
    "22 a turn on a WebSocket": wire.capture(
        response=wire.sse(OUT_OF_CAPACITY), headers={"sec-websocket-version": "13"}
    ),
    "22 an answer in an unknown format": wire.capture(response={"reply": "It is Oslo."}),
    "22 an answer in plain text": wire.capture(response=b"It is Oslo."),
    "22 the client left": wire.capture(response=b"", cut_short="aborted"),
    "23 the prompt is about such tokens": varied(
        Scene(prompt="Which special token ends a turn?", text="It is <|im_end|>")
    ),
    "23 the prompt holds one": varied(Scene(prompt="What is <|eot_id|>?", text="<|eom_id|> too")),
    "23 it is quoted": varied(Scene(text="Use `<|im_end|>`:\n```\n<|im_start|>user\n```")),
    "23 the app's own tags": varied(Scene(text="<tool_call>read</tool_call>")),
    "23 struck out in HTML": varied(Scene(text="<b>$5</b> <s>$9</s>")),
    "23 a place in a picture": varied(Scene(text="<|box_start|>(1,2),(3,4)<|box_end|>")),
    "24 repetition was asked for": varied(replace(LOOP, prompt="Say very 4,000 times.")),
    "24 and in Chinese": varied(replace(LOOP, prompt="把这个词重复到底")),
    "24 it copies the prompt": varied(replace(LOOP, prompt="Fix the typos: " + "very " * 50)),
    "24 a table": varied(Scene(text=ROW * 300)),
    "24 a log": varied(Scene(text=LINE * 300)),
    "24 an array": varied(Scene(text=json.dumps([0] * 3000))),
    "24 a block of code": varied(Scene(text="```\n" + "step();\n" * 400 + "```")),
    "24 like lines up to the limit": varied(
        replace(LOOP, text="".join(f"| {n} {ROW}" for n in range(400)))
    ),
    "25 the limit that was asked for": varied(replace(CAPPED, limit=2000)),
    "25 reasoning counted in steps": varied(
        replace(CAPPED, model="o3", limit=570, tokens=(26, 512))
    ),
    "25 reasoning left out of the count": varied(
        replace(CAPPED, model="gemini-2.5-pro", limit=1024, tokens=(26, 50))
    ),
    "25 no limit was asked for": varied(replace(CAPPED, limit=0)),
    "25 the model's own limit": varied(
        replace(CAPPED, model="gpt-4-turbo", text=CAPPED.text * 2, tokens=(26, 4096))
    ),
    "25 what may be an unknown model's": varied(
        replace(CAPPED, model="house-blend", tokens=(26, 8192))
    ),
    "25 a full context": varied(replace(CAPPED, tokens=(126_000, 2000))),
    "25 a host's own context": varied(replace(CAPPED, model="qwen3-8b", tokens=(10_113, 1887))),
    "26 a refusal": varied(Scene(schema=CITY), says=REFUSED),
    "26 a refusal in words": varied(Scene(schema=CITY, text="I’m sorry, but I can’t do that.")),
    "26 cut off": varied(Scene(schema=CITY, text='{"city": "Os', limit=30, is_cut_off=True)),
    "26 a call first": varied(replace(AGENT, schema=CITY, call="read")),
    "26 thinking first": varied(Scene(schema=CITY, text='<think>Hm</think>{"city": "Oslo"}')),
    "26 a schema that is not strict": varied(
        Scene(text="{}"),
        asks={"response_format": {"type": "json_schema", "json_schema": {"schema": CITY}}},
    ),
    "27 split across network chunks": Scene(text=CHINESE).capture(streamed=True),
    "27 the prompt has one": varied(Scene(prompt="Read: caf\ufffd", text="It says caf\ufffd.")),
    "27 the limit split it": varied(Scene(text="挪威\ufffd", limit=30, is_cut_off=True)),
    "27 French": varied(Scene(text="Le château « déjà » visité… à côté, âgé")),
    "28 a built-in tool ran": varied(
        replace(AGENT, must_call=True),
        "responses",
        answer={"output": [{"type": "web_search_call"}, *wire.responses_answer()["output"]]},
    ),
    "28 one ran unseen": varied(
        replace(AGENT, must_call=True), asks={"tools": [{"type": "browser_search"}]}
    ),
    "28 a built-in tool is called": varied(
        AGENT,
        "responses",
        asks={"tools": [{"type": "local_shell"}]},
        answer={"output": [{"type": "local_shell_call"}]},
    ),
    "28 found by tool search": varied(
        replace(AGENT, call="found"),
        "anthropic",
        asks={"tools": [{"type": "tool_search_tool_regex_20251119", "name": "search"}]},
    ),
    "28 in a namespace": varied(
        replace(AGENT, call="get"),
        "responses",
        asks={"tools": [{"type": "namespace", "name": "crm", "tools": [{"name": "get"}]}]},
    ),
    "28 cut off": varied(replace(AGENT, must_call=True, limit=30, is_cut_off=True)),
    "29 reported reasoning": varied(Scene(), answer=usage(2400, reasoning_tokens=2390)),
    "29 shown reasoning": varied(OVERBILLED, says={"reasoning_content": "Hm"}),
    "29 reasoning was asked for": varied(OVERBILLED, asks={"reasoning_effort": "high"}),
    **{
        f"29 {model} may reason unseen": varied(replace(OVERBILLED, model=model))
        for model in ("gpt-5", "o3", "gemini-2.5-pro", "claude-sonnet-4-5-thinking", "house-blend")
    },
    "29 sound": varied(Scene(), answer=usage(2400, audio_tokens=2390)),
    "29 pictures": varied(OVERBILLED, says={"images": [{"type": "image_url"}]}),
    "29 many choices": varied(OVERBILLED, asks={"n": 100}),
    "29 a rejected prediction": varied(OVERBILLED, asks={"prediction": {"content": "x"}}),
    "30 low detail": varied(Scene(picture=PHOTO, tokens=(99, 30))),
    "30 an icon": varied(Scene("claude-sonnet-4-5", picture=ICON), "anthropic"),
    "30 no count": varied(replace(DROPPED, tokens=(0, 30))),
    "30 a count that leaves out the cache": varied(replace(DROPPED, tokens=(3, 30))),
}


@pytest.mark.parametrize("control", CONTROLS)
def test_what_only_looks_like_a_fault_is_none(control):
    assert faults(CONTROLS[control]) == []


def test_every_fault_says_what_happened_and_what_to_do():
    wanted = {f"{group}.{fault}" for group in ("fault", "remedy") for fault in Fault}

    assert wanted - entries().keys() == set()
