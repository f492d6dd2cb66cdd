"""Opens a recording of either format, and gives its captures ids that are the same each time."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from servedby.core.capture import Capture, Chunk, Headers
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.dialects.credentials import find_credential
from servedby.dialects.encodings import UndecodableError, decode
from servedby.recordings.entries import Damage, Entry
from servedby.recordings.har import is_har, read_har
from servedby.recordings.otlp_files import is_otlp, read_otlp
from servedby.spans.span import Span

_MAX_FILE_BYTES = 2 * 2**30
_FLOW_FILE = re.compile(rb"\d{1,10}:")


def read_recording(path: Path, hasher: Hasher) -> Iterator[Capture | Span | Damage]:
    seen: Counter[str] = Counter()
    for entry in _entries(path):
        if not isinstance(entry, Entry):
            yield entry
            continue
        for capture in entry.captures():
            content = _content_hash(capture, hasher)
            # Twins within one file are separate requests that a coarse clock made alike.
            seen[content] += 1
            capture.uid = f"{seen[content]}-{content}"
            yield capture


def _entries(path: Path) -> Iterator[Entry | Span | Damage]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise SetupError(f"{path} is larger than 2 GB. Record in several files.")
        with path.open("rb") as file:
            if is_otlp(file):
                yield from read_otlp(file)
                return
            if _FLOW_FILE.match(file.peek(16)):
                # Imported here: a HAR file should not have to wait for mitmproxy to load.
                from servedby.recordings.flows import read_flows

                yield from read_flows(file)
                return
            # A byte that is not text spoils its own entry, and no other.
            decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)))
            text = decoder("surrogateescape").decode(file.read())
    except UnicodeError:
        raise SetupError(f"{path} is damaged UTF-16 text; save the file as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    if not is_har(text):
        raise SetupError(
            f"{path} is neither a HAR file nor a mitmproxy flow file. If it is packed, unpack it."
        )
    yield from read_har(text)


def _content_hash(capture: Capture, hasher: Hasher) -> str:
    """The same for one exchange in either format."""
    parts = (
        f"{capture.time:.3f} {Address.of_url(capture.url)} {urlsplit(capture.url).path}",
        find_credential(capture).owner,
        _plain([(0.0, capture.request_body)], capture.request_headers),
        _plain(capture.chunks, capture.response_headers),
    )
    return hasher("\n".join(parts), digits=32)


def _plain(chunks: list[Chunk], headers: Headers) -> str:
    with suppress(UndecodableError):
        chunks = list(decode(chunks, headers.get("content-encoding", "")))
    return b"".join(data for _, data in chunks).decode("latin-1")
