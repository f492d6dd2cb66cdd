from servedby.core.capture import Gap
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


def test_only_the_capture_that_keeps_killing_workers_is_given_up():
    outbox, captures, stored = Outbox(2**30), [wire.capture() for _ in range(2000)], []
    for capture in captures:
        outbox.submit(capture)
    poison, deaths = captures.pop(300), 0

    while items := outbox.take():
        if poison in items:
            deaths += 1
            outbox.take_back()
        else:
            stored += items
            outbox.acknowledge(len(items))

    assert stored[:-1] == captures
    assert (deaths, gaps_in(stored)) == (4, [("analysis_failed", "api.openai.com", 1)])
