import random
from dataclasses import replace

import pytest

from tests.support import wire
from tests.support.traffic import INSTRUCTIONS, App


@pytest.mark.parametrize("turns", [1, 25])
@pytest.mark.parametrize("seed", range(3))
def test_a_collapse_is_priced_and_resolves_on_recovery(pipeline, seed, turns):
    """Field case 14."""
    app = App(random.Random(seed), turns=turns)
    pipeline.feed(*app.captures(250))
    app.hit_rate = 0.18

    pipeline.feed(*app.captures(100))

    assert pipeline.kinds() == [("cache_collapse", "upstream", "open")]
    [evidence] = pipeline.evidence()
    assert evidence["before"] > 0.75 > 0.45 > evidence["after"]
    assert 1 < evidence["extra_usd_per_1000_requests"] < 5
    assert "$" in pipeline.incidents()[0].summary
    app.hit_rate = 0.9
    pipeline.feed(*app.captures(100))
    assert pipeline.kinds() == [("cache_collapse", "upstream", "resolved")]


@pytest.mark.parametrize("hit_rate", [0.9, 0.5, 0])
def test_a_steady_cache_raises_nothing(pipeline, hit_rate):
    """The control of field case 14."""
    pipeline.feed(*App(hit_rate=hit_rate, turns=5).captures(800))

    assert pipeline.kinds() == []


def test_misses_after_long_pauses_are_not_the_upstreams_fault(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.pause_s, app.hit_rate = 10_000, 0

    pipeline.feed(*app.captures(100))

    assert pipeline.kinds() == []


def test_nor_are_misses_when_the_client_spoils_its_own_prefix(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.hit_rate = 0

    for second in range(100):
        app.instructions = f"{second}\n{INSTRUCTIONS}"
        pipeline.feed(*app.captures(1))

    assert "cache_collapse" not in [each.kind for each in pipeline.incidents()]


def test_nor_are_misses_of_requests_that_set_out_together(pipeline):
    app = App()
    pipeline.feed(*app.captures(250))
    app.hit_rate, app.instructions = 0, f"7\n{INSTRUCTIONS}"

    pipeline.feed(*(replace(each, time=app.time) for each in app.captures(60)))

    assert "cache_collapse" not in [each.kind for each in pipeline.incidents()]


def cached(count, prompt="Hi", **more):
    request = wire.chat_request(prompt=INSTRUCTIONS + prompt, **more)
    usage = {"prompt_tokens": len(INSTRUCTIONS + prompt) // 4, "cached_tokens": count}
    return wire.capture(request, wire.chat_answer(usage=usage))


def test_longer_questions_behind_the_same_cached_prefix_are_no_collapse(pipeline):
    pipeline.feed(*(cached(2400) for _ in range(250)))

    pipeline.feed(*(cached(2400, f"{number} " + "word " * 2000) for number in range(100)))

    assert pipeline.kinds() == []


def test_a_client_that_stops_marking_its_prompt_causes_the_collapse(pipeline):
    pipeline.feed(*(cached(2400, cache_control={}) for _ in range(250)))

    pipeline.feed(*(cached(0) for _ in range(100)))

    assert pipeline.kinds() == [("cache_collapse", "client", "open")]
