from dataclasses import replace

import pytest

from servedby.core.capture import Gap
from servedby.processes.pipe import Packed, unpacked
from servedby.proxy.outbox import Outbox
from tests.support import wire


def gaps_in(items):
    return [(item.reason, item.host, item.count) for item in items if isinstance(item, Gap)]


def test_what_does_not_fit_is_dropped_and_counted():
    outbox = Outbox(max_bytes=10_000)
    for _ in range(5):
        outbox.submit(wire.capture())

    taken = outbox.take()

    assert gaps_in(taken) == [("queue_full", "api.openai.com", 3)]
    outbox.acknowledge(len(taken))
    outbox.submit(later := wire.capture())
    assert outbox.take() == [later]


def test_a_dead_workers_items_are_delivered_again_in_order():
    outbox, captures = Outbox(2**30), [wire.capture() for _ in range(3)]
    outbox.submit(captures[0])
    outbox.submit(captures[1])
    outbox.take()
    outbox.submit(captures[2])

    outbox.take_back()

    assert outbox.take() == captures


def test_a_backlog_is_packed_except_for_what_is_long_or_shared():
    outbox, short = Outbox(2**30), [wire.capture() for _ in range(600)]
    long, shared = (
        replace(short[0], request_body=bytes(2**17)),
        replace(short[0], request_blocks=[b"a"]),
    )
    for capture in (*short, long, shared):
        outbox.submit(capture)

    taken = outbox.take()

    assert [isinstance(each, Packed) for each in taken] == [False] * 500 + [True] * 100 + [
        False
    ] * 2
    assert [unpacked(each) for each in taken] == [*short, long, shared]


@pytest.mark.parametrize("place", [300, 505], ids=["plain", "packed"])
def test_only_the_capture_that_keeps_killing_workers_is_given_up(place):
    outbox, captures, stored = Outbox(2**30), [wire.capture() for _ in range(2000)], []
    for capture in captures:
        outbox.submit(capture)
    poison, deaths = captures.pop(place), 0

    while items := [unpacked(each) for each in outbox.take()]:
        if poison in items:
            deaths += 1
            outbox.take_back()
        else:
            stored += items
            outbox.acknowledge(len(items))

    assert stored[:-1] == captures
    assert (deaths, gaps_in(stored)) == (4, [("analysis_failed", "api.openai.com", 1)])
