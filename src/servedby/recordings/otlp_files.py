"""Files of spans: what the Collector's file exporter writes, or the body of one OTLP request.

One request is in memory at a time.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader, TextIOWrapper

from servedby.core.limits import MAX_BODY_BYTES
from servedby.dialects.encodings import UndecodableError, decode
from servedby.recordings.entries import Damage
from servedby.spans import otlp
from servedby.spans.span import Span

_HEAD_BYTES = 4096
_SIGNAL = r'\{\s*"resource(?:Spans|Logs|Metrics|_spans)"'
_ANY_REQUEST = re.compile(rf"^\s*{_SIGNAL}", re.MULTILINE)
_FIRST_LINE = re.compile(rf"{_SIGNAL}|\{{\s*$")
# The exporter puts its length before a request in protobuf, and before one that it has packed.
_ZSTD = b"\x28\xb5\x2f\xfd"
_FRAMED = re.compile(rb"[\x00-\x03]...(?:\n|\x28\xb5\x2f\xfd)", re.DOTALL)
# A plain body begins with the byte of a line break, but no text has the tag of its second field.
_PLAIN = re.compile(rb"\n.*\x12", re.DOTALL)

type _Request = Callable[[], otlp.Decoded]


def is_otlp(file: BufferedReader) -> bool:
    head = file.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    return _is_json(head) or bool(_FRAMED.match(head) or _PLAIN.match(head))


def read_otlp(file: BufferedReader) -> Iterator[Span | Damage]:
    for number, request in enumerate(_requests(file), start=1):
        try:
            decoded = request()
        except otlp.NotOtlpError as error:
            yield Damage(number, str(error))
            continue
        yield from decoded.spans
        yield from [Damage(number, otlp.REJECTED)] * decoded.rejected


def _is_json(head: bytes) -> bool:
    is_protobuf = _FRAMED.match(head) or b"\x12" in head
    text = head.decode(encoding := json.detect_encoding(head), "replace")
    return bool(_ANY_REQUEST.search(text)) and not (is_protobuf and encoding == "utf-8")


def _requests(file: BufferedReader) -> Iterator[_Request]:
    head = file.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    if _is_json(head):
        text = TextIOWrapper(file, json.detect_encoding(head), "replace")
        yield from (partial(otlp.from_json, each) for each in _documents(text))
    elif _FRAMED.match(head):
        while prefix := file.read(4):
            size = int.from_bytes(prefix)
            body = file.read(min(size, MAX_BODY_BYTES))
            yield partial(_unframed, body, is_whole=len(prefix) == 4 and len(body) == size)
            if size > MAX_BODY_BYTES:
                return
    else:
        body = file.read(MAX_BODY_BYTES)
        yield partial(_unframed, body, is_whole=not file.read(1))


def _documents(text: TextIOWrapper) -> Iterator[str]:
    """One on each line, or each spread over lines that are indented."""
    lines: list[str] = []
    size = 0
    while line := text.readline(MAX_BODY_BYTES + 1):
        # A line that holds a whole request is followed by none of its own.
        has_ended = len(lines) == 1 and _ANY_REQUEST.match(lines[0]) and line[0] not in " \t]}\n"
        is_next = _FIRST_LINE.match(line) and not (lines and lines[-1].rstrip()[-1] in "[,")
        if lines and (has_ended or is_next or _ANY_REQUEST.match(line)):
            yield "".join(lines)
            lines, size = [], 0
        if line.strip() and size <= MAX_BODY_BYTES:
            lines.append(line)
            size += len(line)
    if lines:
        yield "".join(lines)


def _unframed(body: bytes, *, is_whole: bool) -> otlp.Decoded:
    if not is_whole:
        raise otlp.NotOtlpError("it is cut off, or larger than 64 MB")
    if body.startswith(_ZSTD):
        try:
            [(_, body)] = decode([(0.0, body)], "zstd")
        except UndecodableError:
            raise otlp.NotOtlpError("it cannot be unpacked") from None
    return otlp.from_json(body) if body.startswith(b"{") else otlp.from_protobuf(body)
