"""Reasoning in long conversations, at the level of the statistic, so that years take seconds."""

import math
import random
import sys
from dataclasses import dataclass
from itertools import count, islice
from statistics import median

from servedby.checks.reasoning_turns import Turn, Turns
from servedby.core.times import DAY_S
from servedby.stats.alarms import Pace

RUNS, BEFORE, AFTER = 40, 60, 30
CONVERSATIONS_A_DAY = 12


@dataclass(frozen=True)
class Work:
    """Spreads are standard deviations of the logarithm of the tokens."""

    between: float = 0.6
    noise: float = 0.5
    wander: float = 0.0
    likeness: float = 0.0
    """Of one task to the next."""
    trivial_runs: float = 0.0
    """The chance that one to three tasks in a row need a tenth of the reasoning."""
    zeros: float = 0.0
    """Of the turns after a tool's result. It differs between tasks, and easy ones have more."""
    user_rate: float = 1.0
    new_task_rate: float = 0.0
    """Of the user's messages."""
    decline: float = 0.0
    length_spread: float = 0.0
    at_once: int = 1
    subagents: int = 0
    """Up to so many further conversations share a task's difficulty."""


_AGENT = {"noise": 1.0, "wander": 0.3, "zeros": 0.5, "user_rate": 0.1, "length_spread": 0.7}
WORK = {
    "Independent tasks": Work(),
    "The same, four at once": Work(at_once=4),
    "Like tasks, noisy turns": Work(between=0.25, noise=1.1, wander=0.3, user_rate=0.05),
    "Agent: half its turns without reasoning, less with depth": Work(decline=0.3, **_AGENT),
    "Agent: very unlike tasks, new ones midway": Work(between=1.0, new_task_rate=0.5, **_AGENT),
    "Agent: each task like the last": Work(likeness=0.6, **_AGENT),
    "Agent: runs of trivial tasks": Work(between=0.4, trivial_runs=0.05, **_AGENT),
    "Agent: subagents, four at once": Work(at_once=4, subagents=4, decline=0.2, **_AGENT),
}


def difficulties(work, rng):
    level = rng.gauss(0, work.between)
    while True:
        level = work.likeness * level + rng.gauss(0, work.between * math.sqrt(1 - work.likeness**2))
        if rng.random() < work.trivial_runs:
            yield from [level - math.log(10)] * rng.randint(1, 3)
        yield level
        yield from (level + rng.gauss(0, 0.3) for _ in range(rng.randint(0, work.subagents)))


def conversation(work, rng, level):
    """Each turn's tokens, and whether it calls a tool."""
    phase, follows_tool = rng.gauss(0, work.wander), False
    zeros = work.zeros + rng.gauss(0, 0.12) - 0.1 * level if work.zeros else 0
    for depth in range(round(25 * rng.lognormvariate(0, work.length_spread))):
        if not follows_tool and rng.random() < work.new_task_rate:
            level = rng.gauss(0, work.between)
        phase = 0.9 * phase + rng.gauss(0, work.wander * 0.436)
        usual = 6.2 - follows_tool - work.decline * math.log1p(depth)
        is_zero = follows_tool and rng.random() < zeros
        follows_tool = rng.random() >= work.user_rate
        yield 0 if is_zero else math.exp(rng.gauss(usual + level + phase, work.noise)), follows_tool


def traffic(work, seed):
    """The number of conversations begun so far, and a turn."""
    rng, under_way, begun, time = random.Random(seed), [], 0, 0.0
    levels = difficulties(work, rng)
    while True:
        while len(under_way) < work.at_once:
            begun += 1
            under_way.append((str(begun), conversation(work, rng, next(levels))))
        name, steps = one = rng.choice(under_way)
        if step := next(steps, None):
            time = max(time + 1, begun * DAY_S / CONVERSATIONS_A_DAY)
            yield begun, Turn(name, time, round(step[0]), calls_tools=step[1])
        else:
            under_way.remove(one)


def alarms(turns):
    """At each alarm, the number of conversations begun."""
    watch, baselines, pace = Turns(), {}, Pace()
    for begun, turn in turns:

        def threshold(tests, time=turn.time):
            return pace.log_threshold("reasoning_length", time, tests)

        if watch.see(turn, baselines, threshold):
            yield begun


def until(last, turns):
    for begun, turn in turns:
        if begun > last:
            return
        yield begun, turn


def delay(work, seed, ratio, before=BEFORE):
    """Conversations begun between a fall and its alarm. It starts in the middle of one."""

    def lowered():
        since = count()
        for begun, turn in until(before + AFTER, traffic(work, seed)):
            if begun > before or (begun == before and next(since) >= 12):
                turn.tokens = round(turn.tokens * ratio)
            yield begun, turn

    return next((begun - before for begun in islice(alarms(lowered()), 1) if begun >= before), None)


def false_alarms(work, seed, days=365):
    return len(list(alarms(until(days * CONVERSATIONS_A_DAY, traffic(work, seed)))))


def main(years=5, first_seed=1000):
    print(f"| Work | Falls to 30% | Vanishes | False alarms in {years} years |\n|---|---|---|---|")
    for name, work in WORK.items():
        cells = []
        for ratio in (0.3, 0):
            delays = [delay(work, first_seed + seed, ratio) for seed in range(RUNS)]
            caught = [each for each in delays if each is not None]
            cells.append(f"{len(caught)} ({median(caught):.0f})" if caught else "0")
        wrong = sum(false_alarms(work, first_seed + seed) for seed in range(years))
        print(f"| {name} | {' | '.join(cells)} | {wrong} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
