"""Every probe, `gate` and `doctor`, against stand-ins that refuse what the real providers do."""

import json

import pytest

import benchmarks.providers
from servedby.core.words import PROBE_NAMES
from tests.support import scholars, wire
from tests.support.probing import Prober
from tests.support.providers import Anthropic, DashScope, DeepSeek, Gemini, OpenAI, OpenRouter

DIALECTS = [
    (OpenAI, "openai-chat"),
    (OpenAI, "openai-responses"),
    (Anthropic, "anthropic"),
    (Gemini, "gemini"),
    (OpenRouter, "openai-chat"),
    (DashScope, "openai-chat"),
    (DeepSeek, "openai-chat"),
]
EVERY_MODEL = [
    pytest.param(provider, dialect, model, id=f"{dialect} {model}")
    for provider, dialect in DIALECTS
    for model in provider.catalogue
]
TASK = {
    "id": "look-up",
    "prompt": "Look order 3 up.",
    "available_tools": ["get_order"],
    "must_call": ["get_order"],
    "expected_output": ["paid"],
    "fixtures": {"get_order": "paid"},
}
LIKE_OPENROUTER = [{"names": "127.0.0.1", "dates_month_first": True}]
FOUNDINGS = {f"q{n}": {"prompt": scholars.question(n), "expected": "1900"} for n in range(4)}
COLOURS = {f"c{n}": {"prompt": f"Name colour {n}."} for n in range(4)}


@pytest.fixture
def tasks(tmp_path):
    (path := tmp_path / "tasks.json").write_text(json.dumps([TASK]))
    return path


@pytest.fixture
def bank(installation, tmp_path):
    models = {
        name: {cell: {word: 20} for cell in COLOURS} for name, word in [("a", "x"), ("b", "y")]
    }
    bank = {"name": "own", "kind": "words", "prompts": COLOURS, "models": models}
    (path := tmp_path / "bank.json").write_text(json.dumps(bank))
    assert installation.invoke("bank", "import", path).exit_code == 0
    facts = {"name": "years", "kind": "facts", "prompts": FOUNDINGS}
    path = tmp_path / "years.json"
    path.write_text(json.dumps(facts | {"models": {"a": {c: {"1900": 1} for c in FOUNDINGS}}}))
    assert installation.invoke("bank", "import", path).exit_code == 0


def endpoint(provider, model, monkeypatch, dialect="openai-chat"):
    monkeypatch.setenv("OPENAI_API_KEY", provider.key)
    return ["--base-url", provider.base_url, "--model", model, "--dialect", dialect]


@pytest.mark.parametrize(("kind", "dialect", "model"), EVERY_MODEL)
def test_no_probe_ends_invalid_and_the_gate_passes(
    installation, tasks, bank, monkeypatch, kind, dialect, model
):
    settings = {"tasks": {"file": str(tasks)}, "context": {"tokens": 2000}}
    with kind(seed=1) as provider:
        prober = Prober(
            installation, provider.base_url, model, provider.key, probes=settings, dialect=dialect
        )
        if kind is OpenRouter:
            prober.configure(hosts=LIKE_OPENROUTER)
        rounds = prober.rounds(*PROBE_NAMES)
        flags = endpoint(provider, model, monkeypatch, dialect)
        canary = installation.invoke("canary", *flags, "--suite", "smoke", "--json")
        gate = installation.invoke("gate", *flags, "--tasks", tasks)

    unasked = ["floor"] if model == "qwen3-32b" else []  # Its name promises no level.
    assert [each["probe"] for each in rounds] == [n for n in PROBE_NAMES if n not in unasked]
    assert [
        each for each in rounds if each["outcome"] not in ("learning", "match", "unlisted")
    ] == []
    assert {each["probe"]: each["answers"] for each in rounds}["words"] == 20
    assert (canary.exit_code, json.loads(canary.stdout)["errors"]) == (0, 0)
    assert gate.exit_code == 0, gate.output
    assert prober.incidents() == []
    assert 500 not in {each.status for each in provider.requests}


@pytest.mark.parametrize(
    ("kind", "dialect", "model", "setting"),
    [
        (OpenAI, "openai-chat", "gpt-5.6-sol", '"reasoning_effort": "none"'),
        (Anthropic, "anthropic", "claude-sonnet-5", '"thinking": {"type": "disabled"}'),
        (Gemini, "gemini", "gemini-2.5-flash", '"thinkingBudget": 0'),
        (OpenRouter, "openai-chat", "openai/gpt-5.6-sol", '"reasoning_effort": "none"'),
        (DashScope, "openai-chat", "qwen3-32b", '"enable_thinking": false'),
        (DashScope, "openai-chat", "qwen3.5-plus", '"enable_thinking": false'),
        (DeepSeek, "openai-chat", "deepseek-flash", '"thinking": {"type": "disabled"}'),
    ],
)
def test_thinking_is_turned_off_in_each_providers_way(installation, kind, dialect, model, setting):
    with kind(seed=1) as provider:
        prober = Prober(installation, provider.base_url, model, provider.key, dialect=dialect)
        prober.rounds("tokens", "words")
        provider.requests.clear()
        prober.rounds("words")

    assert [setting in json.dumps(each.json) for each in provider.requests] == [True] * 20
    # A single answer with thinking takes some 300 tokens.
    assert installation.rows("status")[0]["probe_tokens_today"] < 5000


