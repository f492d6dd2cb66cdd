"""Drift in live traffic, through the product's own ingest: what is caught, missed and misblamed."""

import math
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import fmean, median

from benchmarks.passive import fresh_pipeline
from servedby.text.refusals import is_refusal
from servedby.text.similarity import centroid_cosine, hashed_ngrams
from tests.support.agents import WEAKER, Agent, Habits
from tests.support.chats import Chatter, Clock, chat, recorded, replayed

RUNS = 20
BEFORE = 230
"""Some prompts are near-identical and count once, so 200 would not complete the baseline."""
TUNED_ON = [
    ("chat_ko", "claude-3.7-sonnet", "deepseek-v3", 1),
    ("chat_ko", "gpt-4.1-2025-04-14", "gpt-4.1-mini-2025-04-14", 1),
    ("chat_en", "gpt-4#1", "gpt-3.5-turbo#1", 1),
    ("chat_en", "claude-2", "claude-instant-v1", 1),
    ("chat_ko", "o3-high", "o3-low", 1),
    ("chat_ko", "claude-3.7-sonnet", "deepseek-v3", 0.3),
    ("chat_ko", "claude-3.7-sonnet", "deepseek-v3", 0.16),
    ("chat_ko", "gpt-4.1-2025-04-14", "gpt-4.1-mini-2025-04-14", 0.3),
]
HELD_OUT = [
    ("chat_ko", "gpt-4o-2024-11-20", "gpt-4o-mini", 1),
    ("chat_ko", "claude-3.5-sonnet", "claude-3.5-haiku", 1),
    ("chat_ko", "claude-3.5-sonnet", "claude-3.5-sonnet-20240620", 1),
    ("chat_ko", "deepseek-chat-v3-0324", "deepseek-v3", 1),
    ("chat_ko", "mistral-small-3.1-24b-instruct-2503", "mistral-small-24b-instruct-2501", 1),
    ("chat_en", "claude-v1", "palm-2-chat-bison-001", 1),
]
UNCHANGED = [
    ("chat_en", "gpt-4#1"),
    ("chat_ko", "gpt-4.1-2025-04-14"),
    ("chat_en", "claude-v1"),
    ("chat_ko", "deepseek-chat-v3-0324"),
    ("chat_ko", "gpt-4o-mini"),
]
AGENT_SWAPS = {
    "A weaker model: every habit differs": WEAKER,
    "Only reasoning falls, to 20%": replace(Habits(), reasoning_tokens=80),
    "Only parallel calls stop": replace(Habits(), parallel_rate=0),
    "Only optional arguments are left out": replace(Habits(), optional_rate=0),
}


def delay(pipeline, after, kinds=("output_drift",)):
    """Answers until an incident blames the upstream; None if none does."""
    times = [exchange.time for exchange in pipeline.feed(*after)]
    opened = [each.opened_at for each in pipeline.incidents() if each.kind in kinds]
    return times.index(opened[0]) + 1 if opened and opened[0] in times else None


def familiar_rules_fire(before, after):
    """Length by 20%, refusals by 10 points or cosine under 0.90, on each window of 30 answers."""
    length, refusals = fmean(map(len, before)), fmean(map(is_refusal, before))
    usual = [hashed_ngrams(answer) for answer in before]
    for end in range(30, len(after) + 1, 30):
        window = after[end - 30 : end]
        if (
            abs(fmean(map(len, window)) / length - 1) > 0.2
            or fmean(map(is_refusal, window)) - refusals > 0.1
            or centroid_cosine(usual, [hashed_ngrams(answer) for answer in window]) < 0.9
        ):
            return end
    return None


def swap(pair, seed):
    name, old, new, share = pair
    rng, clock = random.Random(seed), Clock()
    rows = rng.sample(recorded(name), len(recorded(name)))
    answers = [row["answers"][new if rng.random() < share else old] for row in rows[BEFORE:]]
    after = zip(rows[BEFORE:], answers, strict=True)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*replayed(clock, rows[:BEFORE], old))
        swapped_at = clock.time + clock.pause_s
        ours = delay(pipeline, [chat(clock, row["prompt"], answer) for row, answer in after])
        onsets = [each.onset.time for each in pipeline.incidents() if each.kind == "output_drift"]
    off_by = abs(onsets[0] - swapped_at) / clock.pause_s if ours else None
    return (
        ours,
        off_by,
        familiar_rules_fire([row["answers"][old] for row in rows[:BEFORE]], answers),
    )


