"""Pictures among the parts of a message, in any dialect."""

import binascii
import struct
from typing import NamedTuple

from servedby.dialects.fields import Json, as_object, as_text, dig

_TYPES = ("image", "image_url", "input_image")
_GEMINI_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_PNG_START = "iVBORw0KGgo"
_PNG_HEADER_CHARS = 32


class Picture(NamedTuple):
    size_bytes: int
    """0 if the request only says where it is."""
    pixels: int | None = None


def picture_in(part: Json) -> Picture | None:
    for key in _GEMINI_KEYS:
        blob = as_object(part.get(key))
        if as_text(blob.get("mimeType") or blob.get("mime_type")).startswith("image/"):
            return _measured(as_text(blob.get("data")))
    if part.get("type") not in _TYPES and not part.get("image"):
        return None
    places = (
        dig(part, "image_url", "url"),
        dig(part, "source", "data"),
        dig(part, "image", "source", "bytes"),
        *map(part.get, ("image_url", "image", "data")),
    )
    return _measured(next(filter(None, map(as_text, places)), ""))


def _measured(text: str) -> Picture:
    """From base 64, a data URL or an address."""
    start = text.find("base64,", 0, 100) + len("base64,") if text.startswith("data:") else 0
    if not start and ":" in text[:10]:
        return Picture(0)
    size_bytes = (len(text) - start) * 3 // 4
    if not text.startswith(_PNG_START, start):
        return Picture(size_bytes)
    try:
        header = binascii.a2b_base64(text[start : start + _PNG_HEADER_CHARS])
        width, height = struct.unpack(">16xII", header)
    except (ValueError, struct.error):
        return Picture(size_bytes)
    return Picture(size_bytes, width * height)
