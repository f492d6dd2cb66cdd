"""Drift behind real agents and templated apps, through the product's own ingest."""

import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from statistics import median

from benchmarks.drift import delay
from benchmarks.passive import fresh_pipeline
from tests.support.agents import CRUDE, Agent, Habits, replayed_tasks, runs_of
from tests.support.chats import Clock, judged, judgements

TUNED_ON = [
    *("claude-3-5-sonnet-20240620", "claude-3-sonnet-20240229", "gemini-1.5-pro-001"),
    *("gemini-1.5-flash-001", "gpt-4-0125-preview", "gpt-3.5-turbo-0125"),
]
HELD_OUT = [
    *("claude-3-7-sonnet-20250219", "claude-3-opus-20240229", "command-r-plus"),
    *("gemini-1.5-pro-002", "gpt-4o-2024-05-13"),
]
SUITES = ("banking", "slack", "travel", "workspace")
BASELINE_TASKS = 60
JUDGES = ("GPT-4", "ChatGPT", "LLaMA2")
BASELINE_ANSWERS, RECURRING = 200, 40


def agent_swap(case):
    old, new, seed = case
    clock, tasks = Clock(20), random.Random(seed).sample(list(runs_of(old)), len(runs_of(old)))
    with fresh_pipeline() as pipeline:
        pipeline.feed(*replayed_tasks(clock, old, tasks[:BASELINE_TASKS]))
        return delay(pipeline, replayed_tasks(clock, new, tasks[BASELINE_TASKS:])[:60])


def is_task_blamed(case, *, is_one_tool_set):
    """With no suite, the tasks come in their published order: suite by suite, the hardest last."""
    model, suite = case
    tasks = list(runs_of(model))
    if suite:
        random.Random(suite).shuffle(tasks)
        tasks.sort(key=lambda task: task[0] == suite)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*replayed_tasks(Clock(20), model, tasks, is_one_tool_set=is_one_tool_set))
        return is_blamed(pipeline)


def is_blamed(pipeline):
    return any(kind[:2] == ("output_drift", "upstream") for kind in pipeline.kinds())


def crude_swap(seed, *, turns_before, thinking_rate):
    agent = Agent(
        random.Random(seed), habits=Habits(thinking_rate=thinking_rate), keeps_history=True
    )
    with fresh_pipeline() as pipeline:
        pipeline.feed(*agent.captures(turns_before))
        agent.habits = CRUDE
        return delay(pipeline, agent.captures(60))


def is_other_work_blamed(seed):
    agent = Agent(random.Random(seed), at_once=1 + seed % 3, keeps_history=True)
    with fresh_pipeline() as pipeline:
        for _ in range(4):
            weights = [agent.rng.lognormvariate(0, 1.5) for _ in range(4)]
            agent.habits = replace(agent.habits, tool_weights=weights)
            pipeline.feed(*agent.captures(300))
        return is_blamed(pipeline)


def judge_swap(case, *, style):
    """Also whether the baseline had formed in time."""
    old, new, seed = case
    clock, rows = Clock(), random.Random(seed).sample(judgements(style), BASELINE_ANSWERS + 100)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*judged(clock, rows[:BASELINE_ANSWERS], old))
        is_learnt = pipeline.drift().is_learnt
        return delay(pipeline, judged(clock, rows[BASELINE_ANSWERS:], new)), is_learnt


def recurring_swap(case, *, style):
    old, new, seed = case
    clock, rows = Clock(), random.Random(seed).sample(judgements(style), RECURRING)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*judged(clock, rows * 5, old))
        return delay(pipeline, judged(clock, (rows * 3)[:100], new))


