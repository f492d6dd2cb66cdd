"""The gate and a replay, on llama.cpp."""

import json
from pathlib import Path

import httpx2
import pytest

from tests.support import wire
from tests.support.llama import ALIAS, LlamaServer

pytestmark = pytest.mark.real_model

TEMPLATE = Path(wire.__file__).with_name("tool_template.jinja")
PROMPT = "What is the weather in Paris?"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "parameters": CITY}


@pytest.fixture
def llama(installation):
    server = LlamaServer(installation)
    server.load("360M-Q8_0", "--chat-template-file", TEMPLATE)
    return server


def candidate(llama, dialect):
    return ["--base-url", llama.url, "--model", ALIAS, "--dialect", dialect, "--concurrency", 1]


@pytest.mark.slow
def test_a_real_model_calls_a_tool_and_is_judged(installation, llama):
    task = {
        "prompt": PROMPT,
        "max_tokens": 64,
        "max_steps": 2,
        "fixtures": {"get_weather": "Sunny"},
    }
    allowed = task | {"id": "allowed", "available_tools": [WEATHER], "must_call": ["get_weather"]}
    tasks = installation.folder / "tasks.json"
    tasks.write_text(json.dumps([allowed, task | {"id": "barred", "forbidden_tools": [WEATHER]}]))

    for dialect in ("openai-chat", "openai-responses", "anthropic"):
        flags = candidate(llama, dialect)
        result = installation.invoke("gate", "--tasks", tasks, *flags, "--json")
        first, second = json.loads(result.stdout)["tasks"]

        assert (dialect, result.exit_code, first["passed"]) == (dialect, 1, True), first
        assert second["reasons"][0] == "called the forbidden tool get_weather"


def test_its_captured_traffic_replays_in_another_dialect(installation, llama):
    proxy = installation.serve("--upstream", llama.url, "--capture")
    tools = [{"type": "function", "function": WEATHER}]
    for more in ({"prompt": "What is the capital of France?"}, {"prompt": PROMPT, "tools": tools}):
        request = wire.chat_request(ALIAS, max_tokens=48, temperature=0, **more)
        httpx2.post(f"{proxy.url}/v1/chat/completions", json=request, trust_env=False, timeout=120)
    installation.logged(2)

    flags = candidate(llama, "anthropic")
    said, called = sorted(installation.rows("replay", *flags, "--yes"), key=lambda row: row["id"])

    assert said["similarity"] > 0.7
    assert (called["tool_calls"], called["same_arguments"]) == (["get_weather"], 1)
