import io
from dataclasses import replace

import pytest

from servedby.core.capture import Gap
from servedby.core.words import GapReason
from servedby.processes.pipe import Done, receive, send
from tests.support import wire

WHOLE = wire.capture()
GAP = Gap(GapReason.NO_ROOM, "api.openai.com", 1, 0.0)


def in_pieces(*pieces):
    return replace(WHOLE, request_body=b"", request_pieces=list(pieces))


def sent(*messages):
    send(pipe := io.BytesIO(), *messages)
    return pipe.getvalue()


def test_bodies_in_pieces_arrive_whole_and_can_be_sent_again_to_the_next_worker():
    batch = [in_pieces(b"ab", b"c"), GAP, WHOLE, in_pieces(b"de")]
    first, last = (replace(WHOLE, request_body=body) for body in (b"abc", b"de"))

    received = list(receive(io.BytesIO(sent(batch, Done(1), batch))))

    assert received == [[first, GAP, WHOLE, last], Done(1), [first, GAP, WHOLE, last]]


@pytest.mark.parametrize("missing_bytes", [1, 3, 20])
def test_a_batch_that_breaks_off_is_not_received(missing_bytes):
    data = sent(Done(1), [in_pieces(b"ab", b"c")])

    assert list(receive(io.BytesIO(data[:-missing_bytes]))) == [Done(1)]
