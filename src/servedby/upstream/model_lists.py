"""Fetches an endpoint's list of models, and finds the requested model in it."""

import asyncio
import json
from dataclasses import dataclass

from servedby.core.capture import Capture
from servedby.dialects.captures import response_body
from servedby.dialects.catalogue import Entry, entries_in, entry_of, name_of
from servedby.dialects.credentials import secrets_in
from servedby.dialects.fields import Json
from servedby.identity.rules import is_one_of
from servedby.store.spend import Spend
from servedby.text.redaction import Redactor
from servedby.upstream.caller import Caller
from servedby.upstream.transport import get

_MAX_VALUE_CHARS = 400
_MAX_QUOTED_CHARS = 1800
_TELLING_KEYS = ("id", "name", "owned_by", "root", "meta", "details")


@dataclass(frozen=True, slots=True)
class Listing:
    status: int | None
    count: int = 0
    """How many models it lists. Zero if there is no list."""
    entry: Entry | None = None
    is_only_one: bool = False
    """The entry has another name, but the endpoint lists nothing else."""
    quoted: str = ""
    """The entry as JSON, fit to store."""


async def fetch_listing(caller: Caller) -> Listing:
    """It counts as a call, and costs nothing. Raises BudgetSpentError."""
    request = caller.route.list_request
    assert request is not None, "only a route with a list is asked for one"
    await asyncio.to_thread(caller.wallet.reserve, Spend())
    capture = await get(caller.services.session, *request)
    return await asyncio.to_thread(read_listing, capture, caller.route.target.model)


def read_listing(capture: Capture, model: str) -> Listing:
    if capture.status != 200 or capture.cut_short:
        return Listing(capture.status)
    events = response_body(capture)[0].events[:1]
    listed = [each for event in events for each in entries_in(event.data) if name_of(each)]
    own = _entry_named(model, listed)
    is_only_one = own is None and len(listed) == 1
    if (found := listed[0] if is_only_one else own) is None:
        return Listing(capture.status, len(listed))
    redactor = Redactor(secrets_in(capture), [])
    safe = _without_secrets(found, redactor)
    return Listing(capture.status, len(listed), entry_of(safe), is_only_one, _quoted(safe))


def _entry_named(model: str, listed: list[Json]) -> Json | None:
    """Or else one of its snapshots: Anthropic lists no aliases."""
    names = {name_of(each) or "": each for each in reversed(listed)}
    bare = model.removeprefix("models/")
    exact = names.get(bare) or names.get(f"{bare}:latest")
    return exact or next((each for name, each in names.items() if is_one_of(name, [bare])), None)


def _without_secrets(entry: Json, redactor: Redactor, depth: int = 2) -> Json:
    """Its plain values alone. A relay may list a channel's settings with each model."""
    safe: Json = {}
    for key, value in entry.items():
        if isinstance(value, dict) and depth > 1:
            safe[redactor.text(key)] = _without_secrets(value, redactor, depth - 1)
        elif not isinstance(value, dict | list) and len(str(value)) <= _MAX_VALUE_CHARS:
            safe[redactor.text(key)] = redactor(value, key, is_free=True)
    return safe


def _quoted(entry: Json) -> str:
    """If it is long, what may accuse comes first, and the end is cut."""
    ordered = {key: entry[key] for key in _TELLING_KEYS if key in entry} | entry
    return json.dumps(ordered, ensure_ascii=False)[:_MAX_QUOTED_CHARS]
