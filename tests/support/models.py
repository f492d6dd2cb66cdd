"""Fake models with known habits, behind an OpenAI-style endpoint that can cheat in several ways."""

import base64
import random
import re
import zlib
from dataclasses import dataclass, field
from itertools import batched, groupby

from aiohttp import web

from servedby.demo.provider import FakeModel
from servedby.probes.kinds.picture import COLOURS
from tests.support import wire

CODE = re.compile(r"\b[A-Z]{2}\d{5}\b")


def numbers_of(weights_name, rng, count=300):
    taste = random.Random(weights_name)
    digits = [taste.uniform(0.3, 2) for _ in range(10)]
    weights = [digits[n % 10] * taste.lognormvariate(0, 0.6) for n in range(1, 356)]
    return ", ".join(map(str, rng.choices(range(1, 356), weights, k=count)))


def stripes_in(encoded):
    """Of a PNG with one chunk of unfiltered pixels, in base 64 or as a data URL."""
    png = base64.b64decode(encoded.rpartition(",")[2])
    width = int.from_bytes(png[16:20])
    row = zlib.decompress(png.partition(b"IDAT")[2][:-16])[1 : 1 + 3 * width]
    names = {rgb: name for name, rgb in COLOURS.items()}
    return [names[rgb] for rgb, _ in groupby(batched(row, 3))]


@dataclass
class Endpoint:
    """Use it as an upstream's `answer`. It always claims to be the model that was asked for."""

    weights: str = "gpt-6-astra"
    bytes_per_token: float | None = None
    hidden_tokens: int = 0
    inflation: float = 1
    keeps_chars: int | None = None
    drops_tool_calls: bool = False
    pictures: str | int = "sees"
    """Or the status with which it refuses them."""
    has_logprobs: bool = True
    says: str | None = None
    claims: str | None = None
    rng: random.Random = field(default_factory=lambda: random.Random(random.random()))

    def __call__(self, seen, weights=None):
        if seen.method == "GET":
            return web.json_response({"error": {"message": "Not found."}}, status=404)
        body, weights = seen.json, weights or self.weights
        prompt = body["messages"][-1]["content"]
        if isinstance(prompt, list):
            return self._about_a_picture(body["model"], prompt)
        if self.keeps_chars and len(prompt) > self.keeps_chars:
            prompt = prompt[: self.keeps_chars // 2] + prompt[-self.keeps_chars // 2 :]
        text = self.says or self._text(weights, prompt, body)
        tokens = (
            len(prompt.encode()) / self.bytes_per_token if self.bytes_per_token else len(prompt) / 3
        )
        usage = {
            "prompt_tokens": round((int(tokens) + 8 + self.hidden_tokens) * self.inflation),
            "completion_tokens": len(text) // 4 + 1,
        }
        model = self.claims or body["model"]
        if body.get("stream"):
            chunk = wire.chat_chunk({"content": text}, "stop", model, usage=usage)
            return b"".join(wire.sse(chunk, "[DONE]"))
        answer = wire.chat_answer(model, text, usage=usage)
        [choice] = answer["choices"]
        if body.get("tool_choice") == "required":
            call = {"id": "1", "function": {"name": "get_forecast", "arguments": "{}"}}
            choice["finish_reason"] = "tool_calls"
            choice["message"] = {"tool_calls": [] if self.drops_tool_calls else [call]}
        if body.get("logprobs") and self.has_logprobs:
            taste = random.Random(f"{weights} {prompt}")
            top = [
                {"token": token, "logprob": -taste.uniform(0.5, 4) + self.rng.gauss(0, 0.02)}
                for token in "abcde"
            ]
            choice["logprobs"] = {"content": [{"top_logprobs": top}]}
        return answer

    def _about_a_picture(self, model, parts):
        if isinstance(self.pictures, int):
            error = {"message": "This model does not support image input."}
            return web.json_response({"error": error}, status=self.pictures)
        text, tokens = {
            "sees": (", ".join(stripes_in(parts[0]["image_url"]["url"])), 290),
            "misreads": ("Purple, orange", 290),
            "drops": ("Purple, orange", 30),
            "drops and bills": ("NONE", 290),
        }[self.pictures]
        usage = {"prompt_tokens": tokens, "completion_tokens": 8}
        return wire.chat_answer(self.claims or model, self.says or text, usage=usage)

    def _text(self, weights, prompt, body):
        if "355" in prompt and body.get("max_tokens", body.get("max_completion_tokens")) > 1000:
            return numbers_of(weights, self.rng)
        if "reference code" in prompt:
            return " ".join(CODE.findall(prompt))
        if "response_format" in body:
            return '{"city": "Oslo"}'
        greedy = body.get("temperature") == 0
        return FakeModel(weights, 0.9).answer(prompt, random.Random(0) if greedy else self.rng)
