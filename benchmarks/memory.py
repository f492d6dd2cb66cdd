"""Whether the memory of all our processes stays flat over 200,000 requests and many connections."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import uvloop

from benchmarks.overhead import workloads
from benchmarks.overhead.contenders import Field
from tests.support.product import Installation

STEP, STEPS = 40_000, 5
# By the first step, every cache is full.
MAX_GROWTH = 1.05


async def measure(ours):
    client, sizes = workloads.Client(ours), []
    async with client.session:
        for _ in range(STEPS):
            await workloads.short_requests(client, STEP)
            passer_by = workloads.Client(ours)
            async with passer_by.session:
                await workloads.open_connections(passer_by, 250)
            ours.settle()
            time.sleep(3)
            sizes.append(ours.memory_mb())
            print(f"{ours.logged():,} requests logged: {sizes[-1]:.0f} MB", flush=True)
    print(f"{ours.skimmed():,} skipped costly checks.")
    return max(sizes) <= MAX_GROWTH * sizes[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Installation(Path(folder))) as installed:
        sys.exit(0 if uvloop.run(measure(Field(installed).servedby(installed))) else "MISSED")
