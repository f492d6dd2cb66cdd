"""mitmproxy's flow files, as `mitmdump -w` writes them."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from mitmproxy import http
from mitmproxy.flow import Flow
from mitmproxy.io import compat, tnetstring

from servedby.core.apps import FLOW_KEY
from servedby.core.capture import Capture, plain_headers
from servedby.core.limits import MAX_ENTRY_BYTES
from servedby.core.urls import Address
from servedby.core.words import Outcome
from servedby.recordings.entries import Damage, Entry, SocketMessage

_LENGTH = re.compile(rb"(\d{1,10}):")


def read_flows(file: BinaryIO) -> Iterator[Entry | Damage]:
    """mitmproxy's own reader gives up at the first bad flow. Each starts with its length."""
    for number in itertools.count(1):
        if not (head := _head(file)).strip():
            return
        if not (length := _LENGTH.match(head)):
            yield Damage(number, "it does not start with a length, so the rest is unreadable")
            return
        if (size := int(length[1]) + 1) > MAX_ENTRY_BYTES:
            yield Damage(number, f"it is damaged, or larger than {MAX_ENTRY_BYTES >> 20} MB")
            while size and (skipped := file.read(min(size, 2**20))):
                size -= len(skipped)
            continue
        record = head + file.read(size)
        try:
            state: Any = tnetstring.loads(record)
            flow = Flow.from_state(compat.migrate_flow(state))
            entry = _entry(flow) if isinstance(flow, http.HTTPFlow) else None
        except Exception:  # noqa: BLE001 - mitmproxy raises whatever the damage happens to cause
            yield Damage(number, "it is cut off or damaged, or from a newer mitmproxy")
            continue
        if entry:
            yield entry


def _head(file: BinaryIO) -> bytes:
    """Up to the colon, and no further: going back in a gzip file means unpacking it all again."""
    head = b""
    while len(head) < 11 and not head.endswith(b":") and (byte := file.read(1)):
        head += byte
    return head


def _entry(flow: http.HTTPFlow) -> Entry:
    request, response = flow.request, flow.response
    capture = Capture(
        uid="",
        time=request.timestamp_start,
        url=f"{request.scheme}://{Address(request.pretty_host, request.port)}{request.path}",
        method=request.method,
        request_headers=plain_headers(request.headers.fields),
        request_body=request.raw_content or b"",
        app_names=tuple(map(str, flow.metadata.get(FLOW_KEY, ()))),
    )
    if response:
        if response.timestamp_end and request.timestamp_end:
            capture.latency_s = max(response.timestamp_end - request.timestamp_end, 0.0)
        capture.status = response.status_code
        capture.response_headers = plain_headers(response.headers.fields)
        capture.chunks = [(capture.latency_s or 0.0, response.raw_content or b"")]
        if response.raw_content is None:
            capture.cut_short, capture.failure = Outcome.UNREADABLE, "body_not_recorded"
    if flow.error or not response:
        capture.cut_short, capture.failure = Outcome.FAILED, "recorded_error"
    messages = flow.websocket.messages if flow.websocket else []
    return Entry(capture, [SocketMessage(m.content, m.timestamp, m.from_client) for m in messages])
