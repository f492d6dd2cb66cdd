import gzip
import json
import subprocess

import pytest
from mitmproxy import io
from mitmproxy.test import tflow

from tests.support import wire
from tests.support.product import BIN
from tests.support.traffic import START, App
from tests.support.wire import capture, chat_answer, write_har


@pytest.fixture
def har(tmp_path):
    return write_har(tmp_path / "three.har", [capture(time=START + second) for second in range(3)])


def flow_of(recorded):
    flow = tflow.tflow(resp=True)
    flow.request.method, flow.request.url = recorded.method, recorded.url
    flow.request.timestamp_start = flow.request.timestamp_end = recorded.time
    flow.response.timestamp_start = flow.response.timestamp_end = recorded.time + 2
    flow.request.headers.update(recorded.request_headers)
    flow.response.headers.update(recorded.response_headers)
    flow.request.raw_content = recorded.request_body
    flow.response.raw_content = b"".join(data for _, data in recorded.chunks)
    return flow


def write_flows(path, flows):
    with path.open("wb") as file:
        for flow in flows:
            io.FlowWriter(file).add(flow)
    return path


def counts(installation, *paths):
    [summary] = installation.rows("import", *paths)
    return summary["imported"], summary["already_known"], summary["damaged"]


def test_files_are_judged_in_recorded_time_and_a_second_import_adds_nothing(installation, tmp_path):
    app = App()
    healthy = app.captures(250)
    app.hit_rate = 0
    collapsed = app.captures(60)
    files = [write_har(tmp_path / "b.har", collapsed[::-1]), write_har(tmp_path / "a.har", healthy)]

    assert counts(installation, *files) == (310, 0, 0)

    before = [installation.rows(command) for command in ("log", "incidents", "status")]
    log, [incident], _ = before
    assert incident["kind"] == "cache_collapse"
    assert incident["opened_at"] in [row["time"] for row in log[250:]]
    assert log[0]["time"].startswith("2026-09-21")
    assert counts(installation, *files) == (0, 310, 0)
    assert [installation.rows(command) for command in ("log", "incidents", "status")] == before
    assert wire.KEY.encode() not in installation.stored_bytes()


def test_twins_in_one_file_are_both_kept(installation, tmp_path):
    twins = write_har(tmp_path / "twins.har", [capture(time=START), capture(time=START)])

    assert counts(installation, twins) == (2, 0, 0)


def test_a_flow_file_and_mitmproxys_har_of_it_are_the_same_exchanges(installation, tmp_path):
    stream = capture(
        response=wire.chat_stream(), response_headers={"content-type": "text/event-stream"}
    )
    packed = gzip.compress(wire.as_bytes(chat_answer(text="你好")))
    socket = flow_of(capture(b"", b"", wire.RESPONSES_URL, method="GET"))
    socket.websocket = tflow.twebsocket()
    turn = [{"type": "response.create", "model": "gpt-4o"}, *wire.responses_events()]
    socket.websocket.messages = [
        type(socket.websocket.messages[0])(
            1, not index, wire.as_bytes(message), START + 10**6 + index
        )
        for index, message in enumerate(turn)
    ]
    flows = [
        flow_of(stream),
        flow_of(capture(response=packed, response_headers={"content-encoding": "gzip"})),
        tflow.ttcpflow(),
        socket,
    ]
    flow_file, har = write_flows(tmp_path / "dump", flows), tmp_path / "dump.har"
    convert = [BIN / "mitmdump", "-q", "-n", "-r", flow_file, "--set", f"hardump={har}"]
    subprocess.run(convert, env=installation.env, check=True)

    assert counts(installation, har) == (3, 0, 0)
    assert counts(installation, flow_file) == (0, 3, 0)

    rows = installation.rows("log")
    assert [(row["text_chars"], row["first_token_s"]) for row in rows] == [
        (8, None),
        (2, None),
        (8, 2),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.pop("response"),
        lambda entry: entry.update(startedDateTime="noon"),
        lambda entry: entry["request"].update(url="https://[oops/?key=SECRET"),
        lambda entry: entry["response"]["content"].update(text="SECRET!", encoding="base64"),
        lambda entry: entry.clear(),
    ],
)
def test_a_damaged_entry_is_reported_and_skipped(installation, har, damage):
    document = json.loads(har.read_text())
    damage(document["log"]["entries"][1])
    har.write_text(json.dumps(document))

    result = installation.invoke("import", har)

    assert (result.exit_code, len(installation.rows("log"))) == (0, 2)
    assert "three.har: skipped entry 2: " in result.stderr
    assert "SECRET" not in result.output


def test_broken_syntax_costs_only_the_entry_that_it_is_in(installation, har):
    har.write_text(har.read_text().replace('"method":', '"method"', 1)[:-200])

    assert counts(installation, har) == (1, 0, 2)


def test_a_damaged_flow_costs_only_itself(installation, tmp_path):
    path = write_flows(tmp_path / "dump", [flow_of(capture()) for _ in range(3)])
    path.write_bytes(path.read_bytes().replace(b"7:version", b"7:versiox", 1)[:-50])

    assert counts(installation, path) == (1, 0, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_har_files_are_read_as_windows_saves_them(installation, har, encoding):
    har.write_text(har.read_text(), encoding=encoding, newline="\r\n")

    assert counts(installation, har) == (3, 0, 0)


def test_gzipped_files_are_the_same_exchanges(installation, har, tmp_path):
    flows = write_flows(tmp_path / "dump", [flow_of(capture()) for _ in range(2)])
    packed = [path.with_suffix(".gz") for path in (har, flows)]
    for plain, path in zip((har, flows), packed, strict=True):
        path.write_bytes(gzip.compress(plain.read_bytes()))

    assert counts(installation, *packed) == (5, 0, 0)
    assert counts(installation, har, flows) == (0, 5, 0)


def test_a_download_that_broke_off_is_imported_whole_the_next_time(installation, har):
    whole = gzip.compress(har.read_bytes())
    har.write_bytes(whole[:-20])

    result = installation.invoke("import", har)

    assert (result.exit_code, installation.rows("log")) == (2, [])
    assert "cut off or damaged" in result.stderr
    har.write_bytes(whole)
    assert counts(installation, har) == (3, 0, 0)


def test_a_flow_whose_length_is_absurd_is_not_read_into_memory(installation, tmp_path):
    path = write_flows(tmp_path / "dump", [flow_of(capture())])
    path.write_bytes(path.read_bytes() + b"9999999999:oops")

    assert counts(installation, path) == (1, 0, 1)


@pytest.mark.parametrize(
    "content", [b"", b"hello", b'{"log": {}}', gzip.compress(b"{}", mtime=0), None]
)
def test_another_kind_of_file_stops_the_import_before_it_starts(installation, har, content):
    other = har.with_name("other.har")
    if content is not None:
        other.write_bytes(content)

    result = installation.invoke("import", har, other)

    assert (result.exit_code, installation.rows("log")) == (2, [])
    assert "other.har" in result.stderr