def is_judge_blamed(case):
    model, order, seed = case
    rng, rows = random.Random(seed), judgements("reasoned" if seed % 2 else "label")
    rows = rng.sample(rows, len(rows))
    subsets = sorted({row["subset"] for row in rows})
    rng.shuffle(subsets)
    if order == "One kind of input after another":
        rows.sort(key=lambda row: subsets.index(row["subset"]))
    elif order == "Mixed inputs, and then one kind after another":
        rows[BASELINE_ANSWERS:] = sorted(
            rows[BASELINE_ANSWERS:], key=lambda row: subsets.index(row["subset"])
        )
    elif order == "The app changes to its other template":
        rows[300:] = rng.sample(judgements("label" if seed % 2 else "reasoned"), 300)
    elif order == "Two templates, and then only one":
        rows[:300] = rng.sample(
            rows[:150] + judgements("label" if seed % 2 else "reasoned")[::4], 300
        )
    with fresh_pipeline() as pipeline:
        pipeline.feed(*judged(Clock(), rows, model))
        return is_blamed(pipeline)


def within(delays, *limits):
    shares = (sum(0 < (each or 0) <= limit for each in delays) for limit in limits)
    typical = median(each or float("inf") for each in delays)
    return " | ".join([*(f"{count} of {len(delays)}" for count in shares), f"{typical:.0f}"])


def vendor(model):
    return model.partition("-")[0]


def agents(pool):
    print("| Swap behind an agent | Within 20 turns | Within 60 | Median |")
    others = [pair for pair in permutations(HELD_OUT, 2) if len(set(map(vendor, pair))) == 2]
    relatives = [
        pair
        for pair in permutations(HELD_OUT + TUNED_ON, 2)
        if len(set(map(vendor, pair))) == 1 and set(pair) & set(HELD_OUT)
    ]
    for title, pairs, runs in (("Another vendor", others, 4), ("The same vendor", relatives, 2)):
        cases = [(*pair, f"{pair} {seed}") for pair in pairs for seed in range(runs)]
        print(f"| {title} | {within(list(pool.map(agent_swap, cases)), 20, 60)} |", flush=True)

    print("\n| The crude swap, after | Within 10 turns | Within 60 | Median |")
    for turns, rate in ((40, 1), (200, 1), (200, 0.7)):
        run = partial(crude_swap, turns_before=turns, thinking_rate=rate)
        delays = list(pool.map(run, range(20)))
        print(f"| {turns} turns, {rate:.0%} with thinking | {within(delays, 10, 60)} |", flush=True)

    print("\n| The model stays | Blamed on the upstream |")
    cases = list(product(HELD_OUT, (*SUITES, None)))
    for title, run, own in (
        ("New tasks, with new tools", partial(is_task_blamed, is_one_tool_set=False), cases),
        (
            "New tasks, under one list of tools",
            partial(is_task_blamed, is_one_tool_set=True),
            cases,
        ),
        ("A simulated agent's mix of tools changes thrice", is_other_work_blamed, range(20)),
    ):
        print(f"| {title} | {sum(pool.map(run, own))} of {len(own)} |", flush=True)


def templated(pool):
    print("\n| Swap behind a judge | Within 20 answers | Within 100 | Median |")
    cases = [(*pair, f"{pair} {seed}") for pair in permutations(JUDGES, 2) for seed in range(5)]
    for style in ("reasoned", "label"):
        delays, learnt = zip(*pool.map(partial(judge_swap, style=style), cases), strict=True)
        print(f"| {style}, new prompts; {sum(learnt)} learnt | {within(delays, 20, 100)} |")
        delays = list(pool.map(partial(recurring_swap, style=style), cases))
        print(
            f"| {style}, {RECURRING} prompts that recur | {within(delays, 20, 100)} |", flush=True
        )

    print("\n| The judge stays | Blamed on the upstream |")
    for order in (
        "Mixed inputs",
        "One kind of input after another",
        "Mixed inputs, and then one kind after another",
        "The app changes to its other template",
        "Two templates, and then only one",
    ):
        cases = list(product(JUDGES, [order], range(20, 24)))
        print(f"| {order} | {sum(pool.map(is_judge_blamed, cases))} of {len(cases)} |", flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor() as executor:
        agents(executor)
        templated(executor)
