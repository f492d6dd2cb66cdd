"""Which app sent a request: the first of its sources that gives a usable name."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from servedby.core.apps import HEADER, app_name
from servedby.core.capture import Headers
from servedby.core.logins import app_in, given_login
from servedby.dialects.credentials import secrets_in
from servedby.dialects.fields import as_object, dig, parse_json
from servedby.dialects.reading import Reading

# A shorter name may well be a word that a key happens to hold.
_MIN_PART_OF_A_SECRET = 16


def app_of(reading: Reading, sources: Sequence[str], *, has_login: bool) -> str | None:
    """`sources` are the config's `app_from`. With a login, a recorded user name may be secret."""
    for text in _candidates(reading, sources, has_login):
        if isinstance(text, str) and (name := app_name(text)) and not _is_secret(text, reading):
            return name
    return None


def _candidates(reading: Reading, sources: Sequence[str], has_login: bool) -> Iterator[object]:
    headers = reading.capture.request_headers
    yield from map(unquote, reading.capture.app_names)
    # Only a recording still has these two.
    yield _header(headers, HEADER)
    if not has_login and (given := headers.get("proxy-authorization")):
        yield app_in(given_login(given), None)
    body = None
    for source in sources:
        place, _, key = source.partition(".")
        if place == "header":
            yield _header(headers, key.lower())
        elif place == "baggage":
            yield _baggage(headers.get("baggage", ""), key)
        else:
            body = as_object(parse_json(reading.request_json)) if body is None else body
            yield dig(body, place, key) if key else body.get(place)


def _header(headers: Headers, name: str) -> str | None:
    if not (value := headers.get(name)):
        return None
    with suppress(UnicodeError):  # Headers are kept as Latin-1, and most clients send UTF-8.
        value = value.encode("latin-1").decode()
    return unquote(value)


def _baggage(header: str, key: str) -> str | None:
    """W3C Baggage: `key=value;properties`, with commas between and escapes in the values."""
    members = (member.partition(";")[0].partition("=") for member in header.split(","))
    return next((unquote(value) for name, _, value in members if name.strip() == key), None)


def _is_secret(text: str, reading: Reading) -> bool:
    is_long = len(text := text.strip()) >= _MIN_PART_OF_A_SECRET
    return any(each in text or (is_long and text in each) for each in secrets_in(reading.capture))
