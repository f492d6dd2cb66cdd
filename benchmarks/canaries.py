"""Daily canary rounds through the product's own round runner, beside the familiar rules."""

import random
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean, median

from servedby.config.probes import Rules
from servedby.core.rounds import ProbeTurn, Round
from servedby.core.words import ProbeOutcome
from servedby.probes.canary.rules import apply_rules
from servedby.probes.history import WEEK_S
from servedby.probes.kinds.base import Past
from servedby.store import Store
from tests.support.canaries import Daily
from tests.support.chats import recorded

RUNS, DAYS, QUESTIONS = 100, 30, 20
METHODS = {
    "Ours: the exact test": lambda round_: round_.outcome.is_fault,
    "15% under the 7-day mean": lambda round_: running(round_, "weekly_drop") > 0,
    "5 points down": lambda round_: running(round_, "accuracy_warning") > 0,
    "5 points down, three rounds running": lambda round_: running(round_, "accuracy_warning") > 2,
    "15 points down": lambda round_: running(round_, "accuracy_critical") > 0,
}


def running(round_, rule):
    return round_.figures.get("rules", {}).get(rule, {}).get("running", 0)


@contextmanager
def enrolled(seed, flips, model):
    """Twenty random prime questions, after five rounds. Yields a function that asks a round."""
    rng = random.Random(f"{seed} {flips}")
    rows = rng.sample([row for row in recorded("canary") if row["task"] == "prime"], QUESTIONS)
    by_prompt = {row["prompt"]: row for row in rows}
    suite = [{key: row[key] for key in ("id", "prompt", "expected")} for row in rows]

    def answer(model, errors, prompt):
        row = by_prompt[prompt]
        # Each answer was recorded once. Asked again, a model changes its mind now and then.
        is_right = row["answers"][model]["correct"] != (rng.random() < flips)
        wrong = "no" if row["expected"] == "yes" else "yes"
        return None if rng.random() < errors else row["expected"] if is_right else wrong

    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "db"))) as store:
        daily = Daily(store, Path(folder, "prime.json"), suite)
        for _ in range(5):
            daily.round(partial(answer, model, 0))
        yield lambda model, errors=0: daily.round(partial(answer, model, errors))


def month(flips, after, seed, days=DAYS):
    """For each method, the days on which it alarms."""
    with enrolled(seed, flips, "gpt-4-0314") as ask:
        rounds = [ask(after) for _ in range(days)]
    return {
        name: [day for day, each in enumerate(rounds, 1) if fires(each)]
        for name, fires in METHODS.items()
    }


def outage(seed):
    with enrolled(seed, 0.01, "gpt-4-0314") as ask:
        rounds = [ask("gpt-4-0314", errors) for errors in (0.3, 0.5, 1, 1, 1, 0.5, 0.3, 0)]
    return any(each.outcome.is_fault for each in rounds)


def caught(runs, name):
    first = [run[name][0] if run[name] else float("inf") for run in runs]
    calls = median(first) * QUESTIONS
    return f"{fmean(bool(run[name]) for run in runs):.0%}, {calls:.0f} calls".replace(
        ", inf calls", ""
    )


def rules_on_daily_scores():
    """Unchanged models, re-asked about four times a day. The data has totals only."""
    series = defaultdict(list)
    for row in sorted(recorded("daily_scores"), key=lambda row: row["time"]):
        if row["time"] >= "2025-06-20":
            series[row["model"], row["task"]].append(
                Round(
                    target_id=0,
                    probe="canary",
                    version="",
                    time=datetime.fromisoformat(f"{row['time']}Z").timestamp(),
                    outcome=ProbeOutcome.MATCH,
                    transcript=(ProbeTurn("all", "", "", str(row["accuracy"])),),
                )
            )
    judged = []
    for rounds in series.values():
        for index, each in enumerate(rounds[5:], 5):
            week = [old for old in rounds[:index] if each.time - old.time <= WEEK_S]
            each.figures["rules"] = apply_rules(Rules(), each, Past(rounds[:5], week))
            judged.append(each)
    for name, fires in list(METHODS.items())[1:]:
        print(f"{name}: fires on {sum(map(fires, judged))} of {len(judged)} recorded rounds")


def main():
    with ProcessPoolExecutor() as pool:
        for flips in (0.01, 0.05):
            calm, small, large = (
                list(pool.map(partial(month, flips, after, days=days), range(RUNS)))
                for after, days in (
                    ("gpt-4-0314", DAYS),
                    ("gpt-3.5-turbo-0613", DAYS),
                    ("gpt-4-0613", 3),
                )
            )
            print(
                f"\n| {flips:.0%} flip | False alarm days a month | 82% to 76% | June, 3 rounds |"
            )
            for name in METHODS:
                false_days = fmean(len(run[name]) for run in calm)
                cells = (name, f"{false_days:.2f}", caught(small, name), caught(large, name))
                print("|", " | ".join(cells), "|", flush=True)
        print(f"\nAn outage raised an alarm in {sum(pool.map(outage, range(RUNS)))} of {RUNS} runs")
    rules_on_daily_scores()


if __name__ == "__main__":
    main()
