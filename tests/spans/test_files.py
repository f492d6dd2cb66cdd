import json

import pytest

from servedby.dialects.encodings import zstd
from tests.support import wire
from tests.support.spans import as_protobuf, request, span

FIRST, SECOND = request(span(), span({"db.system": "sqlite"})), request(span(), span())
LINES = f'{{"resourceMetrics":[]}}\n{json.dumps(FIRST)}\n\n{json.dumps(SECOND)}\n'
WHOLE = {"resourceSpans": FIRST["resourceSpans"] + SECOND["resourceSpans"]}


def framed(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def imported(installation, data):
    (path := installation.folder / "traces").write_bytes(data)
    [counts] = installation.rows("import", path)
    return counts["imported"], counts["already_known"], counts["damaged"]


FORMS = {
    "lines": LINES.encode(),
    "lines from PowerShell": LINES.replace("\n", "\r\n").encode("utf-16"),
    "one body": json.dumps(WHOLE).encode("utf-8-sig"),
    "indented": f"\n{json.dumps(FIRST, indent=2)}\n{json.dumps(SECOND, indent=0)}".encode(),
    "protobuf": framed(as_protobuf(FIRST), as_protobuf(SECOND)),
    "one body in protobuf": as_protobuf(WHOLE),
    "packed": framed(zstd.compress(as_protobuf(FIRST)), zstd.compress(wire.as_bytes(SECOND))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_holds_the_same_calls(installation, form):
    assert imported(installation, FORMS[form]) == (3, 0, 0)
    assert imported(installation, FORMS["lines"]) == (0, 3, 0)


@pytest.mark.parametrize(
    ("data", "counts"),
    [
        (FORMS["lines"][:-50], (1, 0, 1)),
        (FORMS["protobuf"][:-50], (1, 0, 1)),
        (f"{json.dumps(FIRST)[:99]}\n{json.dumps(SECOND)}\nnoise\n".encode(), (2, 0, 2)),
    ],
    ids=["lines", "protobuf", "between"],
)
def test_damage_costs_one_request(installation, data, counts):
    assert imported(installation, data) == counts
