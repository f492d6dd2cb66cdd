"""HAR files, as browsers and mitmproxy save them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import ftfy

from servedby.core.capture import Capture, Headers
from servedby.core.urls import Address
from servedby.core.words import Outcome
from servedby.dialects.encodings import UndecodableError, decode
from servedby.dialects.fields import Json, as_count, as_object, as_objects, as_text, dig
from servedby.recordings.entries import Damage, Entry, SocketMessage
from servedby.recordings.json_stream import JsonStream, Unreadable

_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_BINARY_OPCODE = 2
_LATEST_TIME = 2**33


class _DamagedError(Exception):
    pass


def read_har(stream: JsonStream) -> Iterator[Entry | Damage]:
    """`stream` has entered the list of entries."""
    for number, data in enumerate(stream.items(), start=1):
        try:
            yield _entry(data)
        except _DamagedError as error:
            yield Damage(number, str(error))


def _entry(data: Any) -> Entry:
    if isinstance(data, Unreadable):
        raise _DamagedError(data.value)
    if not isinstance(data, dict):
        raise _DamagedError(Unreadable.BROKEN.value)
    request, response = as_object(data.get("request")), data.get("response")
    method, url = as_text(request.get("method")).strip().upper(), as_text(request.get("url"))
    if not method or not url:
        raise _DamagedError("it has no request method or URL")
    if not isinstance(response, dict):
        raise _DamagedError("it has no response")
    try:
        Address.of_url(url)
    except ValueError:
        raise _DamagedError("its URL is not valid") from None

    request_headers, response_headers = _headers(request), _headers(response)
    # Other bodies are never read, and a browser's recording is mostly those.
    is_wanted = method == "POST" or "/models" in url
    content = _body(response.get("content"), response_headers) if is_wanted else b""
    status, latency_s = _status(response.get("status")), _latency_s(data)
    capture = Capture(
        uid="",
        time=_start_time(data.get("startedDateTime")),
        url=url,
        method=method,
        request_headers=request_headers,
        request_body=_body(request.get("postData"), request_headers) if is_wanted else b"",
        status=status,
        response_headers=response_headers,
        chunks=[(latency_s or 0.0, content)],
        latency_s=latency_s,
    )
    if not status or response.get("_error"):
        capture.cut_short = Outcome.ABORTED if status else Outcome.FAILED
        capture.failure = "recorded_error"
    elif status == 200 and method == "POST" and dig(response, "content", "text") is None:
        capture.cut_short, capture.failure = Outcome.UNREADABLE, "body_not_recorded"
    return Entry(capture, _messages(data, capture.time))


def _status(value: Any) -> int | None:
    status = as_count(int(value) if re.fullmatch(r"[0-9]{3}", as_text(value)) else value)
    if status is None and value != -1:
        raise _DamagedError("its response has no status")
    return status or None


def _start_time(value: Any) -> float:
    try:
        moment = datetime.fromisoformat(as_text(value))
        time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        time = -1
    if not 0 <= time < _LATEST_TIME:
        raise _DamagedError("its startedDateTime is not an ISO 8601 time")
    return time


def _latency_s(data: Json) -> float | None:
    def milliseconds(value: Any) -> float:
        return float(value) if as_count(value) is not None else 0.0

    phases = sum(milliseconds(dig(data, "timings", phase)) for phase in ("wait", "receive"))
    return (phases or milliseconds(data.get("time"))) / 1000 or None


def _headers(message: Json) -> Headers:
    return {
        as_text(header.get("name")).lower(): as_text(header.get("value"))
        for header in as_objects(message.get("headers"))
    }


def _body(content: Any, headers: Headers) -> bytes:
    """Most tools save bodies decompressed and keep the header that says otherwise; not all do."""
    text, packing = as_text(dig(content, "text")), headers.pop("content-encoding", "")
    if "base64" not in (dig(content, "encoding"), dig(content, "_encoding")):
        # Tools misread a UTF-8 stream as Latin-1 when its Content-Type names no charset.
        return _LONE_SURROGATE.sub("?", ftfy.fix_encoding(text)).encode(errors="surrogateescape")
    data = _from_base64(text)
    with suppress(UndecodableError):
        return decode([(0.0, data)], packing)[0][1] or data
    return data


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise _DamagedError("a body is marked as base64, and is not") from None


def _messages(data: Json, started_at: float) -> list[SocketMessage]:
    messages = []
    for message in as_objects(data.get("_webSocketMessages")):
        text, time = as_text(message.get("data")), message.get("time")
        is_binary = message.get("opcode") == _BINARY_OPCODE
        messages.append(
            SocketMessage(
                _from_base64(text) if is_binary else text.encode(errors="replace"),
                time if isinstance(time, int | float) and 0 < time < _LATEST_TIME else started_at,
                from_client=message.get("type") == "send",
            )
        )
    return messages
