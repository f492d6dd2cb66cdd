"""Model lists, for the context windows that they advertise."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from servedby.core.capture import Capture
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.dialects.credentials import find_credential
from servedby.dialects.fields import as_count, as_label, as_objects
from servedby.dialects.reading import response_body

_PATH = re.compile(r"/models(/[^/]+)?/?$")
_MAX_MODELS = 2000
_LIMIT_KEYS = (
    "context_window",
    "context_length",
    "max_context_length",
    "max_input_tokens",
    "max_model_len",
    "inputTokenLimit",
)


@dataclass(frozen=True, slots=True)
class Catalogue:
    time: float
    host: str
    account: str
    context_limits: dict[str, int]


def is_catalogue_request(method: str, url: str) -> bool:
    return method == "GET" and _PATH.search(urlsplit(url).path) is not None


def read_catalogue(capture: Capture, hasher: Hasher) -> Catalogue | None:
    if capture.status != 200 or not is_catalogue_request(capture.method, capture.url):
        return None
    limits = {}
    for event in response_body(capture)[0].events:
        listed = as_objects(event.data.get("data") or event.data.get("models")) or [event.data]
        for model in listed[:_MAX_MODELS]:
            name = as_label(model.get("slug"), model.get("id"), model.get("name"))
            if name and (limit := as_count(*map(model.get, _LIMIT_KEYS))):
                limits[name.removeprefix("models/")] = limit
    account = find_credential(capture).account(hasher)
    return Catalogue(capture.time, Address.of_url(capture.url).label, account, limits)
