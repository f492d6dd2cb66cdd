"""Real providers' answers, recorded by other projects."""

import pytest

from servedby.config import Config
from servedby.worker.ingest import Ingest
from tests.support import recordings, wire

FILES = ["openai-chat", "openai-responses", "anthropic-messages"]


@pytest.mark.parametrize("chunk_size", [7, 10**9])
@pytest.mark.parametrize("name", FILES)
def test_recordings_are_logged_with_their_expected_values(installation, store, name, chunk_size):
    records = [each for each in recordings.records(name) if "Predict" not in each["request"]["url"]]

    Ingest(store, wire.HASHER, Config())([recordings.capture_of(r, chunk_size) for r in records])

    rows = installation.rows("log")
    wrong = {
        record["id"]: differences
        for record, row in zip(records, rows, strict=True)
        if (differences := recordings.differences(record, row))
    }
    assert wrong == {}
