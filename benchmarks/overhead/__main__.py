"""Gives each contender short turns at each load, and prints the medians and the floors."""

import asyncio
import gc
import itertools
import sys
import tempfile
from collections import defaultdict, deque
from contextlib import ExitStack, closing
from datetime import date, timedelta
from pathlib import Path
from statistics import fmean, median, quantiles

import uvloop

from benchmarks.overhead import table
from benchmarks.overhead import workloads as loads
from benchmarks.overhead.contenders import Field
from tests.support.product import Installation

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 5
# Drift looks at this many of a target's answers a day, and they are measured apart.
DRIFT_SAMPLE = 2000
BURST = 192  # Just short of the answers that make a baseline.
new_models = (f"gpt-4o-{date(2025, 1, 1) + timedelta(days)}" for days in itertools.count())


async def cpu_ms(contender, load):
    contender.settle()
    before = contender.cpu_s()
    units = await load
    contender.settle()
    return 1000 * (contender.cpu_s() - before) / (len(units) if isinstance(units, list) else units)


async def bursts(client, count, **settings):
    """Short enough for analysis to keep up: once behind, it would skip checks and look cheaper."""
    for _ in range(count):
        await loads.short_requests(client, BURST, **settings)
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
    """Yields each figure as it is measured. Those of one title are to be averaged."""
    client = loads.Client(contender)
    # It gets less of each load, and not 5,000 chunks a second.
    is_slow = contender.name == "LiteLLM"
    async with client.session:
        await loads.open_connections(client, 40)
        for _ in range(1 if is_slow else 8):
            yield table.REQUEST, await cpu_ms(contender, bursts(client, 1))
        yield table.CHUNK, 1000 * await cpu_ms(contender, loads.token_delays(client, 40, 3))
        yield table.LATENCY, 1000 * median(await loads.latencies(client, 40 if is_slow else 300))
        yield table.FIRST, 1000 * median(await loads.first_tokens(client, 30 if is_slow else 100))
        session = loads.agent_session(6 if is_slow else 41)
        for title, load, what in [
            ("CPU per 1 MB request that is all new, ms", loads.in_turn, session[:1]),
            (table.AGENT, loads.in_turn, session[1:]),
            ("CPU per new connection, ms", loads.new_connections, 20 if is_slow else 60),
            *[("CPU per WebSocket turn, ms", loads.socket_turns, 100)] * (not is_slow),
            *[("CPU per tunnelled MB, ms", loads.download, field.unwatched_url)]
            * bool(contender.proxy),
        ]:
            yield title, await cpu_ms(contender, load(client, what))
        yield table.MEMORY, contender.memory_mb()
        if contender.proxy:  # 250 streams can saturate a small machine, which hides a disturbance.
            await loads.open_connections(client, 81)
            yield table.P99_AT_80, await p99_ms(client, 80)
            yield table.DISTURBED_AT_80, await disturbed_p99_ms(client, 80)
            contender.settle()
        if not is_slow:
            await loads.open_connections(client, 251)
            yield table.P99, await p99_ms(client, 250)
            yield "Memory at 250 streams, MB", contender.memory_mb()
            yield table.DISTURBED, await disturbed_p99_ms(client, 250)
    contender.settle()


async def drift_turn(learner):
    """On a proxy of its own: each turn adds four baselines, which would pass for growing memory."""
    client = loads.Client(learner)
    async with client.session:
        await loads.open_connections(client, 40)
        for model in itertools.islice(new_models, 4):
            for title in (table.LEARNING, table.SAMPLED):
                yield title, await cpu_ms(learner, bursts(client, 1, model=model))


async def in_step(*named_turns):
    """A step of each in turn, since a shared machine's speed changes from second to second."""
    figures, waiting = defaultdict(list), deque(named_turns)
    while waiting:
        name, steps = waiting.popleft()
        if step := await anext(steps, None):
            figures[step[0], name].append(step[1])
            waiting.append((name, steps))
    return {key: fmean(values) for key, values in figures.items()}


async def measure(field, second_installation):
    ours, learner = field.servedby(field.installation), field.servedby(second_installation)
    *others, mitmdump = field.direct(), field.nginx(), field.litellm(), field.mitmdump()
    samples = defaultdict(lambda: defaultdict(list))
    for each in (ours, learner):
        client = loads.Client(each)
        async with client.session:
            await loads.latencies(client, 1)
            # With some to spare: a prompt that is like a recent one is not sampled.
            await bursts(client, 3 * DRIFT_SAMPLE // 2 // BURST)
    for _ in range(ROUNDS):
        figures = {}
        for each in others:
            figures |= await in_step((each.name, turn(each, field)))
        pair = [(each.name, turn(each, field)) for each in (mitmdump, ours)]
        figures |= await in_step(*pair, (learner.name, drift_turn(learner)))
        for (title, name), value in figures.items():
            samples[title][name].append(value)
    mitmdump.process.kill()  # Asked to stop, it sometimes hangs.
    for title in (table.LATENCY, table.FIRST):
        direct = median(samples[title]["direct"])
        samples[title] = {name: [v - direct for v in own] for name, own in samples[title].items()}
    table.show(samples, [each.name for each in (*others, mitmdump, ours)])
    for each in (ours, learner):
        print(f"Logged {each.logged():,} of {each.sent:,}; {each.skimmed()} skipped checks.")
    print(f"With {4 * ROUNDS} more baselines, memory is {learner.memory_mb():.0f} MB.")
    return table.holds_its_floors(samples)


if __name__ == "__main__":
    with ExitStack() as cleanup:
        folders = [Path(cleanup.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        first, second = (cleanup.enter_context(closing(Installation(each))) for each in folders)
        sys.exit(0 if uvloop.run(measure(Field(first), second)) else 1)
