"""A made-up coding agent: a few long conversations, whose answers are only tool calls."""

import json
import random
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from servedby.core.times import iso
from tests.support import wire
from tests.support.chats import Clock, recorded, sentence, vocabulary

ARGUMENTS = {
    "read_file": ["path", "offset"],
    "search": ["pattern", "glob"],
    "edit_file": ["path", "old", "new"],
    "shell": ["command", "timeout"],
}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ARGUMENTS]
WORDS = vocabulary("code")


@dataclass(frozen=True)
class Habits:
    tool_weights: tuple = (4, 2, 2, 2)
    parallel_rate: float = 0.4
    optional_rate: float = 0.7
    reasoning_tokens: float = 400
    argument_words: float = 8
    thinking_rate: float = 1.0


WEAKER = Habits((1, 1, 2, 6), 0.05, 0.2, 120, 5)
CRUDE = Habits(tool_weights=(0, 0, 0, 1), reasoning_tokens=0)


@dataclass
class Agent:
    """Each task has a tool mix, difficulty and verbosity of its own, which wander as it goes on."""

    rng: random.Random = field(default_factory=lambda: random.Random(1))
    clock: Clock = field(default_factory=lambda: Clock(20))
    habits: Habits = field(default_factory=Habits)
    turns: int = 60
    at_once: int = 1
    keeps_history: bool = False
    """Without it, a request holds only the task and the last turn, which is quicker to make."""
    cache_hit_rate: float | None = None
    """With one, its system prompt is long enough to be cached, and input is counted."""
    _open: list = field(default_factory=list)

    def captures(self, count):
        return list(islice(self._stream(), count))

    def _stream(self):
        while True:
            while len(self._open) < self.at_once:
                self._open.append(self._conversation())
            conversation = self.rng.choice(self._open)
            if capture := next(conversation, None):
                yield capture
            else:
                self._open.remove(conversation)

    def _conversation(self):
        rng = self.rng
        system = (
            "You are a coding agent. Use the tools, and keep going until the task is done.\n"
            f"Today is {iso(self.clock.time)[:10]}. You work in /srv/{sentence(rng, WORDS, 1)}"
        )
        if self.cache_hit_rate is not None:
            system = "Read a file before you edit it. " * 140 + system
        opening = [
            {"role": "system", "content": system},
            {"role": "user", "content": sentence(rng, WORDS, 30)},
        ]
        session, latest = f"{rng.getrandbits(64):x}", []
        task = [rng.gauss(0, 0.4) for _ in range(6)]
        phase = [0.0] * 6
        for _ in range(round(self.turns * rng.uniform(0.7, 1.3))):
            phase = [0.9 * each + rng.gauss(0, 0.15) for each in phase]
            calls, reasoning = self._step(
                [2.718 ** sum(pair) for pair in zip(task, phase, strict=True)]
            )
            message = {"role": "assistant", "content": None, "tool_calls": calls}
            usage = {
                "completion_tokens": reasoning + len(json.dumps(calls)) // 4,
                "completion_tokens_details": {"reasoning_tokens": reasoning},
            }
            if self.cache_hit_rate is not None:
                tokens = len(json.dumps(opening + latest)) // 4
                cached = 1024 * (rng.random() < self.cache_hit_rate)
                usage |= {"prompt_tokens": tokens, "cached_tokens": cached}
            choices = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
            yield wire.capture(
                {"model": "gpt-5", "messages": opening + latest, "tools": TOOLS},
                wire.chat_answer("gpt-5-2025-08-07", choices=choices, usage=usage),
                headers={"session-id": session},
                time=self.clock(),
            )
            result = sentence(rng, WORDS, rng.lognormvariate(3, 1))
            turn = [message, {"role": "tool", "tool_call_id": "1", "content": result}]
            latest = latest + turn if self.keeps_history else turn

    def _step(self, leanings):
        rng, habits = self.rng, self.habits
        *tool_leanings, difficulty, verbosity = leanings
        weights = [a * b for a, b in zip(habits.tool_weights, tool_leanings, strict=True)]
        count = rng.randint(2, 4) if rng.random() < habits.parallel_rate else 1
        calls = []
        for name in rng.choices(list(ARGUMENTS), weights, k=count):
            keys = ARGUMENTS[name][: None if rng.random() < habits.optional_rate else -1]
            size = habits.argument_words * verbosity * rng.lognormvariate(0, 0.6)
            arguments = json.dumps({key: sentence(rng, WORDS, size) for key in keys})
            calls.append(
                {"id": str(len(calls)), "function": {"name": name, "arguments": arguments}}
            )
        if habits.thinking_rate < 1 and rng.random() > habits.thinking_rate ** (1 / difficulty):
            return calls, 0
        return calls, round(habits.reasoning_tokens * difficulty * rng.lognormvariate(0, 0.7))


@cache
def tools_of(suite):
    """The recordings have no schemas. These were called in this suite, or with None in any."""
    names = {
        call["function"]["name"]
        for run in recorded("agents")
        if suite in (None, run["suite"])
        for message in run["messages"]
        for call in message.get("tool_calls") or ()
    }
    return [{"type": "function", "function": {"name": n, "parameters": {}}} for n in sorted(names)]


def replayed_run(clock, run, tools, key=wire.KEY):
    """A recorded run of a real agent, under one name whatever model it was."""
    messages = run["messages"]
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            finish = "tool_calls" if message.get("tool_calls") else "stop"
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            yield wire.capture(
                {"model": "gpt-4o", "messages": messages[:index], "tools": tools},
                wire.chat_answer(choices=choices, usage=None),
                time=clock(),
                key=key,
            )


@cache
def runs_of(model):
    """By suite and task, in their published order."""
    runs = {(run["suite"], run["task"]): run for run in recorded("agents") if run["model"] == model}
    return dict(sorted(runs.items(), key=lambda each: (each[0][0], len(each[0][1]), each[0][1])))


def replayed_tasks(clock, model, tasks, *, is_one_tool_set=False):
    return [
        capture
        for suite, task in tasks
        for capture in replayed_run(
            clock, runs_of(model)[suite, task], tools_of(None if is_one_tool_set else suite)
        )
    ]
