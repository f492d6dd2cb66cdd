import random

import pytest

from tests.support import wire
from tests.support.traffic import App


def granted(url=wire.RESPONSES_URL, **settings):
    request, answer = {"model": "gpt-5", "input": "Hi"}, wire.responses_answer("gpt-5")
    for name, (asked, used) in settings.items():
        for message, value in ((request, asked), (answer, used)):
            message[name] = {"effort": value} if name == "reasoning" else value
    return wire.capture(request, answer, url)


def test_effort_below_the_request_is_flagged_until_it_is_granted_again(pipeline):
    pipeline.feed(granted(reasoning=("high", "high")), granted(reasoning=(None, "low")))
    pipeline.feed(granted(reasoning=("low", "medium")), granted(reasoning=("minimal", "none")))
    assert pipeline.kinds() == []

    pipeline.feed(*(granted(reasoning=("high", "low")) for _ in range(5)))
    pipeline.feed(*(granted(reasoning=("low", "low")) for _ in range(50)))
    own_change = ("request_changed", "client", "resolved")
    assert pipeline.kinds() == [("effort_lowered", "upstream", "open"), own_change]

    pipeline.feed(*(granted(reasoning=("high", "high")) for _ in range(20)))
    assert pipeline.kinds() == [("effort_lowered", "upstream", "resolved"), own_change, own_change]


def test_a_lower_tier_is_flagged_where_its_meaning_is_clear(pipeline):
    for tiers in [
        ("fast", "priority"),
        ("auto", "flex"),
        ("priority", "auto"),
        ("flex", "default"),
    ]:
        pipeline.feed(granted(service_tier=tiers))
    codex = "https://chatgpt.com/backend-api/codex/responses"
    pipeline.feed(granted(codex, service_tier=("priority", "default")))
    assert pipeline.kinds() == []

    pipeline.feed(granted(service_tier=("priority", "default")))

    assert pipeline.kinds() == [("tier_changed", "upstream", "open")]


def test_anthropics_fast_mode_is_a_tier(pipeline):
    answer = wire.messages_answer(usage={"input_tokens": 5, "speed": "standard"})

    request = wire.chat_request("claude-sonnet-4-5", speed="fast")

    pipeline.feed(wire.capture(request, answer, wire.MESSAGES_URL))

    assert pipeline.kinds() == [("tier_changed", "upstream", "open")]


@pytest.mark.parametrize("step", [1, 64])
@pytest.mark.parametrize("seed", range(3))
def test_reasoning_that_piles_up_at_one_value_is_a_spike_and_no_swap(pipeline, seed, step):
    """Field case 6."""
    app = App(random.Random(seed), reasoning_step=step)
    pipeline.feed(*app.captures(250))
    app.spike = 516

    pipeline.feed(*app.captures(100))

    assert pipeline.kinds() == [("reasoning_spike", "upstream", "open")]
    [evidence] = pipeline.evidence()
    assert (evidence["tokens"], evidence["baseline_share"]) == (516, pytest.approx(0, abs=0.03))
    assert evidence["share"] > 0.25
    pipeline.feed(*app.captures(200))
    app.spike = None
    pipeline.feed(*app.captures(100))
    assert pipeline.kinds() == [("reasoning_spike", "upstream", "resolved")]


@pytest.mark.parametrize(
    "app",
    [App(), App(reasoning_step=64), App(spike=516), App(turns=40), App(typical_reasoning=30)],
    ids=["plain", "counted in steps", "always had the spike", "long conversations", "brief"],
)
def test_unchanged_reasoning_raises_nothing(pipeline, app):
    """The control of field case 6."""
    pipeline.feed(*app.captures(800))

    assert pipeline.kinds() == []


def test_a_health_check_that_always_takes_the_same_length_is_no_spike(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))

    for _ in range(50):
        pipeline.feed(*app.captures(1), *App(random.Random(7), app.time).captures(1))

    assert pipeline.kinds() == []


def test_shrinking_reasoning_is_caught_and_seen_to_end(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.typical_reasoning = 150

    pipeline.feed(*app.captures(100))

    assert pipeline.kinds() == [("effort_lowered", "upstream", "open")]
    app.typical_reasoning = 500
    pipeline.feed(*app.captures(100))
    assert pipeline.kinds() == [("effort_lowered", "upstream", "resolved")]


def test_a_new_account_is_judged_against_the_same_baseline(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.key, app.typical_reasoning = "sk-another-account", 100

    [newcomer, *_] = pipeline.feed(*app.captures(40))

    assert [each.target for each in pipeline.incidents()] == [newcomer.target]


def test_shorter_questions_explain_shorter_reasoning(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.prompt_words, app.typical_reasoning = 6, 100

    pipeline.feed(*app.captures(200))

    assert pipeline.kinds() == [("input_drift", "input", "open")]
