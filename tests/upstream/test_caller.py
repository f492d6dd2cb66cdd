import asyncio
import time

import certifi
import pytest
from aiohttp import web

from servedby.config.probes import Budget, Probes
from servedby.config.schema import ConfiguredTarget, Price
from servedby.core.exchange import Usage
from servedby.messages import say
from servedby.probes.asking import ask_round
from servedby.probes.registry import load_kinds
from servedby.store import targets
from servedby.store.spend import Spend
from servedby.upstream import transport
from servedby.upstream.budget import BudgetSpentError, DailyWallet, affordable_interval_s
from servedby.upstream.caller import Caller, Services
from servedby.upstream.configured import configured_route
from servedby.upstream.prices import Prices
from tests.support import wire


@pytest.fixture
def ask(store, plain_upstream):
    async def ask(probe, budget):
        entry = ConfiguredTarget(base_url=plain_upstream.url, model="gpt-5")
        route = configured_route(entry, {}, wire.HASHER)
        with store.write() as db:
            target_id = targets.ensure(db, route.target, 0)
        async with transport.open_session(certifi.where()) as session:
            services = Services(session, Prices({}), wire.HASHER)
            caller = Caller(services, route, DailyWallet(store, budget, target_id))
            return await ask_round(load_kinds(Probes(), wire.HASHER)[probe], caller), caller

    return lambda probe="words", **budget: asyncio.run(ask(probe, Budget(**budget)))


def rejection(message, status=400, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def test_probes_adapt_to_a_reasoning_model(ask, plain_upstream):
    def reasoning_model(seen):
        if "max_tokens" in seen.json:
            return rejection("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in seen.json:
            return rejection("Unsupported parameter: 'temperature'.")
        if seen.json.get("reasoning_effort") in ("none", "minimal"):
            return rejection("Unsupported value.")
        if seen.json["max_completion_tokens"] < 100:
            return wire.chat_answer(text="", finish="length")
        return wire.chat_answer(text="Robin")

    plain_upstream.answer = reasoning_model

    asked, _ = ask()

    assert [turn.category for turn in asked.turns] == ["robin"] * 20
    assert len(plain_upstream.seen) == 20 + 6
    assert plain_upstream.seen[-1].json["reasoning_effort"] == "low"


@pytest.mark.parametrize(("status", "calls"), [(500, 3), (401, 1), (400, 3)])
def test_errors_end_a_round_early_and_cost_nothing(ask, plain_upstream, status, calls):
    plain_upstream.answer = lambda _: rejection("No.", status)

    asked, caller = ask()

    assert (asked.turns, len(plain_upstream.seen), caller.spent) == ([], calls, Spend())
    assert say(asked.problem).startswith(f"HTTP {status}")


def test_a_long_retry_after_ends_the_round(ask, plain_upstream):
    plain_upstream.answer = lambda _: rejection("Slow down.", 429, **{"Retry-After": "3600"})

    _, caller = ask()

    assert (len(plain_upstream.seen), caller.retry_after_s) == (1, 3600)


def test_a_hidden_prompt_does_not_run_past_the_budget(ask, plain_upstream):
    usage = {"prompt_tokens": 7650, "completion_tokens": 1}
    plain_upstream.answer = lambda _: wire.chat_answer(usage=usage)

    asked, caller = ask(target_tokens=20_000)

    assert asked.out_of_budget
    assert caller.spent.tokens == 2 * 7651


def test_an_answer_without_usage_is_charged_at_the_worst_case(ask, plain_upstream):
    plain_upstream.answer = lambda _: wire.chat_answer(usage=None)

    _, caller = ask()

    assert caller.spent.tokens > sum(len(seen.body) for seen in plain_upstream.seen)


def test_output_counts_against_the_budget_when_input_is_unreported(ask, plain_upstream):
    usage = {"prompt_tokens": 0, "completion_tokens": 3000}
    plain_upstream.answer = lambda _: wire.chat_answer(usage=usage)

    ask(target_tokens=10_000)

    assert len(plain_upstream.seen) == 3


def test_probes_adapt_to_a_backend_that_only_streams(ask, plain_upstream):
    def backend(seen):
        if "logprobs" in seen.json:
            return rejection("Not allowed.")
        if not seen.json.get("stream"):
            return rejection("Stream must be set to true")
        return b"".join(wire.chat_stream())

    plain_upstream.answer = backend

    assert len(ask("logprobs")[0].turns) == 8
    assert len(plain_upstream.seen) == 8 + 2


def test_an_answer_that_never_comes_is_asked_for_once_more(ask, plain_upstream, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT_S", 0.5)
    plain_upstream.answer = lambda _: lambda _: asyncio.Event().wait()

    asked, _ = ask("numbers")

    assert (say(asked.problem), len(plain_upstream.seen)) == ("no response (timeout)", 3 * 2)


@pytest.fixture
def wallet(store):
    with store.write() as db:
        target_id = targets.ensure(db, wire.exchange().target, 0)
    budget = Budget(target_tokens=100, enrolment_tokens=500, total_tokens=650)
    return lambda now, enrolling=False: DailyWallet(
        store, budget, target_id, enrolling, lambda: now
    )


def test_the_budget_is_new_each_utc_day(wallet):
    wallet(86_000).reserve(Spend(100))

    with pytest.raises(BudgetSpentError):
        wallet(86_399).reserve(Spend(1))
    wallet(86_400).reserve(Spend(100))


def test_enrolment_has_an_allowance_of_its_own_once(wallet):
    wallet(0, enrolling=True).reserve(Spend(500))
    wallet(0).reserve(Spend(100))

    with pytest.raises(BudgetSpentError, match="target_tokens"):
        wallet(86_400, enrolling=True).reserve(Spend(101))


def test_dear_rounds_are_spread_over_the_day():
    def rounds_a_day(targets):
        return 86_400 / affordable_interval_s(Budget(), Spend(1000, 0.10), targets, probes=1)

    assert (rounds_a_day(1), rounds_a_day(10)) == pytest.approx((6, 3))


def test_prices_come_from_the_user_then_the_list_and_are_otherwise_unknown():
    prices, usage = Prices({"mine": Price(input=1, output=2, cached_input=0.5)}), Usage(4, 1, 2)

    def cost(host, model):
        return prices.cost_usd(host, [model], usage, time.time())

    assert cost("h", "mine") == pytest.approx(5e-6)
    assert cost("api.openai.com", "gpt-4o") == pytest.approx((2 * 2.5 + 2 * 1.25 + 10) / 1e6)
    assert cost("relay.example", "openai/gpt-4o") == cost("api.openai.com", "gpt-4o")
    assert cost("relay.example", "house-model") is None


@pytest.mark.parametrize(
    ("base_url", "dialect", "url"),
    [
        ("https://h", None, "https://h/v1/chat/completions"),
        ("https://h/v1/", None, "https://h/v1/chat/completions"),
        ("https://h/api/v4/chat/completions", None, "https://h/api/v4/chat/completions"),
        ("https://api.anthropic.com", None, "https://api.anthropic.com/v1/messages"),
        ("https://h/anthropic", "anthropic", "https://h/anthropic/v1/messages"),
        ("https://h/v1", "anthropic", "https://h/v1/messages"),
    ],
)
def test_base_urls_are_taken_as_people_write_them(base_url, dialect, url):
    entry = ConfiguredTarget(base_url=base_url, model="m", dialect=dialect)

    assert configured_route(entry, {}, wire.HASHER).url(stream=False) == url
