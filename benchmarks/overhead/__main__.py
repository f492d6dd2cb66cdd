"""Gives each contender short turns at each load, and prints the medians and the floors."""

import asyncio
import gc
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

import uvloop

from benchmarks.overhead import workloads as loads
from benchmarks.overhead.contenders import Field
from tests.support.product import Installation

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 5
# Drift looks at this many of a target's answers a day, and they are measured apart.
DRIFT_SAMPLE = 2000
BURST = 192
REQUEST, CHUNK = "CPU per request, ms", "CPU per streamed chunk, µs"
LATENCY, FIRST = "Added median latency, ms", "Added time to first token, ms"
P99, P99_DISTURBED = "p99 token delay at 250 streams, ms", "The same while disturbed, ms"
MEMORY = "Memory, MB"
FLOORS = {
    REQUEST: {"mitmdump": 1.5, "LiteLLM": 1 / 5},
    CHUNK: {"mitmdump": 1.15, "LiteLLM": 1 / 2},
    LATENCY: {"mitmdump": 1.1, "LiteLLM": 1 / 8},
    FIRST: {"mitmdump": 1.1, "LiteLLM": 1 / 8},
    P99: {"mitmdump": 1.25},
    MEMORY: {"LiteLLM": 0.6},
}


async def cpu_ms(contender, load):
    contender.settle()
    before = contender.cpu_s()
    units = await load
    contender.settle()
    return 1000 * (contender.cpu_s() - before) / (len(units) if isinstance(units, list) else units)


async def bursts(client, count):
    """Short enough for analysis to keep up: once behind, it would skip checks and look cheaper."""
    for _ in range(count):
        await loads.short_requests(client, BURST)
        client.contender.settle()
    return count * BURST


async def p99_ms(client, streams):
    gc.disable()  # A pause of our own would pass for the proxy's.
    delays = await loads.token_delays(client, streams, 4)
    gc.enable()
    return 1000 * quantiles(delays, n=100)[-1]


async def disturbed_p99_ms(client, streams):
    disturbance = asyncio.create_task(loads.disturb(client))
    p99 = await p99_ms(client, streams)
    assert disturbance.cancel(), disturbance.exception()
    await asyncio.sleep(1)
    return p99


async def turn(contender, field):
    client, figures = loads.Client(contender), {}
    # It gets less of each load, and not 5,000 chunks a second.
    is_slow = contender.name == "LiteLLM"
    async with client.session:
        await loads.open_connections(client, 40)
        skimmed = contender.skimmed()
        figures[REQUEST] = await cpu_ms(contender, bursts(client, 1 if is_slow else 8))
        figures["Of those requests, % that skipped checks"] = (
            100 * (contender.skimmed() - skimmed) / (8 * BURST)
        )
        figures[CHUNK] = 1000 * await cpu_ms(contender, loads.token_delays(client, 40, 3))
        figures[LATENCY] = 1000 * median(await loads.latencies(client, 40 if is_slow else 300))
        figures[FIRST] = 1000 * median(await loads.first_tokens(client, 30 if is_slow else 100))
        for title, load, count in [
            ("CPU per 1 MB request, ms", loads.agent_requests, 5 if is_slow else 30),
            ("CPU per new connection, ms", loads.new_connections, 20 if is_slow else 60),
            *[("CPU per WebSocket turn, ms", loads.socket_turns, 100)] * (not is_slow),
            *[("CPU per tunnelled MB, ms", loads.download, field.unwatched_url)]
            * bool(contender.proxy),
        ]:
            figures[title] = await cpu_ms(contender, load(client, count))
        figures[MEMORY] = contender.memory_mb()
        if contender.proxy:  # 250 streams can saturate a small machine, which hides a disturbance.
            await loads.open_connections(client, 81)
            figures["p99 token delay at 80 streams, ms"] = await p99_ms(client, 80)
            figures["At 80 while disturbed, ms"] = await disturbed_p99_ms(client, 80)
            contender.settle()
        if not is_slow:
            await loads.open_connections(client, 251)
            figures[P99] = await p99_ms(client, 250)
            figures["Memory at 250 streams, MB"] = contender.memory_mb()
            figures[P99_DISTURBED] = await disturbed_p99_ms(client, 250)
    contender.settle()
    return figures


async def measure(field):
    ours = field.servedby()
    contenders = [field.direct(), field.nginx(), field.mitmdump(), field.litellm(), ours]
    samples = defaultdict(lambda: defaultdict(list))
    client = loads.Client(ours)
    async with client.session:
        await loads.latencies(client, 1)
        with_drift = []
        for _ in range(DRIFT_SAMPLE // 50):
            with_drift.append(await cpu_ms(ours, loads.latencies(client, 50)))
    for _ in range(ROUNDS):
        for contender in contenders:
            for title, value in (await turn(contender, field)).items():
                samples[title][contender.name].append(value)
    samples["CPU per request that drift samples, ms"]["servedby"] = with_drift
    for title in (LATENCY, FIRST):
        direct = median(samples[title]["direct"])
        samples[title] = {name: [v - direct for v in own] for name, own in samples[title].items()}
    show(samples, [each.name for each in contenders])
    print(f"Logged {ours.logged():,} of {ours.sent:,} exchanges; {ours.skimmed()} skipped checks.")
    return check_floors(samples)


def show(samples, names):
    print(f"| Median of {ROUNDS} | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    for title, by_name in samples.items():
        values = (median(by_name.get(name) or [0]) for name in names)
        print(f"| {title} | {' | '.join(f'{float(f"{v:.3g}"):g}' if v else '' for v in values)} |")


def check_floors(samples):
    def ratio(title, other_title, other):
        return median(samples[title]["servedby"]) / median(samples[other_title][other])

    rows = [
        (f"{title}, over {other}'s", ratio(title, title, other), floor)
        for title, floors in FLOORS.items()
        for other, floor in floors.items()
    ]
    rows.append(("p99 while disturbed, over undisturbed", ratio(P99_DISTURBED, P99, "servedby"), 2))
    for title, value, floor in rows:
        print(f"{title}: {value:.2f}, at most {floor:.3g}{' MISSED' * (value > floor)}")
    return all(value <= floor for _, value, floor in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Installation(Path(folder))) as installed:
        sys.exit(0 if uvloop.run(measure(Field(installed))) else 1)
