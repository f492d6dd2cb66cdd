"""A fake provider with two models, which answers under whatever name it is asked for."""

import asyncio
import random
import ssl
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web
from cryptography import x509
from mitmproxy import certs

from servedby.core.hashing import Hasher
from servedby.probes.canary.suite import load_suite
from servedby.proxy.authority import new_authority

_WORDS = "amber birch cedar delta ember fjord grove heron iris juniper kelp lotus".split()
_TOKEN_PAUSE_S = 0.002


@dataclass(frozen=True, slots=True)
class FakeModel:
    name: str
    accuracy: float

    def answer(self, prompt: str, rng: random.Random, right: str | None = None) -> str:
        """Like a real model, it has favourite answers, and questions that it always gets wrong."""
        taste = random.Random(f"{self.name} {prompt}")
        if right:
            return right if taste.random() < self.accuracy else "I am not sure."
        return rng.choices(taste.sample(_WORDS, 3), weights=(7, 2, 1))[0]


def answer_key(hasher: Hasher) -> dict[str, str]:
    items = load_suite("core", hasher).items.values()
    return {item.question.prompt: item.right_answer for item in items}


GENUINE = FakeModel("the genuine model", accuracy=0.95)
CHEAPER = FakeModel("a cheaper model", accuracy=0.5)


@dataclass(slots=True)
class FakeProvider:
    right_answers: dict[str, str]
    model: FakeModel = GENUINE
    calls: int = 0
    rng: random.Random = field(default_factory=random.Random)

    async def chat(self, request: web.Request) -> web.StreamResponse:
        self.calls += 1
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        head = {"id": f"fake-{uuid.uuid4().hex[:8]}", "model": f"{body['model']}-2026-01-15"}
        if not body.get("stream"):
            text = self.model.answer(prompt, self.rng, self.right_answers.get(prompt))
            choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            return web.json_response(head | {"choices": [choice], "usage": _usage(prompt, 1)})

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        words = self.rng.choices(_WORDS, k=round(self.rng.uniform(10, 40) * self.model.accuracy**2))
        for word in words:
            await response.write(_event(head | {"choices": [{"delta": {"content": f"{word} "}}]}))
            await asyncio.sleep(_TOKEN_PAUSE_S)
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
        await response.write(_event(head | last | {"usage": _usage(prompt, len(words))}))
        await response.write(b"data: [DONE]\n\n")
        return response


def _usage(prompt: str, output_tokens: int) -> dict[str, int]:
    return {"prompt_tokens": len(prompt) // 4 + 8, "completion_tokens": output_tokens}


def _event(data: dict[str, Any]) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"


def loopback_tls(folder: Path) -> tuple[ssl.SSLContext, Path]:
    """A server context for 127.0.0.1 and localhost, and the throwaway CA that signed it."""
    authority = new_authority()
    ca = x509.load_pem_x509_certificate(authority)
    names = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("localhost")]
    leaf = certs.dummy_cert(certs.load_pem_private_key(authority, None), ca, "localhost", names)
    chain_file, ca_file = folder / "fake-provider.pem", folder / "fake-provider-ca.pem"
    chain_file.write_bytes(leaf.to_pem() + authority)
    ca_file.write_bytes(certs.Cert(ca).to_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain_file)
    return context, ca_file


@asynccontextmanager
async def serving(provider: FakeProvider, tls: ssl.SSLContext) -> AsyncIterator[str]:
    """Yields the provider's HOST:PORT."""
    app = web.Application()
    app.router.add_post("/v1/chat/completions", provider.chat)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
