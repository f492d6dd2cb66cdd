"""Reads the recorded provider traffic in ../shared, in place."""

import base64
import json

from tests.support import needs, wire


def all_records():
    files = sorted(needs.shared("traffic").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines() if line]


def body_of(message):
    if "body_b64" in message:
        return base64.b64decode(message["body_b64"])
    return (message.get("body") or "").encode()


def capture_of(record, chunk_size):
    request, response = record["request"], record["response"]
    return wire.capture(
        body_of(request),
        wire.split(body_of(response), chunk_size),
        request["url"],
        method=request["method"],
        key=None,
        headers=request["headers"],
        status=response["status"],
        response_headers=response["headers"],
    )


def differences(record, row):
    """The expected fields on which a row of `log --json` disagrees, ambiguous ones aside."""
    return {
        field: (row[field], expected)
        for field, expected in record["expect"].items()
        if field not in ("inference", *record.get("ambiguous", ())) and row[field] != expected
    }
