"""Opens a recording of any format, and gives its captures ids that are the same each time."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from urllib.parse import urlsplit

from servedby.core.capture import Capture, Chunk, Headers
from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.core.textfiles import GZIP_MARK
from servedby.core.urls import Address
from servedby.dialects.credentials import find_credential
from servedby.dialects.encodings import UndecodableError, decode
from servedby.recordings.entries import Damage, Entry
from servedby.recordings.har import read_har
from servedby.recordings.json_stream import JsonStream
from servedby.recordings.otlp_files import is_otlp, read_otlp
from servedby.spans.span import Span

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
    with _opened(path) as file:
        if is_otlp(file):
            yield from read_otlp(file)
        elif _FLOW_FILE.match(file.peek(16)):
            # Imported here: a HAR file should not have to wait for mitmproxy to load.
            from servedby.recordings.flows import read_flows

            yield from read_flows(file)
        elif (stream := JsonStream(file)).enter_list("entries"):
            yield from read_har(stream)
        else:
            raise SetupError(
                f"{path} is neither a HAR file nor a mitmproxy flow file, and holds no OTLP spans. "
                "If it is packed with anything but gzip, unpack it."
            )


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader]:
    """Unpacked as it is read, if need be. What goes wrong in reading it becomes a message."""
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(GZIP_MARK)
            yield BufferedReader(gzip.GzipFile(fileobj=file)) if is_packed else file
    except UnicodeError:
        raise SetupError(f"{path} is damaged UTF-16 text; save the file as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise SetupError(f"{path} is a gzip file that is cut off or damaged.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None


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
