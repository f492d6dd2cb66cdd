"""Turns texts into vectors: by hashing, through an embeddings endpoint, or with a local model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Protocol

from servedby.config.probes import EmbeddingSettings, Endpoint
from servedby.core.exchange import Usage
from servedby.core.hashing import Hasher
from servedby.core.urls import with_query
from servedby.dialects.captures import response_body
from servedby.dialects.fields import Json, as_count, as_list, as_objects
from servedby.dialects.probing import Question
from servedby.dialects.quirks import Quirks
from servedby.text.local_model import LocalModel
from servedby.text.similarity import Embedding, hashed_ngrams
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller
from servedby.upstream.configured import endpoint_route
from servedby.upstream.routes import ApiRoute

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


class _EmbeddingsRoute(ApiRoute):
    def url(self, *, stream: bool) -> str:
        return with_query(f"{self.base_url}/embeddings", self.query)

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        return replace(super().worst_case(question, quirks), output_tokens=0)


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
        def request(model: str, _: Quirks) -> Json:
            return {"model": model, "input": texts}

        question = Question("", None, 0, 0.0, wants_answer=False, compose=request)
        capture = (await caller.helper(self.route).ask(question)).capture
        answer = next((event.data for event in response_body(capture)[0].events), {})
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
    return _Remote(settings.model, _EmbeddingsRoute(**vars(endpoint_route(endpoint, hasher))))
