"""Embeddings, from any provider: a model's name and a token count are all that we read."""

import re

from servedby.core.exchange import Usage
from servedby.dialects.base import Dialect
from servedby.dialects.fields import Json, as_count, as_label, as_objects, dig, total
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request

_TOKEN_COUNTS = (
    ("usage", "prompt_tokens"),
    ("usage", "total_tokens"),
    ("usage", "input_tokens"),
    ("usageMetadata", "promptTokenCount"),
    ("meta", "billed_units", "input_tokens"),
    ("prompt_eval_count",),
    ("inputTextTokenCount",),
)


class Embeddings(Dialect):
    name = "embeddings"
    path = re.compile(
        r"(embeddings|/embed|/text-embedding|:embedContent|:batchEmbedContents"
        r"|embed[^/]*:predict)$"
    )
    path_is_common = True
    generates_text = False

    def recognises(self, event: Json) -> bool:
        items = as_objects(event.get("data") or event.get("predictions"))[:1]
        holders = (event, event.get("output"), *items)
        return any(dig(each, "embedding") or dig(each, "embeddings") for each in holders)

    def read_request(self, body: Json, request: Request) -> None:
        """Its input is no prompt, and no check reads it."""

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.model = as_label(event.get("model"))
        reply.ended = True
        of_each = (
            as_count(dig(prediction, "embeddings", "statistics", "token_count"))
            for prediction in as_objects(event.get("predictions"))
        )
        stated = (dig(event, *keys) for keys in _TOKEN_COUNTS)
        reply.usage = Usage(input_tokens=as_count(*stated, total(*of_each)))
