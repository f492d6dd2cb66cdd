"""AWS's binary event stream: length-prefixed messages with typed headers and a JSON payload."""

import base64
import binascii
import struct
import zlib
from collections.abc import Iterator

from servedby.dialects.fields import Json, as_object, as_text, parse_json

_PRELUDE = struct.Struct(">III")  # Message length, headers length, and the CRC of those two.
_TRAILER_BYTES = 4
# By header type. The others, bytes and strings, are preceded by their length.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def starts_at(content: bytes, offset: int = 0) -> bool:
    if len(content) - offset < _PRELUDE.size:
        return False
    length, headers_length, checksum = _PRELUDE.unpack_from(content, offset)
    fits = length >= _PRELUDE.size + headers_length + _TRAILER_BYTES
    return bool(fits and checksum == zlib.crc32(content[offset : offset + 8]))


def messages(content: bytes) -> Iterator[tuple[Json, int]]:
    """Each whole message as JSON, with the offset of its end."""
    offset = 0
    while starts_at(content, offset):
        length, headers_length, _ = _PRELUDE.unpack_from(content, offset)
        headers_at = offset + _PRELUDE.size
        payload_at, offset = headers_at + headers_length, offset + length
        if offset > len(content):
            return
        payload = as_object(parse_json(content[payload_at : offset - _TRAILER_BYTES]))
        yield _event(_string_headers(content[headers_at:payload_at]), payload), offset


def _string_headers(data: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(data) and (type_at := at + 1 + data[at]) < len(data):
        name, at = data[at + 1 : type_at].decode(errors="replace"), type_at + 1
        if (size := _FIXED_SIZES.get(data[type_at])) is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
            headers[name] = data[at : at + size].decode(errors="replace")
        at += size
    return headers


def _event(headers: dict[str, str], payload: Json) -> Json:
    if code := headers.get(":exception-type") or headers.get(":error-code"):
        return {"error": payload | {"code": code}}
    if headers.get(":event-type") != "chunk":
        return {headers.get(":event-type", ""): payload}
    try:
        return as_object(parse_json(base64.b64decode(as_text(payload.get("bytes")))))
    except (binascii.Error, ValueError):
        return {}
