import pytest

from tests.support.wire import capture, chat_answer, chat_request

REFUSALS = [
    "This model's maximum context length is 32768 tokens. However, you requested 50000 tokens.",
    "prompt is too long: 50000 tokens > 32768 maximum",
    "The input token count (50000) exceeds the maximum number of tokens allowed (32768).",
    "Input tokens exceed the configured limit of 32,768 tokens.",
    "Your input exceeds the context window of this model.",
]


def of_size(tokens):
    return chat_request(prompt="word" * tokens)


def accepted(tokens, **more):
    return capture(of_size(tokens), chat_answer(usage={"prompt_tokens": tokens}), **more)


def refused(tokens, message, status=400, **more):
    return capture(of_size(tokens), {"error": {"message": message}}, status=status, **more)


def listing(**limits):
    models = {"data": [{"id": name, "context_length": limit} for name, limit in limits.items()]}
    return capture(b"", models, "https://api.openai.com/v1/models", method="GET")


@pytest.mark.parametrize("message", REFUSALS)
def test_a_size_that_was_accepted_is_now_refused(pipeline, message):
    pipeline.feed(
        accepted(100_000), refused(50_000, message), refused(50_000, message), accepted(9)
    )
    assert pipeline.kinds() == [("context_shrank", "upstream", "open")]

    pipeline.feed(accepted(60_000))

    assert pipeline.kinds() == [("context_shrank", "upstream", "resolved")]


@pytest.mark.parametrize("message", REFUSALS)
def test_an_honest_refusal_of_a_larger_size_raises_nothing(pipeline, message):
    pipeline.feed(accepted(32_000), refused(50_000, message), refused(40_000, message))

    assert pipeline.kinds() == []


def test_other_errors_and_other_settings_are_no_shrinkage(pipeline):
    pipeline.feed(
        accepted(500_000, headers={"anthropic-beta": "context-1m-2025-08-07"}),
        accepted(30_000),
        refused(50_000, REFUSALS[1]),
        refused(9, "Input tokens exceed the limit of 10,000 per minute.", status=429),
        refused(9, "max_tokens: 99999 > 8192, which is the maximum allowed"),
    )

    assert pipeline.kinds() == []


def test_a_stated_limit_that_drops_is_shrinkage(pipeline):
    pipeline.feed(refused(300_000, "prompt is too long: 300000 tokens > 200000 maximum"))
    pipeline.feed(refused(50_000, REFUSALS[1]))

    assert "its limit was 200,000" in pipeline.incidents()[0].summary


def test_an_advertised_limit_that_drops_is_reported_for_models_in_use(pipeline):
    pipeline.feed(listing(**{"gpt-4o": 128_000, "unused": 128_000}))
    pipeline.feed(capture())
    pipeline.feed(listing(**{"gpt-4o": 128_000, "unused": 8000}))
    assert pipeline.kinds() == []

    pipeline.feed(listing(**{"gpt-4o": 64_000}), listing(**{"gpt-4o": 64_000}))
    assert pipeline.kinds() == [("context_shrank", "upstream", "open")]

    pipeline.feed(listing(**{"gpt-4o": 128_000}))
    assert pipeline.kinds() == [("context_shrank", "upstream", "resolved")]


def test_a_batch_of_embeddings_is_not_one_context(pipeline):
    url, request = "https://api.openai.com/v1/embeddings", {"model": "embed-3", "input": ["a"]}
    batch = {"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 41_000}}
    error = {"error": {"message": "This model's maximum context length is 8192 tokens."}}

    pipeline.feed(capture(request, batch, url), capture(request, error, url, status=400))

    assert pipeline.kinds() == []


def test_denser_text_may_be_refused_at_fewer_bytes(pipeline):
    table = capture(chat_request(prompt="7,1," * 50_000), {"error": REFUSALS[-1]}, status=400)

    pipeline.feed(accepted(100_000), table)

    assert pipeline.kinds() == []
