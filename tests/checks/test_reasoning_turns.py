"""Less reasoning in long conversations."""

import math
import random
from dataclasses import dataclass, field, replace
from itertools import count

import pytest

from benchmarks import reasoning
from servedby.store import incidents, states
from tests.support import wire
from tests.support.traffic import START, App, Pipeline

TURNS = 8


def talk(pipeline, app, conversations):
    return pipeline.feed(*app.captures(conversations * TURNS))


def lowered(store):
    """Drift watches reasoning too, and its findings may share an incident with these."""
    with store.read() as db:
        records = [r for each in incidents.listed(db) for r in incidents.findings_of(db, each.id)]
    return [each for each in records if each.finding.detector == "reasoning_length"]


@pytest.fixture
def app(pipeline):
    app = App(turns=TURNS, pause_s=900, instructions="Be careful.")
    talk(pipeline, app, 40)
    return app


def test_a_fall_is_caught_dated_and_seen_to_end_across_a_restart(pipeline, store, app):
    app.typical_reasoning, began = 100, app.time
    talk(pipeline, app, 13)

    assert pipeline.kinds() == [("effort_lowered", "upstream", "open")]
    [record] = lowered(store)
    evidence = record.finding.evidence
    assert 350 < evidence["before_tokens"] < 700
    assert evidence["after_tokens"] < 200
    assert record.finding.onset.time == pytest.approx(began, abs=2 * TURNS * app.pause_s)
    assert record.cleared_at is None

    restarted, app.typical_reasoning = Pipeline(store), 500
    talk(restarted, app, 16)
    assert [each.cleared_at is not None for each in lowered(store)] == [True]


def test_three_trivial_tasks_in_a_row_are_not_blamed(pipeline, store, app):
    app.typical_reasoning = 5
    talk(pipeline, app, 3)
    app.typical_reasoning = 500
    talk(pipeline, app, 10)

    assert lowered(store) == []


@pytest.mark.parametrize(
    "change",
    [{"effort": "low"}, {"agent": "helper/2.0.0"}, {"instructions": "Hurry."}, {"prompt_words": 6}],
    ids=str,
)
def test_the_clients_own_change_is_not_blamed(pipeline, store, app, change):
    talk(pipeline, replace(app, typical_reasoning=50, **change), 15)

    assert lowered(store) == []


def test_only_the_account_with_less_reasoning_is_flagged(pipeline, app):
    other = replace(app, key="sk-another-account", typical_reasoning=60)
    for _ in range(12):
        talk(pipeline, app, 1)
        [*_, last] = talk(pipeline, other, 1)

    assert [e.target for e in pipeline.incidents() if e.kind == "effort_lowered"] == [last.target]


@dataclass
class Claude:
    """Thinks in most turns, behind a relay that does not count thinking apart."""

    rng: random.Random = field(default_factory=lambda: random.Random(1))
    serial: count = field(default_factory=count)
    thinking: str = "adaptive"
    tokens: float = 600
    rate: float = 0.7
    words: int = 60

    def captures(self, turns):
        for _ in range(turns // TURNS):
            session, difficulty = f"{self.rng.random()}", self.rng.lognormvariate(0, 0.4)
            for _ in range(TURNS):
                yield self._turn(session, difficulty * self.rng.lognormvariate(0, 0.5))

    def _turn(self, session, difficulty):
        content, output = [{"type": "text", "text": "and " * self.words}], self.words
        if self.rng.random() < self.rate:
            content.insert(0, {"type": "thinking", "thinking": "", "signature": "EqQBCkYI"})
            output += round(self.tokens * difficulty)
        settings = {"thinking": {"type": self.thinking}, "output_config": {"effort": "high"}}
        return wire.capture(
            wire.chat_request("claude-sonnet-4-5", **settings),
            wire.messages_answer(content=content, usage={"output_tokens": output}),
            wire.MESSAGES_URL,
            headers={"session-id": session},
            time=START + 900 * next(self.serial),
        )


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"tokens": 120}, "billed output less the visible answer"),
        ({"rate": 0}, "used to reason in"),
        ({"words": 2}, None),
        ({"rate": 0, "thinking": "disabled"}, None),
    ],
    ids=["shorter", "gone", "only the answers are shorter", "switched off"],
)
def test_thinking_that_is_not_counted_apart(pipeline, store, change, told):
    claude = Claude(words=2000 if "words" in change else 60)
    talk(pipeline, claude, 40)
    talk(pipeline, replace(claude, **change), 20)

    assert [told in each.summary for each in lowered(store)] == ([True] if told else [])


def test_a_stored_baseline_of_two_hard_conversations_accuses_nobody(store):
    app = App()
    [first] = Pipeline(store).feed(*app.captures(1))
    turns = [{"conversation": "ab"[n % 2], "value": 8.0, "context": 5.2} for n in range(50)]
    name = f"high {first.client} {first.prompt_hash}"
    stored = {"by_class": {name: {"samples": turns}}}
    with store.write() as db:
        states.save(db, replace(first.target, account=""), "reasoning_length", stored)

    pipeline = Pipeline(store)
    pipeline.feed(*app.captures(60))

    assert lowered(store) == []


def test_a_fall_in_conversations_under_way_shows_before_they_end():
    work = replace(reasoning.WORK["Independent tasks"], at_once=8)

    delays = [reasoning.delay(work, seed, 0.3) for seed in range(5)]

    assert max(each if each is not None else math.inf for each in delays) < 8


@pytest.mark.parametrize("name", reasoning.WORK)
def test_unchanged_agents_are_quiet(name):
    assert reasoning.false_alarms(reasoning.WORK[name], seed=0, days=12) == 0
