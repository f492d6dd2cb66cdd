"""Turns texts into vectors: by hashing, through an embeddings endpoint, or with a local model."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Protocol

import orjson

from servedby.config.probes import EmbeddingSettings, Endpoint
from servedby.core.exchange import Usage
from servedby.core.hashing import Hasher
from servedby.dialects.fields import as_count, as_list, as_objects, dig
from servedby.dialects.reading import response_body
from servedby.store.spend import Spend
from servedby.text.local_model import LocalModel
from servedby.text.similarity import Embedding, hashed_ngrams
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller
from servedby.upstream.configured import endpoint_route
from servedby.upstream.routes import ApiRoute
from servedby.upstream.transport import post

_BATCH = 32
_MAX_CHARS = 2000


class EmbeddingError(Exception):
    """The message says why, and may be stored."""


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    async def __call__(self, texts: Sequence[str], caller: Caller) -> Sequence[Embedding]:
        """The caller pays."""


class _Hashed:
    name = "hashed character n-grams"

    async def __call__(self, texts: Sequence[str], caller: Caller) -> Sequence[Embedding]:
        return await asyncio.to_thread(lambda: list(map(hashed_ngrams, texts)))


@dataclass(frozen=True, slots=True)
class _Local:
    name: str
    model: LocalModel

    async def __call__(self, texts: Sequence[str], caller: Caller) -> Sequence[Embedding]:
        return await asyncio.to_thread(lambda: list(map(self.model.embed, texts)))


@dataclass(frozen=True, slots=True)
class _Remote:
    name: str
    route: ApiRoute

    async def __call__(self, texts: Sequence[str], caller: Caller) -> Sequence[Embedding]:
        vectors: list[Embedding] = []
        try:
            for batch in batched(texts, _BATCH):
                # An empty input is refused.
                vectors += await self._call([text[:_MAX_CHARS] or "-" for text in batch], caller)
        except BudgetSpentError as limit:
            raise EmbeddingError(str(limit)) from None
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
            raise EmbeddingError("the embeddings endpoint did not give one vector for each text")
        return vectors

    async def _call(self, texts: list[str], caller: Caller) -> list[Embedding]:
        target, services = self.route.target, caller.services

        def priced(tokens: int) -> Spend:
            usd = services.prices.cost_usd(target.host, [target.model], Usage(tokens), time.time())
            return Spend(tokens, usd or 0.0)

        body = orjson.dumps({"model": target.model, "input": texts})
        settle = await asyncio.to_thread(caller.wallet.reserve, priced(len(body)))
        url = f"{self.route.base_url}/embeddings"
        capture = await post(services.session, url, self.route.headers, body)
        answer = next((event.data for event in response_body(capture)[0].events), {})
        billed = as_count(dig(answer, "usage", "prompt_tokens")) or len(body)
        spent = priced(billed) if capture.status == 200 else Spend()
        await asyncio.to_thread(settle, spent)
        caller.spent += spent
        if capture.status != 200:
            failure = capture.failure or f"HTTP {capture.status}"
            raise EmbeddingError(f"the embeddings endpoint failed ({failure})")
        rows = sorted(as_objects(answer.get("data")), key=lambda r: as_count(r.get("index")) or 0)
        vectors = (as_list(row.get("embedding")) for row in rows)
        return [v for v in vectors if v and all(isinstance(x, int | float) for x in v)]


def embedder_of(settings: EmbeddingSettings | None, hasher: Hasher) -> Embedder:
    if settings is None:
        return _Hashed()
    if settings.base_url is None:
        return _Local(settings.model, LocalModel(settings.model))
    endpoint = Endpoint(
        base_url=settings.base_url,
        model=settings.model,
        api_key_env=settings.api_key_env,
        dialect="openai-chat",
    )
    return _Remote(settings.model, endpoint_route(endpoint, hasher))
