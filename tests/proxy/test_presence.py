import time

import pytest

from servedby.config import Config
from servedby.proxy import presence
from servedby.proxy.presence import Presence


@pytest.mark.parametrize("queued_bytes", [[0, 0], [0, 4096, 0, 0]])
def test_an_empty_queue_in_a_slow_answer_is_believed_only_when_said_again(
    monkeypatch, queued_bytes
):
    answers = [b"servedby_queue_bytes %d" % each for each in queued_bytes]
    monkeypatch.setattr(presence, "_POLL_S", 0.01)
    monkeypatch.setattr(Presence, "metrics", lambda *_: time.sleep(0.02) or answers.pop(0))

    assert Presence.of("", "", Config()).catches_up(Config())
    assert answers == []
