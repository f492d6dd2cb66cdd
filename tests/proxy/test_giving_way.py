import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not Path("/proc/self/sched").exists(), reason="It asks Linux's scheduler."
)

SCRIPT = """
import os, threading
from servedby.processes.speed import give_way

give_way()
threading.Thread(target=lambda: print(os.nice(0), open("/proc/thread-self/sched").read())).start()
"""


def test_the_workers_threads_can_be_interrupted_by_traffic():
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)

    assert int(said.split()[0]) == min(os.nice(0) + 10, 19)
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12):
        assert re.findall(r"se\.slice +: +(\d+)", said) == ["100000000"]


def test_a_system_that_will_not_name_its_scheduler_still_gets_a_nice_worker():
    as_on_musl = """
import errno, os
def refuse(_): raise OSError(errno.ENOSYS, "Function not implemented")
os.sched_getscheduler = refuse
"""
    said = subprocess.check_output([sys.executable, "-c", as_on_musl + SCRIPT], text=True)

    assert int(said.split()[0]) == min(os.nice(0) + 10, 19)
