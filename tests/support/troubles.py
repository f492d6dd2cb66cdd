"""Fills an installation with targets that are each in another sort of trouble, for the panel."""

import random
import time
from contextlib import closing
from dataclasses import replace

from servedby.core.hashing import Hasher
from servedby.demo.provider import CHEAPER, GENUINE, answer_key
from servedby.store import Store
from tests.support import wire
from tests.support.agents import CRUDE, Agent
from tests.support.chats import Chatter, Clock
from tests.support.models import Endpoint
from tests.support.probing import Prober
from tests.support.quizzes import QuizTaker, subjects_in
from tests.support.traffic import Pipeline

SWAPPED, SOMETIMES, TERSE, AGENT = "gpt-6-astra", "claude-opus-5", "gpt-4o", "gpt-5"
SUBSTITUTE, HEALTHY = "claude-haiku-4-5", "deepseek-v4-pro"
_RELAY = "https://relay.example.com/v1/chat/completions"


def _swap_behind_the_name(installation, upstream, before, after):
    """Only probes see it. `before` and `after` name the rounds to run. Probing is left off."""
    right, rng = answer_key(Hasher(installation.secret)), random.Random(1)

    def serve(weights, fake):
        endpoint = Endpoint(weights, rng=rng)

        def answer(seen):
            prompt = seen.body and seen.json["messages"][-1]["content"]
            if isinstance(prompt, str) and prompt in right:
                return wire.chat_answer(SWAPPED, fake.answer(prompt, rng, right[prompt]))
            is_quiz = isinstance(prompt, str) and subjects_in(prompt)
            return QuizTaker()(seen) if is_quiz else endpoint(seen)

        upstream.answer = answer

    settings = {"words": {"enabled": False, "baseline_rounds": 5}, "context": {"tokens": 2000}}
    prober = Prober(installation, upstream.url, SWAPPED, probes=settings)
    for weights, fake, names in [(SWAPPED, GENUINE, before), ("cheap", CHEAPER, after)]:
        serve(weights, fake)
        assert len(prober.rounds(*names)) == len(names)
    installation.configure({})


def _intermittent_downgrade():
    """Every fourth of the last 40 answers. Another host stays healthy."""
    rng, start = random.Random(1), time.time() - 7500
    for step in range(120):
        served = SUBSTITUTE if step >= 80 and step % 4 == 0 else SOMETIMES
        for url, asked, answered, agent in [
            (_RELAY, SOMETIMES, served, "claude-cli/2.1.9"),
            ("https://api.deepseek.com/v1/chat/completions", HEALTHY, HEALTHY, "OpenAI/Python 2.8"),
        ]:
            usage = {"prompt_tokens": 40, "completion_tokens": rng.randint(2, 5)}
            yield wire.capture(
                wire.chat_request(asked, f"Task {step}"),
                wire.chat_answer(answered, id=f"req_{rng.getrandbits(64):016x}", usage=usage),
                url,
                key=f"sk-{asked}",
                headers={"session-id": str(step // 20), "user-agent": agent},
                time=start + 60 * step,
                latency_s=rng.uniform(1, 9),
            )


def _shorter_answers():
    users = Chatter(clock=Clock(60, time.time() - 300 * 60))
    yield from users.captures(200)
    users.sentences = 3
    yield from users.captures(80)


def _other_habits():
    agent = Agent(clock=Clock(20, time.time() - 200 * 20), keeps_history=True, turns=50)
    yield from agent.captures(170)
    agent.habits = CRUDE
    yield from agent.captures(15)


def make_all(installation, upstream):
    """Every kind of probe that needs no bank or file has a round."""
    with_baselines = ["words", "logprobs", "canary", "numbers", "protocol", "tokens"]
    after = with_baselines[:3] * 3 + ["floor", "self_report", "picture", "context"]
    before = with_baselines * 3 + with_baselines[:3] * 3
    _swap_behind_the_name(installation, upstream, before, after + with_baselines[3:])
    with closing(Store(installation.data_dir / "servedby.db")) as store:
        Pipeline(store).feed(*_intermittent_downgrade())
        for traffic in (_shorter_answers, _other_habits):
            # The README shows these, and must accuse no real host.
            Pipeline(store).feed(*(replace(each, url=_RELAY) for each in traffic()))
