"""Fills an installation with targets that are each in another sort of trouble, for the panel."""

import json
import random
import time
from contextlib import closing
from dataclasses import replace

from servedby.core.hashing import Hasher
from servedby.core.times import DAY_S
from servedby.demo.provider import CHEAPER, GENUINE, answer_key
from servedby.store import Store
from tests.support import history, scholars, wire
from tests.support.agents import CRUDE, Agent
from tests.support.chats import Chatter, Clock, vocabulary
from tests.support.models import Endpoint
from tests.support.probing import Prober
from tests.support.quizzes import QuizTaker, subjects_in
from tests.support.scenes import BROKEN_AND_HEALTHY
from tests.support.traffic import Pipeline

SWAPPED, SOMETIMES, TERSE, AGENT = "gpt-6-astra", "claude-opus-5", "gpt-4o", "gpt-5"
SUBSTITUTE, HEALTHY = "claude-haiku-4-5", "deepseek-v4-pro"
LABELS, RECURRING, BROKEN, BANKED = "gpt-4.1", "gpt-4.1-mini", "gpt-4o-mini", "gpt-5.1"
SLOWER = "gpt-5.2"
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


def _turns(model, pairs):
    clock = Clock(60, time.time() - 60 * len(pairs) - 60)
    for prompt, answer in pairs:
        request = wire.chat_request(model, prompt)
        yield wire.capture(request, wire.chat_answer(model, answer), _RELAY, time=clock())


def other_labels():
    """Nobody can be blamed for this one."""
    rng, words = random.Random(1), vocabulary("tickets")
    rules = "You sort the tickets of our help desk. Reply with the team for this one: "
    teams = [rng.choice(["billing", "sales", "bug"]) for _ in range(160)] + ["bug"] * 60
    return _turns(LABELS, [(rules + " ".join(rng.sample(words, 6)), team) for team in teams])


def _other_answers_to_the_same():
    prompts = [f"Is {word} a word?" for word in vocabulary("tickets")[:20]]
    answers = ["Yes"] * 80 + ["Yes", "No"] * 40
    return _turns(RECURRING, list(zip(prompts * 8, answers, strict=True)))


def _broken_answers():
    clock = Clock(60, time.time() - 61 * 60)
    for number in range(60):
        scene = BROKEN_AND_HEALTHY["leaked_markup"][number < 40 or number % 2]
        scene = replace(scene, model=BROKEN, prompt=f"{scene.prompt} ({number})")
        yield scene.capture(time=clock())


def _slower_than_last_week():
    agent, now = history.Agent(model=SLOWER, error_rate=0), time.time()
    captures = agent.conversations(15, now - 5 * DAY_S, 3600, turns=2)
    captures += replace(agent, latency_s=12).conversations(8, now - 600, 60, turns=2)
    return [replace(each, url=_RELAY) for each in captures]


def _swap_that_banks_see(installation, upstream):
    """And a task of the user's own that fails."""
    folder, colours = installation.folder, {f"c{n}": f"Name colour {n}." for n in range(4)}
    liked = {BANKED: "teal", "gpt-5.0": "blue"}
    bank = {
        "name": "colours",
        "kind": "words",
        "prompts": {cell: {"prompt": prompt} for cell, prompt in colours.items()},
        "models": {name: {cell: {word: 20} for cell in colours} for name, word in liked.items()},
    }
    task = {"id": "order", "prompt": "Look order 3 up.", "available_tools": ["get_order"]}
    task |= {"must_call": ["get_order"], "fixtures": {"get_order": "paid"}}
    (folder / "bank.json").write_text(json.dumps(bank))
    (folder / "tasks.json").write_text(json.dumps([task]))
    for arguments in ([folder / "bank.json"], scholars.write_bank(folder)):
        assert installation.invoke("bank", "import", *arguments).exit_code == 0

    def answer(seen):
        is_colour = seen.body and "colour" in seen.json["messages"][-1]["content"]
        return wire.chat_answer(BANKED, "Blue") if is_colour else scholars.Scholar("gpt-5.0")(seen)

    upstream.answer = answer
    settings = {"tasks": {"file": str(folder / "tasks.json")}}
    prober = Prober(installation, upstream.url, BANKED, probes=settings)
    assert len(prober.rounds("facts", "bank", "tasks")) == 3
    installation.configure({})


def make_all(installation, upstream):
    """Every kind of probe has a round."""
    with_baselines = ["words", "logprobs", "canary", "numbers", "protocol", "tokens"]
    after = with_baselines[:3] * 3 + ["floor", "self_report", "picture", "context"]
    before = with_baselines * 3 + with_baselines[:3] * 3
    _swap_behind_the_name(installation, upstream, before, after + with_baselines[3:])
    with closing(Store(installation.data_dir / "servedby.db")) as store:
        Pipeline(store).feed(*_intermittent_downgrade())
        for traffic in (
            _shorter_answers,
            _other_habits,
            other_labels,
            _other_answers_to_the_same,
            _broken_answers,
        ):
            # The README shows these, and must accuse no real host.
            Pipeline(store).feed(*(replace(each, url=_RELAY) for each in traffic()))
        Pipeline(store).feed(*_slower_than_last_week())
    _swap_that_banks_see(installation, upstream)
