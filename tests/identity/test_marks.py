"""Wire marks: who is accused by which, and that no honest recording is."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from servedby.config.hosts import KnownHosts
from servedby.config.schema import Models
from servedby.core.comparisons import Different, Same
from servedby.core.words import Outcome
from servedby.dialects.captures import read_capture
from servedby.identity.claims import Claim, claim_of
from servedby.identity.marks import compare_marks, foreign_marks, owners
from servedby.messages import say
from tests.support import recordings, wire
from tests.support.marks import DEEPSEEK, LLAMA_CPP, RELAY, answer, calling, usage

CLAUDE_ID = "01A09q90qw90lq917835lq9x"
SIGNATURE = "Cq4BAdHtim9" * 8
UUID = "3f2b8c1e-0321-47fa-a8a5-5d6e7f8a9b0c"
FLAGSHIPS = ("gpt-5", "claude-opus-4-7", "gemini-2.5-pro", "grok-4")


def read(capture):
    return read_capture(capture, wire.HASHER)


def owner_in(capture):
    reading = read(capture)
    found = foreign_marks(Claim(reading.exchange.target.model), reading)
    return found and found.owner


def with_choice(model, message=None, **more):
    choice = {"index": 0, "message": {"content": "Hi", **(message or {})}, "finish_reason": "stop"}
    return answer(model, choices=[choice | more])


def in_messages(model, block, **more):
    body = wire.messages_answer(model, content=[block])
    return wire.capture(wire.chat_request(model), body, f"{RELAY}/messages", **more)


def tool_use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "f", "input": {}}


def error(message, kind="invalid_request_error", prompt="Hello"):
    body = {"error": {"message": message, "type": kind}}
    request = wire.chat_request("gpt-5", prompt)
    return wire.capture(request, body, f"{RELAY}/chat/completions", status=400)


ACCUSED = [
    ("DeepSeek", answer(**DEEPSEEK)),
    ("DeepSeek", answer(system_fingerprint="fp_1_fp8", usage=usage(prompt_cache_hit_tokens=0))),
    ("DeepSeek", answer(id=UUID, usage=usage(prompt_cache_miss_tokens=11))),
    ("DeepSeek", answer(headers={"llm_provider-x-ds-trace-id": "1"})),
    ("DeepSeek", in_messages("claude-opus-4-7", tool_use("call_00_" + CLAUDE_ID))),
    ("llama.cpp", answer(**LLAMA_CPP)),
    ("llama.cpp", answer("claude-sonnet-latest", headers={"server": "llama.cpp"})),
    ("llama.cpp", error("too long", "exceed_context_size_error")),
    ("vLLM", answer("o3", prompt_logprobs=None, kv_transfer_params=None)),
    ("vLLM", calling("grok-4", "chatcmpl-tool-9fce887f3da696ed")),
    ("SGLang", with_choice("gpt-5", matched_stop=151645)),
    ("Ollama", answer(system_fingerprint="fp_ollama")),
    ("Text Generation Inference", answer(system_fingerprint="3.0.1-sha-bb9095a")),
    ("Text Generation Inference", error("`inputs` tokens + `max_new_tokens` must be <= 4096")),
    ("Mistral", answer(headers={"mistral-correlation-id": "1"})),
    ("Kimi", calling("claude-opus-4-7", "functions.weather:0")),
    ("Anthropic", calling("gpt-5", f"toolu_{CLAUDE_ID}")),
    ("Anthropic", calling("deepseek-v4-pro", f"toolu_bdrk_{CLAUDE_ID}")),
    ("Gemini", calling("gpt-5", f"call_1__thought__{SIGNATURE}")),
    ("Gemini", calling("gpt-5", "1", extra_content={"google": {"thought_signature": SIGNATURE}})),
    (
        "OpenAI",
        in_messages(
            "claude-opus-4-7",
            {"type": "thinking", "thinking": "", "signature": "gAAAAABpZ"},
            response_headers={"openai-processing-ms": "9"},
        ),
    ),
    ("Llama", answer(text="Paris.<|eot_id|>")),
]
HONEST = {
    "no mark at all": answer(),
    "an id of Anthropic's": answer(id=f"msg_{CLAUDE_ID}"),
    "an id like DeepSeek's": answer(id=UUID),
    "a gateway's zeros": answer(
        id=UUID,
        usage=usage(prompt_cache_hit_tokens=0, prompt_cache_miss_tokens=0, cost_in_usd_ticks=0),
        timings={"predicted_n": 0},
    ),
    "a gateway's spelling of cache hits": answer(
        usage=usage(prompt_cache_hit_tokens=5, prompt_cache_miss_tokens=6)
    ),
    "LiteLLM's usage": answer(usage=usage(cache_read_input_tokens=3)),
    "a random fingerprint": answer(system_fingerprint="fp_fp8k2m9x0a"),
    "Claude in OpenAI's format": calling("claude-opus-4-7", f"call_{CLAUDE_ID}"),
    "GPT in Anthropic's format": in_messages("gpt-5", tool_use(f"toolu_{CLAUDE_ID}")),
    "a placeholder signature": calling("gpt-5", "c__thought__skip_thought_signature_validator"),
    "Gemini on Ollama's cloud": answer("gemini-3-flash-preview", system_fingerprint="fp_ollama"),
    "an open model on another's cloud": answer("qwen3-32b", **DEEPSEEK),
    "a question about tokens": answer(text="It is <|eot_id|>", prompt="Llama's end token?"),
    "a token in the prompt": answer(text="<|eot_id|>", prompt="Repeat <|eot_id|>"),
    "a token in code": answer(text="Strip `<|eot_id|>`"),
    "an error that quotes us": error(
        "Bad: exceed_context_size_error", prompt="exceed_context_size_error"
    ),
    "fields of the wrong type": answer(timings=[[]], system_fingerprint=8, x_groq="id", usage=[1]),
    **{
        f"{name} on llama.cpp": answer(name, **LLAMA_CPP)
        for name in ("gpt-oss", "gpt-oss:20b", "gpt2", "gpt-j", "grok-2", "gemma-3-27b-it")
    },
}


@pytest.mark.parametrize(("owner", "capture"), ACCUSED)
def test_a_foreign_mark_names_its_owner_in_both_languages(owner, capture):
    reading = read(capture)

    result = compare_marks(Claim(reading.exchange.target.model), [reading] * 2)

    assert isinstance(result, Different)
    assert all(owner in say(result.what, language) for language in ("en", "zh"))


@pytest.mark.parametrize("case", HONEST)
def test_honest_answers_have_no_foreign_mark(case):
    assert owner_in(HONEST[case]) is None


def test_no_response_id_accuses_alone():
    weights = [mark.weight for owner in owners() for mark in owner.marks if mark.place == "id"]

    assert max(weights) == 1


def test_a_long_stream_shows_its_last_usage_and_a_token_split_over_chunks():
    def stream(*texts, **last):
        chunks = [wire.chat_chunk({"content": text}, model="gpt-5") for text in texts]
        ending = wire.chat_chunk({}, "stop", model="gpt-5", **last)
        body = wire.sse(*chunks, ending, "[DONE]")
        return wire.capture(wire.chat_request("gpt-5"), body, f"{RELAY}/chat/completions")

    assert owner_in(stream(*["word "] * 50)) is None
    assert owner_in(stream(*["word "] * 50, timings={"predicted_n": 50})) == "llama.cpp"
    assert owner_in(stream(*["word "] * 50, "<｜DS", "ML｜function_calls")) == "DeepSeek"


def test_the_comparison_counts_answers_and_names_each_mark():
    readings = [read(each) for each in (answer(), answer(**DEEPSEEK), answer(), error("Busy"))]

    result = compare_marks(Claim("gpt-5"), readings)

    assert isinstance(result, Different)
    assert result.figures == {"marked": 1, "of": 3}
    assert say(result.what) == (
        "1 of 3 answers under the name gpt-5 has marks that do not come with that model: from "
        "DeepSeek, the field usage.prompt_cache_hit_tokens and the field "
        'usage.prompt_cache_miss_tokens and the field system_fingerprint ("fp_0a_prod_fp8_kvcache")'
    )


@pytest.mark.parametrize(
    ("claim", "capture", "sentence"),
    [
        (Claim("gpt-5"), answer(), "That proves nothing"),
        (Claim("gpt-5"), error("Busy"), "no answer"),
        (Claim("gpt-5"), answer(text="Hi<|eot_id|>"), "only once"),
        (Claim("gpt-5", is_mapped=True), answer(**DEEPSEEK), "not checked"),
        (Claim("gpt-5", allows_others=True), answer(**DEEPSEEK), "not checked"),
        (Claim("house-model"), answer(**LLAMA_CPP), "not checked"),
    ],
)
def test_without_an_accusation_nothing_is_proved(claim, capture, sentence):
    result = compare_marks(claim, [read(capture)])

    assert (type(result), result.proves) == (Same, None)
    assert sentence in say(result.what)
    assert not say(result.what, "zh").isascii()


def test_a_key_echoed_in_a_mark_is_not_told():
    reading = read(answer(system_fingerprint=f"vllm-0.1-{wire.KEY}"))

    told = say(compare_marks(Claim("gpt-5"), [reading]).what)

    assert "vLLM" in told
    assert wire.KEY not in told


@pytest.fixture(scope="module")
def recorded():
    captures = {each["id"]: recordings.capture_of(each, 4096) for each in recordings.all_records()}
    return {name: reading for name, each in captures.items() if (reading := read(each))}


@pytest.mark.parametrize("host", [None, "relay.example"])
def test_no_recording_is_accused_under_its_own_name(recorded, host):
    accused, doubted = {}, 0
    for name, reading in recorded.items():
        exchange = reading.exchange
        target = replace(exchange.target, host=host or exchange.target.host)
        # Both names, since a request may give none, or a deployment's.
        for model in {target.model, exchange.served_model or target.model}:
            claim = claim_of(replace(target, model=model), Models(), KnownHosts())
            doubted += claim.is_open_to_doubt
            if claim.is_open_to_doubt and (found := foreign_marks(claim, reading)):
                accused[name] = (model, found)

    assert accused == {}
    assert doubted > (350 if host else 100)


def test_recordings_are_caught_under_another_vendors_closed_name(recorded):
    """With `-s`, it prints the figures. A recording counts if every such name is accused."""
    caught, tried = Counter(), Counter()
    for reading in recorded.values():
        exchange = reading.exchange
        if exchange.outcome is not Outcome.OK or exchange.dialect == "embeddings":
            continue
        own = Claim(exchange.served_model or exchange.target.model).name
        others = [Claim(name) for name in FLAGSHIPS if Claim(name).name.vendor != own.vendor]
        is_caught = all(foreign_marks(claim, reading) for claim in others)
        kind = "closed" if own.is_closed else "other"
        for group in ("all", f"{kind} models, {exchange.dialect}", exchange.target.host):
            tried[group] += 1
            caught[group] += is_caught

    print(json.dumps({group: f"{caught[group]} of {tried[group]}" for group in tried}, indent=1))
    for host in ("api.deepseek.com", "api.groq.com", "api.cerebras.ai", "127.0.0.1"):
        assert caught[host] > tried[host] / 2, host
