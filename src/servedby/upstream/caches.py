"""Gateways that cache whole answers. A probe must neither get one, nor leave one for the app."""

import hashlib
import re
from functools import lru_cache

from servedby.core.capture import Capture, Headers
from servedby.core.recent import remember
from servedby.dialects.fields import Json
from servedby.dialects.quirks import Gateway
from servedby.dialects.reading import Reading

CACHED = "cached"
"""The error that we give to an answer from a cache."""

_STEERS_A_CACHE = re.compile(r"cach|idempoten|dedup|nonce|^if-|^pragma$")
_OF_A_GATEWAY = re.compile(r"cf-aig-|ai\.cloudflare|portkey|helicone|openrouter")
# Others ignore these. But a relay could know our probes by them, so they go only where needed.
_SKIPPING_HEADERS = {
    "cache-control": "no-cache, no-store",
    "cf-aig-skip-cache": "true",
    "helicone-cache-enabled": "false",
    "x-openrouter-cache": "false",
    # Portkey stores a refreshed answer, so ours get a namespace of their own.
    "x-portkey-cache-force-refresh": "true",
    "x-portkey-cache-namespace": "servedby",
}
_HIT = re.compile(r"(?i)\bhit\b")
_MAX_REMEMBERED = 256
_IDS_TO_VARY = 3


@lru_cache(maxsize=256)
def steers_a_cache(name: str) -> bool:
    """Of a header or a field. A gateway may store an answer under the key in one, for any body."""
    return _STEERS_A_CACHE.search(name) is not None


def gateway_in(capture: Capture) -> Gateway | None:
    return _gateway(capture.url, tuple(capture.request_headers), tuple(capture.response_headers))


@lru_cache(maxsize=16)
def _gateway(url: str, sent: tuple[str, ...], received: tuple[str, ...]) -> Gateway | None:
    if any(name.startswith("x-litellm-") for name in received):
        return Gateway.LITELLM
    names, is_steered = " ".join([url, *sent, *received]), any(map(steers_a_cache, sent))
    return Gateway.ANY if is_steered or _OF_A_GATEWAY.search(names) else None


def skipping_headers(gateway: Gateway | None) -> Headers:
    return _SKIPPING_HEADERS if gateway else {}


def skipping_fields(gateway: Gateway | None) -> Json:
    """LiteLLM's switch is in the body, where a maker's own API would refuse it."""
    return {"cache": {"no-cache": True, "no-store": True}} if gateway is Gateway.LITELLM else {}


def is_marked_as_cached(headers: Headers) -> bool:
    # LiteLLM names its key on a hit alone.
    return "x-litellm-cache-key" in headers or any(
        _HIT.search(value) or (value.lower() == "true" and re.search("hit|replayed", name))
        for name, value in headers.items()
        if steers_a_cache(name) and "prompt" not in name
    )


def is_repeat(reading: Reading, asked: str, earlier: dict[str, str]) -> bool:
    """Whether this very answer, id and all, came before. It joins the `earlier` ones."""
    if not (answer_id := reading.reply.id):
        return False
    key = digest([answer_id, asked, reading.reply.text])
    # Some servers give all their answers one id.
    is_known = key in earlier and len(set(earlier.values())) >= _IDS_TO_VARY
    remember(earlier, key, digest(answer_id), _MAX_REMEMBERED)
    return is_known


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:10]
