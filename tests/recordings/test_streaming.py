import io
import json
import tracemalloc

import pytest

from servedby.core.errors import SetupError
from servedby.recordings import json_stream
from servedby.recordings.files import read_recording
from servedby.recordings.json_stream import JsonStream, Unreadable
from servedby.recordings.spool import Spool, spool_in
from tests.support import wire

ITEMS = [{"n": n, "text": '北😀"\\' * n * 30, "more": [-1.5e-7, True, None] * n} for n in range(30)]


def items(data):
    stream = JsonStream(io.BufferedReader(io.BytesIO(data)))
    assert stream.enter_list("entries")
    return list(stream.items())


@pytest.mark.parametrize("window", [1, 7, 1500, 2**20])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("is_escaped", [True, False])
def test_where_a_read_ends_makes_no_difference(monkeypatch, window, encoding, is_escaped):
    monkeypatch.setattr(json_stream, "_READ_BYTES", window)
    text = json.dumps({"pages": "x" * 3000, "entries": ITEMS}, ensure_ascii=is_escaped)
    broken = text.replace('"n": 20,', '"n": 20')[:-50]

    assert items(text.encode(encoding)) == ITEMS
    lost = Unreadable.BROKEN
    assert items(broken.encode(encoding)) == [*ITEMS[:20], lost, *ITEMS[21:-1], lost]


def test_an_item_past_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr(json_stream, "_READ_BYTES", 100)
    monkeypatch.setattr(json_stream, "MAX_ENTRY_BYTES", 5000)
    data = json.dumps({"entries": [{"n": 1}, {"n": "x" * 9000}, {"n": 3}]}).encode()

    assert items(data) == [{"n": 1}, Unreadable.TOO_LARGE, {"n": 3}]


def test_a_recording_is_sorted_without_being_held(tmp_path):
    request = wire.chat_request(prompt="x" * 200_000)
    times = [1.79e9 + n * 77 % 300 for n in range(300)]
    path = wire.write_har(tmp_path / "a.har", [wire.capture(request, time=t) for t in times])

    tracemalloc.start()
    try:
        with spool_in(tmp_path) as spool:
            for capture in read_recording(path, wire.HASHER):
                spool.add(capture)
            in_order = [each.time for batch in spool.batches() for each in batch]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert in_order == sorted(times)
    assert peak < 0.7 * path.stat().st_size
    assert list(tmp_path.iterdir()) == [path]


def test_no_key_or_prompt_reaches_the_disk(tmp_path):
    spool = Spool(file := io.BytesIO(), tmp_path)
    spool.add(capture := wire.capture(wire.chat_request(prompt="my secret plan")))

    assert list(spool.batches()) == [[capture]]
    assert wire.KEY.encode() not in file.getvalue()
    assert b"secret plan" not in file.getvalue()


def test_a_full_disk_is_named(tmp_path):
    class Full(io.BytesIO):
        def flush(self):
            raise OSError(28, "No space left on device")

    with pytest.raises(SetupError, match="No space left"):
        Spool(Full(), tmp_path).add(wire.capture())
