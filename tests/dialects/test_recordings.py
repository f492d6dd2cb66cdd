"""Real providers' answers, recorded by other projects."""

import pytest

from servedby.dialects.captures import read_capture
from servedby.upstream.faults import faults_of
from tests.support import recordings, wire
from tests.support.traffic import Pipeline


def assert_logged_as_expected(installation, records):
    inference = [record for record in records if record["expect"]["inference"]]
    wrong = {
        record["id"]: differences
        for record, row in zip(inference, installation.rows("log"), strict=True)
        if (differences := recordings.differences(record, row))
    }
    assert wrong == {}
    assert len(records) == 450


@pytest.mark.parametrize("chunk_size", [1, 7, 4096, 10**9])
def test_recordings_are_read_right_however_they_are_split(installation, store, chunk_size):
    records, pipeline = recordings.all_records(), Pipeline(store)

    for record in records:
        pipeline.feed(recordings.capture_of(record, chunk_size))

    assert_logged_as_expected(installation, records)


def test_recordings_are_read_right_from_a_har_file(installation):
    records = recordings.all_records()
    captures = [recordings.capture_of(record, 10**9) for record in records]

    installation.invoke("import", wire.write_har(installation.folder / "all.har", captures))

    assert_logged_as_expected(installation, records)


def test_errors_are_errors_and_only_the_broken_recordings_show_a_fault():
    faults = []
    for record in recordings.all_records():
        if reading := read_capture(recordings.capture_of(record, 4096), wire.HASHER):
            is_error = (
                record["id"].startswith("err") or record["expect"]["finish_reason"] == "ERROR"
            )
            assert reading.exchange.outcome == ("error" if is_error else "ok"), record["id"]
            faults += [(record["id"], fault) for fault, seen in faults_of(reading).items() if seen]

    assert faults == [
        ("bed-013", "empty_answer"),  # It reasons, and then ends its turn without a word.
        # Gemini itself says that these call a function that was not declared.
        *((f"gem-00{number}", "tool_rules_ignored") for number in (3, 4, 5)),
        # Its model's own markup leaks into the middle of a JSON string, which is never closed.
        ("compat-041", "invalid_tool_arguments"),
        ("compat-073", "leaked_markup"),  # A base model behind a chat template writes <|im_end|>.
    ]
