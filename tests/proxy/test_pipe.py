import io
from dataclasses import replace

import pytest

from servedby.core.capture import Arrivals, Gap
from servedby.core.words import GapReason
from servedby.processes.pipe import Batches, Done, Packed, receive, send, unpacked
from tests.support import wire

WHOLE = wire.capture()
GAP = Gap(GapReason.NO_ROOM, "api.openai.com", 1, 0.0)
START = b"the same start"


def in_blocks(*blocks):
    return replace(WHOLE, request_body=b"", request_blocks=list(blocks))


def received(pipe, missing_bytes=0):
    return list(receive(io.BytesIO(pipe.getvalue()[: -missing_bytes or None])))


def test_a_batch_arrives_whole_and_can_be_sent_again_to_the_next_worker():
    batch = [in_blocks(START, b"ab"), GAP, WHOLE, in_blocks(START, START, b"")]

    for pipe in (io.BytesIO(), io.BytesIO()):
        Batches(pipe).send(batch, kept=[START])
        assert received(pipe) == [batch]
    assert batch[0].request_blocks == [START, b"ab"]


def test_packed_chunks_count_as_much_and_are_unpacked_whole():
    plain = replace(WHOLE, chunks=[(0.5, b"ab"), (0.75, b"c")])
    packed = replace(WHOLE, chunks=[], arrivals=Arrivals())
    for chunk in plain.chunks:
        packed.arrivals.add(*chunk)

    for pipe in (io.BytesIO(), io.BytesIO()):
        Batches(pipe).send([packed, Packed.of(packed), GAP], kept=[])
        [items] = received(pipe)
        assert [unpacked(each) for each in items] == [plain, plain, GAP]
        assert wire.KEY not in repr(items)
    assert packed.size_bytes == plain.size_bytes


def test_a_block_is_sent_once_for_as_long_as_it_is_kept():
    batches = Batches(pipe := io.BytesIO())
    turns = [[in_blocks(START, b"turn %d" % n)] for n in range(4)]

    for turn in turns[:3]:
        batches.send(turn, kept=[START])
    assert pipe.getvalue().count(START) == 1
    batches.send([], kept=[])
    batches.send(turns[3], kept=[])

    assert pipe.getvalue().count(START) == 2
    assert received(pipe) == turns


def test_a_new_block_at_the_address_of_a_forgotten_one_is_not_taken_for_it():
    batches = Batches(pipe := io.BytesIO())

    for n in range(50):
        batches.send([in_blocks(b"block %02d" % n)], kept=[])

    assert received(pipe) == [[in_blocks(b"block %02d" % n)] for n in range(50)]


@pytest.mark.parametrize("missing_bytes", [1, 3, 20])
def test_a_batch_that_breaks_off_is_not_received(missing_bytes):
    send(pipe := io.BytesIO(), Done(1))
    Batches(pipe).send([in_blocks(b"ab", b"c")], kept=[])

    assert received(pipe, missing_bytes) == [Done(1)]
