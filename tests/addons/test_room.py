import errno
import os

from servedby.addons.room import Claim, Room, Turns
from servedby.core.shortages import Shortage, shortage_in

MB = 2**20


def test_large_copies_leave_room_for_small_ones():
    room = Room(100 * MB)
    large = [Claim(room) for _ in range(3)]

    assert [each.grow(30 * MB) for each in large] == [True, True, False]
    assert [Claim(room).grow(MB) for _ in range(41)] == [True] * 40 + [False]


def test_held_requests_go_in_order_and_small_ones_do_not_wait_for_large():
    turns = Turns(Room(100 * MB))
    sizes = {"first": 30 * MB, "unknown": None, "later": 3 * MB, "small": MB}
    asked = {name: turns.ask(name, size) for name, size in sizes.items()}

    def going():
        return [name for name, granted in asked.items() if granted.is_set()]

    assert going() == ["first", "small"]
    turns.release("first")
    assert going() == ["first", "unknown", "small"]
    turns.release("unknown")
    assert going() == list(sizes)


def test_a_failed_connection_is_ours_only_if_no_address_was_reached():
    def failure(*numbers):
        return ", ".join(str(OSError(each, os.strerror(each))) for each in numbers)

    assert shortage_in(failure(errno.EADDRNOTAVAIL)) is Shortage.PORTS
    assert shortage_in(failure(errno.ENOBUFS)) is Shortage.MEMORY
    assert shortage_in(failure(errno.EADDRNOTAVAIL, errno.ECONNREFUSED)) is None
    assert shortage_in("[Errno -2] Name or service not known") is None