def test_a_refused_tool_choice_is_not_checked_and_no_match(installation, monkeypatch):
    with Anthropic(seed=1) as provider:
        model = "claude-fable-5-1"
        prober = Prober(installation, provider.base_url, model, provider.key, dialect="anthropic")
        *_, last = prober.rounds(*["protocol"] * 4)
        flags = endpoint(provider, model, monkeypatch, "anthropic")
        [audit] = installation.rows("audit", *flags, "--only", "protocol")

    assert (last["outcome"], "tool calls (not checked" in last["detail"]) == ("learning", True)
    assert [each["probe"] for each in audit["not_checked"]] == ["protocol"]


def test_the_gate_moves_to_responses_and_keeps_the_models_effort(installation, tasks, monkeypatch):
    with OpenAI(seed=1) as provider:
        flags = endpoint(provider, "gpt-5.6-sol", monkeypatch)
        result = installation.invoke("gate", *flags, "--tasks", tasks)

    served = [each for each in provider.requests if each.status == 200]
    assert (result.exit_code, [each.path for each in served]) == (0, ["/v1/responses"] * 2)
    assert not any("reasoning" in each.json for each in served)


def test_a_routers_providers_are_not_taken_for_a_swap(installation):
    with OpenRouter(seed=3) as provider:
        model = "qwen/qwen3-235b-a22b-2507"
        prober = Prober(installation, provider.base_url, model, provider.key)
        prober.configure(hosts=LIKE_OPENROUTER)

        outcomes = [*prober.outcomes("tokens", 10)[3:], *prober.outcomes("logprobs", 9)[5:]]

    assert (set(outcomes), prober.incidents()) == ({"match"}, [])
    assert any(
        each.json.get("provider", {}).get("allow_fallbacks") is False for each in provider.requests
    )


def test_the_doctor_says_what_is_accepted_costs_and_goes_unchecked(installation, monkeypatch):
    with DeepSeek(seed=1) as provider:
        rows = installation.rows("doctor", *endpoint(provider, "deepseek-flash", monkeypatch))

    by_check = {row["check"]: (row["state"], row["detail"]) for row in rows}
    assert {check.partition(":")[0] for check in by_check} > set(PROBE_NAMES)
    assert by_check["words"][0] == by_check["protocol: tool"][0] == "pass"
    assert "A round of 20 calls is about" in by_check["words"][1]
    assert "This response_format type is unavailable" in by_check["protocol: schema"][1]
    assert "was not tried" in by_check["context"][1]
    assert "thinking off" in by_check["requests"][1]
    assert "protocol: schema" in by_check["unchecked"][1]
    assert "tokens, $0.0" in by_check["cost"][1]
    assert len(provider.requests) <= 13


def test_the_doctor_fails_an_endpoint_that_says_nothing(installation, plain_upstream):
    plain_upstream.answer = lambda seen: wire.chat_answer("m", "")

    result = installation.invoke("doctor", "--base-url", plain_upstream.url, "--model", "m")

    assert (result.exit_code, "No probe can tell who answers" in result.stdout) == (1, True)


def test_the_doctor_stops_at_a_bad_key(installation, monkeypatch):
    with Gemini() as provider:
        flags = endpoint(provider, "gemini-2.5-pro", monkeypatch, "gemini")
        monkeypatch.setenv("OPENAI_API_KEY", "not-the-key-0123456789")
        result = installation.invoke("doctor", *flags)

    assert (result.exit_code, len(provider.requests)) == (1, 1)
    assert "API key not valid" in result.stdout
    assert installation.invoke("doctor", "--model", "m").exit_code == 2


def test_the_make_target_tries_each_provider_whose_key_is_set(monkeypatch):
    with OpenAI() as keyed, DashScope() as keyless:
        listed = [
            benchmarks.providers.Provider("KEYED", keyed.base_url, "gpt-5"),
            benchmarks.providers.Provider("KEYLESS", keyless.base_url, "qwen-plus"),
        ]
        assert benchmarks.providers.main(listed) == 3
        monkeypatch.setenv("KEYED_API_KEY", keyed.key)

        assert benchmarks.providers.main(listed) == 0

    assert (len(keyed.requests) > 8, keyless.requests) == (True, [])
