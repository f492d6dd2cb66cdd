"""Simulated traffic for the passive checks: healthy by default, with knobs for each fault."""

import random
from dataclasses import dataclass, field

from servedby.config import Config
from servedby.store import drift, incidents
from servedby.worker.ingest import Ingest
from tests.support import wire

START = 1_790_000_000.0
WORDS = "alpha river stone query build parse window garden signal metric silver travel".split()
INSTRUCTIONS = "You are a careful assistant. Explain your reasoning in plain words. " * 150


class Pipeline:
    """The real ingest, and what it has made of the captures so far."""

    def __init__(self, store, **config):
        self._store = store
        self._ingest = Ingest(store, wire.HASHER, Config.model_validate(config))

    def feed(self, *captures):
        result = self._ingest(captures)
        assert result.gaps == []
        return [seen.exchange for seen in result.parsed]

    def incidents(self):
        with self._store.read() as db:
            return incidents.listed(db)

    def drift(self):
        with self._store.read() as db:
            [standing] = drift.standings(db, None).values()
        return standing

    def kinds(self):
        return [(each.kind, each.cause, each.state) for each in self.incidents()]

    def evidence(self):
        with self._store.read() as db:
            return [
                record.finding.evidence
                for incident in incidents.listed(db)
                for record in incidents.findings_of(db, incident.id)
            ]


@dataclass
class App:
    """Asks a reasoning model over the Responses API, under one long system prompt."""

    rng: random.Random = field(default_factory=lambda: random.Random(1))
    time: float = START
    pause_s: float = 20.0
    key: str = wire.KEY
    agent: str = "helper/1.0.0"
    effort: str = "high"
    instructions: str = INSTRUCTIONS
    prompt_words: int = 30
    turns: int = 1
    typical_reasoning: float = 500
    reasoning_step: int = 1
    spike: int | None = None
    hit_rate: float = 0.9

    def text(self, words):
        return " ".join(self.rng.choices(WORDS, k=self.rng.randint(words // 2, words * 3 // 2)))

    def captures(self, count):
        made = []
        while len(made) < count:
            made += self._conversation()
        return made[:count]

    def _conversation(self):
        history = []
        # Some conversations are harder than others, in all their turns.
        typical = self.typical_reasoning * self.rng.lognormvariate(0, 0.6)
        for _ in range(self.turns):
            history.append({"role": "user", "content": self.text(self.prompt_words)})
            yield self._exchange(history, typical * self.rng.lognormvariate(0, 0.5))
            history.append({"role": "assistant", "content": "Hi there"})

    def _exchange(self, history, reasoning):
        self.time += self.pause_s * self.rng.uniform(0.5, 1.5)
        reasoning = int(reasoning) // self.reasoning_step * self.reasoning_step
        if self.spike and reasoning >= self.spike and self.rng.random() < 0.45:
            reasoning = self.spike
        request = {
            "model": "gpt-5",
            "instructions": self.instructions,
            "input": history,
            "reasoning": {"effort": self.effort},
        }
        tokens = len(wire.as_bytes(request)) // 4
        cached = int(0.95 * tokens) // 128 * 128 * (self.rng.random() < self.hit_rate)
        usage = {
            "input_tokens": tokens,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": reasoning + 3,
            "output_tokens_details": {"reasoning_tokens": reasoning},
        }
        answer = wire.responses_answer("gpt-5-2025-08-07", usage=usage)
        return wire.capture(
            request,
            answer | {"reasoning": {"effort": self.effort}},
            wire.RESPONSES_URL,
            key=self.key,
            headers={"user-agent": self.agent},
            time=self.time,
        )
