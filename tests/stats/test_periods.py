"""The comparison of two periods, on simulated conversations whose turns are alike."""

import numpy as np
import pytest

from servedby.admin.period_measures import Sample
from servedby.admin.period_view import differences
from servedby.stats.periods import holm
from servedby.store.periods import Traffic


def period(
    rng, conversations, *, turns=15, reasoning=1.0, errors=1.0, prompt=1.0, clients=("a", "b")
):
    sizes = np.ceil(rng.lognormal(0, 0.8, conversations) * turns).astype(int)
    owner = np.repeat(np.arange(conversations), sizes)

    def amount(typical, between=0.5):
        own = rng.lognormal(0, between, conversations)[owner]
        return typical * own * rng.lognormal(0, 0.6, len(owner))

    # Errors come in bursts: a few conversations have most of them.
    has_failed = rng.random(len(owner)) < errors * rng.beta(0.1, 5, conversations)[owner]
    thought, tokens = amount(500 * reasoning), amount(9000 * prompt)
    columns = {
        "conversation": np.char.add("c", owner.astype(str)),
        "outcome": np.where(has_failed, "error", "ok"),
        "identity": np.full(len(owner), "same"),
        "refusal": rng.random(len(owner)) < 0.01,
        "latency_s": amount(5),
        "first_token_s": amount(1),
        "cost_usd": amount(0.01),
        "input_tokens": tokens,
        "cached_tokens": tokens * rng.beta(5, 2, conversations)[owner],
        "output_tokens": thought + amount(300),
        "reasoning_tokens": thought,
        "client": rng.choice(clients, conversations)[owner],
        "prompt_hash": np.full(len(owner), "p"),
        "requested_effort": np.full(len(owner), "high"),
        "served_model": np.full(len(owner), "m"),
    }
    return Sample(Traffic({name: each.tolist() for name, each in columns.items()}, 1.0))


def results(trials, before, after, **changes):
    rng = np.random.default_rng(before + after)
    return [differences(period(rng, before), period(rng, after, **changes)) for _ in range(trials)]


def share_that_differ(found):
    return sum(each["result"] == "differs" for each in found) / len(found)


def share_with_other_requests(found):
    def has_moved(each):
        is_resized = each["prompt_size"]["result"] in ("higher", "lower")
        return is_resized or any(mix["differs"] for mix in each["mixes"])

    return sum(map(has_moved, found)) / len(found)


def result_of(found, name):
    return next(each["result"] for each in found["measures"] if each["name"] == name)


def test_unchanged_traffic_seldom_differs():
    found = results(200, 40, 8)

    assert share_that_differ(found) <= 0.08
    assert share_with_other_requests(found) <= 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "turns"),
    [(7, 7, 15), (30, 3, 15), (50, 10, 15), (50, 10, 5), (100, 50, 15)],
)
def test_nor_at_other_sizes_or_while_todays_conversations_are_unfinished(before, after, turns):
    found = results(500, before, after, turns=turns)

    print(f"{share_that_differ(found):.1%}, requests {share_with_other_requests(found):.1%}")
    assert share_that_differ(found) <= 0.075


def test_halved_reasoning_shows():
    found = results(50, 50, 10, reasoning=0.5)

    print(shown := sum(result_of(each, "reasoning_tokens") == "lower" for each in found))
    assert shown >= 35


def test_a_sure_but_tiny_difference_is_not_called_one():
    rng = np.random.default_rng(1)
    old, new = period(rng, 20), period(rng, 20)
    old.columns["latency_s"], new.columns["latency_s"] = [1] * old.exchanges, [1.02] * new.exchanges

    assert result_of(differences(old, new), "latency_s") == "slight"


def test_two_long_conversations_prove_nothing_but_their_new_client_is_told():
    [found] = results(1, 50, 2, turns=500, reasoning=0.1, clients=["new"])

    assert found["result"] == "too_few"
    assert [mix["name"] for mix in found["mixes"] if mix["differs"]] == ["client"]


def test_longer_prompts_are_told_apart_from_the_answers():
    [found] = results(1, 50, 20, prompt=3)

    assert (found["result"], found["prompt_size"]["result"]) == ("alike", "higher")


def test_holms_method_counts_only_what_was_tested():
    adjusted = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": None})

    assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06})
