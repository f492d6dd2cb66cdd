"""How a long-running proxy sets up its interpreter and its processes."""

import asyncio
import ctypes
import gc
import os
import struct
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache
from typing import Any

# Small young generations make short pauses. A full collection comes after 500,000 more objects.
_THRESHOLDS_FOR_SHORT_PAUSES = (2000, 2, 60)
# Most of a batch is freed before the collector has looked at it.
_THRESHOLDS_FOR_LITTLE_CPU = (20_000, 10, 10)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_REUSED_BYTES = 16 * 2**20
_NICENESS = 10
_LONGEST_SLICE_NS = 100_000_000
# Python has no function for it, and nor have most C libraries.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SCHED_ATTR = struct.Struct("IIQiIQQQ")


def quick_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    class Loop(uvloop.Loop):
        def set_task_factory(self, factory: Any) -> None:
            chosen: Any = _eagerly if factory is asyncio.eager_task_factory else factory
            super().set_task_factory(chosen)

    return Loop()


def _eagerly(loop: Any, coroutine: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
    """On early releases of Python 3.13, uvloop passes an option that asyncio's factory lacks."""
    options["eager_start"] = True
    return asyncio.Task(coroutine, loop=loop, **options)


def calm_the_collector(*, serves_streams: bool = False) -> None:
    """A full collection walks every module that is loaded, and stalls all streams meanwhile."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(
        *(_THRESHOLDS_FOR_SHORT_PAUSES if serves_streams else _THRESHOLDS_FOR_LITTLE_CPU)
    )


def give_way() -> None:
    """When cores are scarce, traffic comes first. It holds for threads that start afterwards."""
    if sys.platform == "win32":
        return
    niceness = os.nice(_NICENESS)
    # From Linux 6.12 on, a task that wakes interrupts one whose slice is longer than its own.
    if sys.platform == "linux" and sys.maxsize > 2**32:
        with suppress(OSError):  # musl will not name the policy.
            policy, number = os.sched_getscheduler(0), _SCHED_SETATTR.get(os.uname().machine)
            if number and policy == os.SCHED_OTHER:
                wish = (_SCHED_ATTR.size, policy, 0, niceness, 0, _LONGEST_SLICE_NS, 0, 0)
                ctypes.CDLL(None).syscall(number, 0, _SCHED_ATTR.pack(*wish), 0)


def reuse_memory() -> None:
    """glibc would return each large request's buffers to the system, and fault them in anew."""
    if set_option := _of_glibc("mallopt"):
        set_option(_M_MMAP_THRESHOLD, _REUSED_BYTES // 4)
        set_option(_M_TRIM_THRESHOLD, _REUSED_BYTES)


def release_memory() -> None:
    """glibc keeps what a burst of large requests has left free, unless it is asked."""
    if trim := _of_glibc("malloc_trim"):
        trim(0)


@cache
def _of_glibc(name: str) -> Callable[..., int] | None:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None
