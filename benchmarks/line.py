"""How long `status --line` takes, from starting the process to its end."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import wire

RUNS = 21


def measure(name, arguments, environment):
    def once():
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [sys.executable, *arguments]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        elapsed, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    elapsed, cpu = (
        1000 * statistics.median(x) for x in zip(*(once() for _ in range(RUNS)), strict=True)
    )
    print(f"{name:<24}{elapsed:6.0f} ms, {cpu:4.0f} ms of CPU")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, line = Path(name), ["-m", "servedby", "status", "--line"]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SERVEDBY_")}
        environment["SERVEDBY_DATA_DIR"] = name
        measure("Python alone", ["-c", "pass"], environment)
        measure("With no data", line, environment)
        wire.write_har(folder / "day.har", [wire.capture(response=wire.chat_answer("gpt-4o-mini"))])
        importing = [sys.executable, "-m", "servedby", "import", folder / "day.har"]
        subprocess.run(importing, env=environment, capture_output=True)
        measure("With an incident", line, environment)
        (folder / "config.yaml").write_text("language: zh\n")
        measure("The same in Chinese", line, environment)


if __name__ == "__main__":
    main()
