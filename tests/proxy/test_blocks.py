"""Long requests share the blocks that they repeat, and each stays exactly what was sent."""

import random
from itertools import pairwise

import pytest

from servedby.core.blocks import BLOCK_BYTES, Blocks
from tests.support import wire
from tests.support.long_sessions import URLS, Session, tool

MB = 2**20


def arrived(blocks, content, seed=0):
    cuts, body = sorted(random.Random(seed).sample(range(1, len(content)), 9)), []
    for start, end in pairwise([0, *cuts, len(content)]):
        blocks.extend(body, content[start:end])
    blocks.keep(body)
    assert b"".join(body) == content
    return body


def new_bytes(body, earlier):
    return sum(len(block) for block in body if not any(block is each for each in earlier))


def kept_bytes(blocks):
    return sum(map(len, blocks.kept()))


@pytest.mark.parametrize("dialect", URLS)
def test_conversations_that_take_turns_each_add_only_their_end(dialect):
    blocks, latest = Blocks(), {}
    steps = [(f"Step {n}.", f"{n}.py", f"line {n} " * 500) for n in range(120)]
    for turn in range(100, 120):
        for task in ("Fix it.", "Review it."):
            session = Session(dialect, "Be careful. " * 4000, [tool("t", "")], task, steps[:turn])
            body = arrived(blocks, wire.as_bytes(session.body()), seed=turn)
            if task in latest:
                assert new_bytes(body, latest[task]) < 4 * BLOCK_BYTES < sum(map(len, body)) / 3
            latest[task] = body

    assert kept_bytes(blocks) <= sum(len(block) for body in latest.values() for block in body)


@pytest.mark.parametrize("at", [0, BLOCK_BYTES - 1, BLOCK_BYTES, 3 * BLOCK_BYTES - 1])
def test_a_block_that_differs_in_one_byte_is_not_shared(at):
    blocks, content = Blocks(), b"a" * 3 * BLOCK_BYTES
    first = arrived(blocks, content)

    second = arrived(blocks, content[:at] + b"b" + content[at + 1 :])

    assert new_bytes(second, first) == BLOCK_BYTES


def test_what_is_kept_is_bounded_and_goes_after_a_minute():
    now, rng = 0.0, random.Random(1)
    blocks = Blocks(lambda: now)
    for _ in range(20):
        conversation = arrived(blocks, rng.randbytes(MB))
    assert kept_bytes(blocks) == 16 * MB

    arrived(blocks, rng.randbytes(20 * MB))
    assert kept_bytes(blocks) == 16 * MB
    assert new_bytes(conversation, blocks.kept()) == 0

    now = 61.0
    assert blocks.kept() == []
