"""Undoes Content-Encoding chunk by chunk, so that arrival times survive."""

import sys
import zlib
from collections.abc import Callable, Sequence

import brotli

from servedby.core.capture import Chunk
from servedby.core.limits import MAX_BODY_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

type _Decoder = Callable[[bytes, int], bytes]
"""Takes more input, and stops soon after producing the given number of bytes."""


class UndecodableError(ValueError):
    """The message is a short code that is safe to store."""


def decode(chunks: Sequence[Chunk], content_encoding: str) -> Sequence[Chunk]:
    """Decompress a body. One that is merely cut short gives what it holds."""
    for name in _outermost_first(content_encoding):
        chunks = _decode_once(chunks, name)
    return chunks


def decode_head(body: bytes, content_encoding: str, max_bytes: int) -> tuple[bytes, bool]:
    """About so much of it, and whether there may be more."""
    has_more = False
    for name in _outermost_first(content_encoding):
        try:
            body = _decoder(name, body[:2])(body, max_bytes)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise UndecodableError("bad_compression") from error
        has_more |= len(body) >= max_bytes
    return body, has_more


def _outermost_first(content_encoding: str) -> list[str]:
    names = [name.strip() for name in reversed(content_encoding.lower().split(","))]
    return [name for name in names if name not in ("", "identity", "none", "utf-8")]


def _decode_once(chunks: Sequence[Chunk], encoding: str) -> list[Chunk]:
    head = b"".join(data[:2] for _, data in chunks[:2])
    decoder = _decoder(encoding, head)
    decoded: list[Chunk] = []
    room = MAX_BODY_BYTES
    for arrived_s, data in chunks:
        try:
            plain = decoder(data, room + 1)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise UndecodableError("bad_compression") from error
        room -= len(plain)
        if room < 0:
            raise UndecodableError("too_large")
        decoded.append((arrived_s, plain))
    return decoded


def _decoder(encoding: str, head: bytes) -> _Decoder:
    match encoding:
        case "gzip" | "x-gzip":
            return _concatenated(lambda: zlib.decompressobj(zlib.MAX_WBITS | 16))
        case "deflate":
            # Servers disagree on whether "deflate" has the zlib wrapper of RFC 1950.
            wrapped = len(head) > 1 and head[0] & 0x0F == 8 and int.from_bytes(head[:2]) % 31 == 0
            return zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS).decompress
        case "zstd":
            return _concatenated(zstd.ZstdDecompressor)
        case "br":
            state = brotli.Decompressor()
            return lambda data, limit: bytes(state.process(data, output_buffer_limit=limit))
    raise UndecodableError("unknown_encoding")


def _concatenated(start: "Callable[[], zlib._Decompress | zstd.ZstdDecompressor]") -> _Decoder:
    """Streaming servers may send each flush as a gzip member or zstd frame of its own."""
    state = start()

    def decoder(data: bytes, limit: int) -> bytes:
        nonlocal state
        plain = bytearray()
        while data and len(plain) < limit:
            if state.eof:
                state = start()
            plain += state.decompress(data, limit - len(plain))
            data = state.unused_data
        return bytes(plain)

    return decoder