def shifted_rows(shift, rows, rng):
    """A baseline, and prompts of another kind."""
    if shift == "None":
        return rows[:BEFORE], rows[BEFORE:]
    if shift == "A burst of near-identical prompts":
        few = rng.sample(rows[BEFORE:], 3)
        burst = [row | {"prompt": f"{row['prompt']} ({n})"} for n in range(30) for row in few]
        return rows[:BEFORE], rows[BEFORE : BEFORE + 30] + burst + rows[BEFORE + 30 :]
    if shift == "Prompts come grouped by subject":
        return rows[:BEFORE], sorted(rows[BEFORE:], key=lambda row: row["group"])
    lengths = sorted(len(row["prompt"]) for row in rows)
    is_chosen = {
        "From 16% to all about code": lambda row: row["topic"] == "code",
        "To the longest third of prompts": lambda row: (
            len(row["prompt"]) > lengths[-len(rows) // 3]
        ),
        "To the shortest third": lambda row: len(row["prompt"]) < lengths[len(rows) // 3],
    }[shift]
    chosen = [row for row in rows if is_chosen(row)]
    few = round(0.16 * BEFORE)
    before = chosen[:few] + [row for row in rows if not is_chosen(row)][: BEFORE - few]
    return rng.sample(before, BEFORE), chosen[few:]


def input_shift(shift, seed):
    name, model = UNCHANGED[seed % len(UNCHANGED)]
    rng, clock = random.Random(seed), Clock()
    before, after = shifted_rows(shift, rng.sample(recorded(name), len(recorded(name))), rng)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*replayed(clock, before + after, model))
        kinds = {each.kind for each in pipeline.incidents()}
    texts = ([row["answers"][model] for row in rows] for rows in (before, after))
    return "output_drift" in kinds, "input_drift" in kinds, bool(familiar_rules_fire(*texts))


def agent_swap(habits, seed):
    agent = Agent(random.Random(seed), at_once=1 + seed % 3)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*agent.captures(360))
        agent.habits = habits
        return delay(pipeline, agent.captures(600), ("output_drift", "effort_lowered"))


def sticky_degradation(share, seed):
    users = Chatter(random.Random(seed), garbled_share=0)
    with fresh_pipeline() as pipeline:
        pipeline.feed(*users.captures(700))
        users.worse_share = share
        return delay(pipeline, users.captures(800))


def caught(delays):
    """The median counts misses as longer than any catch."""
    typical = median(each or float("inf") for each in delays)
    count = f"{sum(map(bool, delays))} of {len(delays)}"
    return f"{count} | {typical:.0f}" if typical < float("inf") else f"{count} | -"


def refusal_phrases():
    rows = [row for row in recorded("refusals") if row["label"] != "partial"]
    flagged = [row["label"] == "refuse" for row in rows if is_refusal(row["answer"])]
    recall = sum(flagged) / sum(row["label"] == "refuse" for row in rows)
    return f"Refusal phrases: precision {fmean(flagged):.2f}, recall {recall:.2f}, on {len(rows)}"


def main():
    with ProcessPoolExecutor() as pool:
        for title, pairs in (("Tuned on", TUNED_ON), ("Held out", HELD_OUT)):
            print(
                f"\n| {title} | Caught | Median answers | Start off by | Familiar rules | Median |"
            )
            for pair in pairs:
                ours, off_by, theirs = zip(*pool.map(partial(swap, pair), range(RUNS)), strict=True)
                label = f"{pair[1]} to {pair[2]}" + (f", {pair[3]:.0%}" if pair[3] < 1 else "")
                error = median([each for each in off_by if each is not None] or [math.nan])
                print(f"| {label} | {caught(ours)} | {error:.0f} | {caught(theirs)} |", flush=True)
        print("\n| Change of input | Blamed on the upstream | input_drift | Familiar rules fire |")
        for shift in (
            "None",
            "From 16% to all about code",
            "To the longest third of prompts",
            "To the shortest third",
            "A burst of near-identical prompts",
            "Prompts come grouped by subject",
        ):
            results = zip(*pool.map(partial(input_shift, shift), range(50)), strict=True)
            print(f"| {shift} |", *(f"{sum(each)} of 50 |" for each in results), flush=True)
        print("\n| Answers cut to a quarter, in | Caught within 800 | Median answers |")
        for share in (0.008, 0.08, 0.16, 0.3):
            delays = list(pool.map(partial(sticky_degradation, share), range(RUNS)))
            print(f"| {share:.1%} of conversations | {caught(delays)} |", flush=True)
        print("\n| An agent's model | Caught within 600 turns | Median turns |")
        for title, habits in AGENT_SWAPS.items():
            delays = list(pool.map(partial(agent_swap, habits), range(RUNS)))
            print(f"| {title} | {caught(delays)} |", flush=True)
    print(f"\n{refusal_phrases()}")


if __name__ == "__main__":
    main()
