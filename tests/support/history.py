"""Days of an agent's conversations, in which turns are alike and conversations are not."""

import random
import uuid
from dataclasses import dataclass, field

from tests.support import wire


@dataclass
class Agent:
    rng: random.Random = field(default_factory=lambda: random.Random(1))
    model: str = "gpt-5"
    client: str = "codex_cli_rs/0.50.0"
    system: str = "You are a coding agent."
    key: str = wire.KEY
    reasoning: float = 500
    latency_s: float = 4
    error_rate: float = 0.01

    def conversation(self, began, turns=None):
        rng, session = self.rng, uuid.UUID(int=self.rng.getrandbits(128)).hex
        hardness = rng.lognormvariate(0, 0.4)
        messages, captures = [{"role": "system", "content": self.system}], []
        for turn in range(turns or rng.randint(2, 6)):
            messages = [*messages, {"role": "user", "content": f"Step {turn} of {session}"}]
            reasoning = round(self.reasoning * hardness * rng.lognormvariate(0, 0.3))
            usage = {
                "prompt_tokens": round(2000 * hardness) + 300 * turn,
                "completion_tokens": reasoning + 200,
                "completion_tokens_details": {"reasoning_tokens": reasoning},
            }
            has_failed = rng.random() < self.error_rate
            answer = wire.chat_answer(self.model, usage=usage, id=f"chatcmpl-{session}-{turn}")
            capture = wire.capture(
                {"model": self.model, "messages": messages},
                {"error": {"type": "overloaded"}} if has_failed else answer,
                key=self.key,
                headers={"user-agent": self.client, "session-id": session},
                status=529 if has_failed else 200,
                time=began + 10 * turn,
                latency_s=self.latency_s * hardness * rng.lognormvariate(0, 0.2),
            )
            captures.append(capture)
            messages = [*messages, {"role": "assistant", "content": "Hi there"}]
        return captures

    def conversations(self, count, began, every_s, turns=None):
        starts = (began + every_s * number for number in range(count))
        return [each for start in starts for each in self.conversation(start, turns)]
