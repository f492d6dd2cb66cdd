import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import os, threading
from servedby.processes.speed import give_way

give_way()
threading.Thread(target=lambda: print(os.nice(0), open("/proc/thread-self/sched").read())).start()
"""


@pytest.mark.skipif(not Path("/proc/self/sched").exists(), reason="It asks Linux's scheduler.")
def test_the_workers_threads_can_be_interrupted_by_traffic():
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)

    assert int(said.split()[0]) == min(os.nice(0) + 10, 19)
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12):
        assert re.findall(r"se\.slice +: +(\d+)", said) == ["100000000"]
