import json

import pytest

from servedby.core.exchange import Target, Usage
from servedby.spans import otlp
from tests.support import wire
from tests.support.spans import as_protobuf, chat, content, decoded, pairs, request, span

MESSAGES = [{"role": "user", "content": "Where?"}]
SAID = {"role": "assistant", "content": "Here."}


def event(name, attributes):
    return {"name": name, "attributes": pairs(attributes)}


def test_earlier_and_present_names_give_the_same_exchange(pipeline):
    present = chat({"gen_ai.usage.cache_read.input_tokens": 4})
    earlier = {
        "gen_ai.system": "openai",
        "gen_ai.openai.api_base": "https://user:secret@api.openai.com/v1/?key=secret",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.model": "gpt-4o-2024-08-06",
        "gen_ai.completion.0.finish_reason": "stop",
        "gen_ai.usage.prompt_tokens": "11",
        "gen_ai.usage.completion_tokens": 3.0,
        "gen_ai.usage.cache_read_input_tokens": 4,
    }

    exchanges = pipeline.feed(*decoded(span(present), span(earlier)))

    assert [(e.target, e.identity, e.usage, e.finish_reason, e.app) for e in exchanges] == 2 * [
        (Target("api.openai.com", "gpt-4o", "spans"), "same", Usage(11, 3, 4), "stop", "shop")
    ]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (content("Where?", "Here."), []),
        ({key: json.loads(text) for key, text in content("Where?", "Here.").items()}, []),
        ({"gen_ai.prompt.0.content": "Where?", "gen_ai.completion.0.content": "Here."}, []),
        ({}, [event("gen_ai.client.inference.operation.details", content("Where?", "Here."))]),
        (
            {},
            [
                event("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(MESSAGES)}),
                event("gen_ai.content.completion", {"gen_ai.completion": json.dumps([SAID])}),
            ],
        ),
        (
            {},
            [
                event("gen_ai.user.message", {"content": "Where?"}),
                event("gen_ai.choice", {"message": json.dumps(SAID)}),
            ],
        ),
        (
            {
                "openinference.span.kind": "LLM",
                "llm.input_messages.0.message.content": "Where?",
                "llm.output_messages.0.message.contents.0.message_content.type": "text",
                "llm.output_messages.0.message.contents.0.message_content.text": "Here.",
            },
            [],
        ),
    ],
)
def test_content_is_read_wherever_it_stands(pipeline, attributes, events):
    body = request(span(chat(attributes), events=events))

    [exchange] = pipeline.feed(*otlp.from_protobuf(as_protobuf(body)).spans)

    assert exchange.text_chars == len("Here.")
    assert otlp.from_protobuf(as_protobuf(body)) == otlp.from_json(json.dumps(body))


@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        (content("Where?", "__REDACTED__"), {}),
        (content("__REDACTED__", "Here."), {}),
        (content("Where?", ""), {}),
        ({key: text[:40] for key, text in content("Where?", "Here.").items()}, {}),
        (content("Where?", "Here."), {"droppedAttributesCount": 3}),
    ],
)
def test_hidden_or_cut_content_is_unknown(pipeline, attributes, more):
    [exchange] = pipeline.feed(*decoded(span(chat(attributes), **more)))

    assert (exchange.text_chars, exchange.faults) == (None, ())


@pytest.mark.parametrize(
    ("attributes", "identity"),
    [
        ({"gen_ai.response.model": None}, "unreported"),
        ({"gen_ai.response.model": "unknown"}, "unreported"),
        ({"gen_ai.response.model": "gpt-4o", "gen_ai.response.id": None}, "unreported"),
        ({"gen_ai.response.model": "gpt-4o"}, "same"),
        ({"gen_ai.request.model": None}, "unreported"),
        ({"gen_ai.response.model": "gpt-4o-mini"}, "downgraded"),
        ({"gen_ai.response.model": "o3", "gen_ai.provider.name": "azure.ai.openai"}, "opaque"),
        (
            {
                "openinference.span.kind": "LLM",
                "gen_ai.response.model": None,
                "llm.model_name": "gpt-4o",
            },
            "unreported",
        ),
    ],
)
def test_a_served_name_counts_only_if_it_can_be_the_upstreams(pipeline, attributes, identity):
    [exchange] = pipeline.feed(*decoded(span(chat(attributes))))

    assert exchange.identity == identity


def test_an_unstated_host_is_not_guessed_and_may_be_one_that_maps_names(pipeline):
    names = {
        "gen_ai.request.model": "claude-sonnet-4-5",
        "gen_ai.response.model": "deepseek-v4-flash",
    }

    unstated, stated = pipeline.feed(
        *decoded(span(chat(names | {"server.address": None})), span(chat(names)))
    )

    assert (unstated.target.host, unstated.identity) == ("openai", "opaque")
    assert stated.identity == "rerouted"


def test_zeros_in_place_of_counts_are_unknown(pipeline):
    names = ("input_tokens", "output_tokens", "cache_read.input_tokens")

    [exchange] = pipeline.feed(*decoded(span(chat({f"gen_ai.usage.{n}": 0 for n in names}))))

    assert exchange.usage == Usage()


def test_an_operation_may_have_a_name_of_its_own():
    assert len(decoded(span(chat({"gen_ai.operation.name": "chat.completions"})))) == 1


def test_spans_that_only_enclose_calls_are_ignored():
    others = (
        {"http.request.method": "POST"},
        chat({"gen_ai.operation.name": "invoke_agent"}),
        chat({"openinference.span.kind": "CHAIN"}),
    )

    assert otlp.from_json(json.dumps(request(*map(span, others)))) == otlp.Decoded([], 0)


@pytest.mark.parametrize("kind", [None, "LLM"])
def test_no_value_of_the_wrong_type_loses_a_call(pipeline, kind):
    keys = """
        server.address server.port url.full gen_ai.provider.name gen_ai.response.model error.type
        gen_ai.response.finish_reasons gen_ai.usage.input_tokens gen_ai.request.max_tokens
        gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions gen_ai.prompt.0.role
        gen_ai.tool.definitions gen_ai.output.type gen_ai.response.time_to_first_chunk input.value
        output.value llm.invocation_parameters llm.input_messages.0.message.content session.id
        llm.tools.0.tool.json_schema llm.output_messages.0.message.content
        """.split()
    usual = chat(content("Where?", "Here.") | {"openinference.span.kind": kind})

    odd = [7, -1, 1e308, True, "[", "[[]]", '[{"parts":7}]', [{}], "\x00:["]
    spans = [span(usual | {key: value}) for key in keys for value in odd]

    assert len(pipeline.feed(*decoded(*spans))) == len(spans)


def test_an_abandoned_stream_is_no_short_answer(pipeline):
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps(wire.chat_request(stream=True)),
        "output.value": json.dumps(wire.chat_answer(text="", finish=None)),
    }

    [exchange] = pipeline.feed(
        *decoded(span(attributes), scope="openinference.instrumentation.openai")
    )

    assert (exchange.identity, exchange.text_chars, exchange.faults) == ("same", None, ())
