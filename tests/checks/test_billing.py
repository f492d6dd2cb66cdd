import pytest

from tests.support import wire
from tests.support.wire import capture, chat_answer, chat_request

RELAY = "https://relay.example/v1"
PROMPT = "Please summarise the plot of a novel that you like in two sentences, without names."


def billed(tokens, request=None, cached=0, model="gpt-4o"):
    usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": cached}}
    return capture(request, chat_answer(model, usage=usage), f"{RELAY}/chat/completions")


def streamed_count(tokens, url):
    events = wire.messages_events(input_tokens=tokens, output_tokens=47)
    return capture(chat_request("claude-sonnet-4-5", PROMPT), wire.sse(*events), url)


def test_a_hidden_prefix_is_reported_with_its_size(pipeline):
    """Field case 9."""
    pipeline.feed(*(billed(7650, cached=7552) for _ in range(5)))

    assert pipeline.kinds() == [("hidden_prompt", "upstream", "open")]
    assert pipeline.evidence()[0]["unexplained_tokens"] == pytest.approx(7500, abs=200)
    assert "cannot tell which hop" in pipeline.incidents()[0].summary
    pipeline.feed(*(billed(9) for _ in range(20)))
    assert pipeline.kinds() == [("hidden_prompt", "upstream", "resolved")]


@pytest.mark.parametrize(
    "request_body",
    [
        chat_request(prompt="word " * 7000),
        chat_request(prompt="7" * 7000),
        chat_request(prompt=[{"type": "image_url", "image_url": {"url": "https://h/cat.png"}}]),
        chat_request(prompt=[{"type": "a_kind_of_input_from_next_year", "id": "1"}]),
        chat_request(tools=[{"type": "web_search"}]),
        chat_request(web_search_options={}),
        chat_request("gpt-4o-search-preview"),
    ],
)
def test_input_that_the_request_explains_raises_nothing(pipeline, request_body):
    """The control of field case 9."""
    pipeline.feed(billed(7650, request_body))

    assert pipeline.kinds() == []


def test_stored_context_explains_any_input(pipeline):
    request = {"model": "gpt-4o", "input": "And?", "previous_response_id": "resp_0"}
    answer = wire.responses_answer(usage={"input_tokens": 90_000})

    pipeline.feed(capture(request, answer, wire.RESPONSES_URL))

    assert pipeline.kinds() == []


def test_usage_is_counted_once_and_a_relay_that_doubles_it_shows(pipeline):
    """Field case 10, with an honest relay as its control."""
    [direct] = pipeline.feed(streamed_count(27, wire.MESSAGES_URL))
    assert (direct.usage.input_tokens, direct.usage.output_tokens) == (27, 47)
    pipeline.feed(streamed_count(27, "https://honest.example/v1/messages"))
    assert pipeline.kinds() == []

    pipeline.feed(streamed_count(54, f"{RELAY}/messages"))

    [incident] = pipeline.incidents()
    assert (incident.kind, incident.target.host) == ("usage_inflated", "relay.example")
    assert "2.0 times the 27 that api.anthropic.com counted" in incident.summary


def test_hosts_of_an_open_model_may_use_different_templates(pipeline):
    name = "llama-3.3-70b"

    pipeline.feed(*(billed(count, chat_request(name), model=name) for count in (14, 39, 14, 41)))

    assert pipeline.kinds() == []
