"""Chat traffic for the drift checks: real answers from ../shared, and made-up ones."""

import gzip
import json
import random
from dataclasses import dataclass, field
from functools import cache

from tests.support import needs, wire
from tests.support.traffic import START


@cache
def recorded(name):
    data = gzip.decompress(needs.shared(f"drift/{name}.jsonl.gz").read_bytes())
    return [json.loads(line) for line in data.split(b"\n") if line]


@dataclass
class Clock:
    pause_s: float = 60.0
    time: float = START

    def __call__(self):
        self.time += self.pause_s
        return self.time


def chat(
    clock,
    prompt,
    answer,
    *,
    history=(),
    system=None,
    key=wire.KEY,
    usage=None,
    app=None,
    **settings,
):
    messages = [{"role": "system", "content": system}] * bool(system)
    messages += [*history, {"role": "user", "content": prompt}]
    return wire.capture(
        {"model": "gpt-4o", "messages": messages, **settings},
        wire.chat_answer(text=answer, usage=usage),
        time=clock(),
        key=key,
        app_names=(app,) if app else (),
    )


def replayed(clock, rows, model):
    return [chat(clock, row["prompt"], row["answers"][model]) for row in rows]


def vocabulary(name, letters="bdfgklmnprstvz", vowels="aeiou", size=400):
    rng = random.Random(name)
    return [
        "".join(rng.choice(letters) + rng.choice(vowels) for _ in range(rng.randint(1, 4)))
        for _ in range(size)
    ]


def sentence(rng, words, length):
    """Zipf-distributed, as real words are."""
    return " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(max(int(length), 1)))


@dataclass
class Chatter:
    """Users and a model in a made-up language. Each conversation has a mood of its own."""

    rng: random.Random = field(default_factory=lambda: random.Random(1))
    clock: Clock = field(default_factory=Clock)
    subjects: list = field(default_factory=lambda: vocabulary("subjects"))
    prompt_words: int = 20
    suffix: str = ""
    turns: int = 1
    sentences: float = 8
    spread: float = 0.4
    refusal_rate: float = 0.01
    system: object = None
    """A text, or a function of the random generator."""
    key: str = wire.KEY
    app: str | None = None
    settings: dict = field(default_factory=dict)
    worse_share: float = 0.0
    """Of conversations, which get short answers, now and then with a few Thai letters."""
    garbled_share: float = 0.2
    words: list = field(default_factory=lambda: vocabulary("answers"))

    def captures(self, count):
        made = []
        while len(made) < count:
            made += self._conversation()
        return made[:count]

    def prompt(self):
        return sentence(self.rng, self.subjects, self.prompt_words * self.rng.uniform(0.5, 1.5))

    def _conversation(self):
        rng, history = self.rng, []
        mood, is_worse = rng.lognormvariate(0, self.spread / 2), rng.random() < self.worse_share
        system = self.system(rng) if callable(self.system) else self.system
        for _ in range(self.turns):
            prompt = self.prompt() + self.suffix
            answer = self._answer(mood * len(prompt.split()) / 20, is_worse)
            yield chat(
                self.clock,
                prompt,
                answer,
                history=history,
                system=system,
                key=self.key,
                app=self.app,
                **self.settings,
            )
            history += [
                {"role": "user", "content": prompt},
                {"role": "assistant", "content": answer},
            ]

    def _answer(self, size, is_worse):
        rng = self.rng
        if rng.random() < self.refusal_rate:
            return "I’m sorry, but I can’t help with that."
        count = self.sentences * size * rng.lognormvariate(0, self.spread) / (4 if is_worse else 1)
        lines = [
            f"{rng.choice(['', '', '- '])}{sentence(rng, self.words, rng.uniform(5, 15))}."
            for _ in range(max(round(count), 1))
        ]
        return "\n".join(lines) + (" สวัส" if is_worse and rng.random() < self.garbled_share else "")


def mixed(rng, apps, weights, count):
    """Conversations of several apps, on one clock."""
    made = []
    while len(made) < count:
        [app] = rng.choices(apps, weights)
        made += app.captures(app.turns)
    return made


def three_apps(seed, pause_s=60.0):
    """Like prompts and settings on one key, so that only the name tells their habits apart."""
    clock, habits = Clock(pause_s), {"billing": 8, "search": 4, "support": 14}
    return [
        Chatter(random.Random(f"{seed} {app}"), clock, sentences=sentences, app=app)
        for app, sentences in habits.items()
    ]


def judgements(style):
    return [row for row in recorded("templated") if row["style"] == style]


def judged(clock, rows, model):
    return [chat(clock, row["prompt"], row["answers"][model], system=row["system"]) for row in rows]
