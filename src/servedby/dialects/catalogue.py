"""Model lists, for what they advertise: context windows, owners and sizes."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from servedby.core.capture import Capture
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.dialects.captures import response_body
from servedby.dialects.credentials import find_credential
from servedby.dialects.fields import Json, as_count, as_label, as_objects, as_text, dig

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
_OLLAMA_SIZE = re.compile(r"(\d{1,4}(?:\.\d{1,3})?)([MBT])")
_SIZE_UNITS = {"M": 10**6, "B": 10**9, "T": 10**12}
_MIN_PARAMETERS, _MAX_PARAMETERS = 10**5, 10**15


@dataclass(frozen=True, slots=True)
class Catalogue:
    time: float
    host: str
    account: str
    context_limits: dict[str, int]


@dataclass(frozen=True, slots=True)
class Entry:
    """What a list says of one model."""

    name: str
    owned_by: str | None = None
    root: str | None = None
    parameters: int | None = None
    context_tokens: int | None = None


def is_catalogue_request(method: str, url: str) -> bool:
    return method == "GET" and _PATH.search(urlsplit(url).path) is not None


def read_catalogue(capture: Capture, hasher: Hasher) -> Catalogue | None:
    if capture.status != 200 or not is_catalogue_request(capture.method, capture.url):
        return None
    limits = {}
    for event in response_body(capture)[0].events:
        for model in entries_in(event.data) or [event.data]:
            if (name := name_of(model)) and (limit := as_count(*map(model.get, _LIMIT_KEYS))):
                limits[name] = limit
    account = find_credential(capture).account(hasher)
    return Catalogue(capture.time, Address.of_url(capture.url).label, account, limits)


def entries_in(document: Json) -> list[Json]:
    """Of OpenAI's and Anthropic's lists, or Gemini's and Ollama's."""
    return as_objects(document.get("data") or document.get("models"))[:_MAX_MODELS]


def name_of(model: Json) -> str | None:
    name = as_label(model.get("slug"), model.get("id"), model.get("name"))
    return name and name.removeprefix("models/")


def entry_of(model: Json) -> Entry:
    # llama.cpp has its figures under `meta`.
    limits = (dig(model, "meta", key) for key in ("n_ctx", "n_ctx_train"))
    return Entry(
        name=name_of(model) or "?",
        owned_by=as_label(model.get("owned_by")),
        root=as_label(model.get("root")),
        parameters=_parameters(model),
        context_tokens=as_count(*map(model.get, _LIMIT_KEYS), *limits) or None,
    )


def _parameters(model: Json) -> int | None:
    count = dig(model, "meta", "n_params")
    if size := _OLLAMA_SIZE.fullmatch(as_text(dig(model, "details", "parameter_size"))):
        count = round(float(size[1]) * _SIZE_UNITS[size[2]])
    return count if type(count) is int and _MIN_PARAMETERS <= count < _MAX_PARAMETERS else None
