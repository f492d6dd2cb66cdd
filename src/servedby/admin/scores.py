"""`POST /api/scores`: reads and stores the user's own scores. `worker/scoring.py` judges them."""

import re
from collections.abc import Sequence
from typing import Any

from aiohttp import web

from servedby.admin.context import refusal
from servedby.core.phrases import Language, Phrase, phrase
from servedby.core.scores import Score
from servedby.dialects.fields import parse_json
from servedby.messages import WordedError, say
from servedby.store import Connection, scores

PATH = "/api/scores"
_MAX_BYTES = 2**20
_MAX_SCORES = 1000
_MAX_NAMES = 50
_MAX_VALUE = 1e15
_NAME = re.compile(r"\w[\w .:/-]{0,63}")
_RESPONSE_ID = re.compile(r"[!-~]{1,256}")
# As OpenTelemetry writes it, or within a whole `traceparent`.
_TRACE_ID = re.compile(r"(?:00)?([0-9a-f]{32})(?:[0-9a-f]{18})?")


async def read_scores(request: web.Request, language: Language) -> list[Score]:
    """All of them, or none: a sender that is told of a mistake can send the whole list again."""
    too_large = phrase("scores.too_large", most=_MAX_SCORES)
    try:
        body = parse_json(await request.clone(client_max_size=_MAX_BYTES).read())
    except web.HTTPRequestEntityTooLarge:
        raise refusal(413, "too_large", say(too_large, language)) from None
    items = body if isinstance(body, list) else [body]
    if len(items) > _MAX_SCORES:
        raise refusal(413, "too_large", say(too_large, language))
    batch = []
    for index, item in enumerate(items):
        try:
            batch.append(_score(item))
        except WordedError as error:
            what: Phrase = error.what
            if isinstance(body, list):
                what = phrase("scores.in_list", number=index + 1, what=what)
            raise refusal(400, "bad_score", say(what, language), index=index) from None
    return batch


def store_scores(
    db: Connection, batch: Sequence[Score], now: float, language: Language
) -> dict[str, Any]:
    known = scores.names(db)
    new = sorted({each.name for each in batch} - known)
    if new and len(known) + len(new) > _MAX_NAMES:
        what = phrase("scores.too_many_names", name=new[-1], most=_MAX_NAMES)
        raise refusal(400, "too_many_names", say(what, language))
    added, found = scores.add(db, batch, now), scores.scored_by(db, batch)
    waiting = sum(each not in found for each in batch)
    return {"accepted": added, "repeated": len(batch) - added, "waiting": waiting}


def _score(item: Any) -> Score:
    """Other keys, such as a comment, may be users' text, and are never looked at."""
    if not isinstance(item, dict):
        raise WordedError(phrase("scores.not_an_object"))
    name, value = item.get("name"), item.get("value")
    if not isinstance(name, str) or not _NAME.fullmatch(name := name.strip()):
        raise WordedError(phrase("scores.bad_name"))
    if not isinstance(value, int | float) or not abs(value) <= _MAX_VALUE:  # Nor is NaN.
        raise WordedError(phrase("scores.bad_value"))
    if response_id := item.get("response_id"):
        if not isinstance(response_id, str) or not _RESPONSE_ID.fullmatch(response_id.strip()):
            raise WordedError(phrase("scores.bad_response_id"))
        return Score(name, float(value), "response", response_id.strip())
    if not (trace_id := item.get("trace_id")):
        raise WordedError(phrase("scores.no_id"))
    digits = trace_id.strip().lower().removeprefix("0x") if isinstance(trace_id, str) else ""
    found = _TRACE_ID.fullmatch(digits.replace("-", ""))
    if not found or not int(found[1], 16):
        raise WordedError(phrase("scores.bad_trace_id"))
    return Score(name, float(value), "trace", found[1])
