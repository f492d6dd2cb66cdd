"""False alarms and delays of the test of users' scores, on simulated ones, without a store."""

import math
import random
import statistics
from statistics import NormalDist

from servedby.core.times import DAY_S
from servedby.stats.alarms import Pace
from servedby.stats.ratings import Ratings

RUNS, BEFORE, AFTER = 40, 500, 1000
# Each makes a score of an answer's quality, which is a standard normal while nothing changes.
SCALES = {
    "Thumbs, 85% up": lambda z: float(z > NormalDist().inv_cdf(0.15)),
    "Stars, most of them 4 or 5": lambda z: 1.0 + sum(z > cut for cut in (-1.6, -1.2, -0.7, 0.1)),
    "A skewed number": lambda z: math.exp(2 * z),
}
SHIFTS = (1.5, 0.8, 0.5, 0.2)
# Scores a day, how much days differ, and the years to run.
CALM = ((200, 0.0, 10), (200, 0.1, 4), (200, 0.2, 4), (2000, 0.1, 1))


def turns(values, per_day):
    """The places at which an alarm begins or ends."""
    ratings, pace = Ratings(), Pace()
    for index, value in enumerate(values):
        time = (index + 1) * DAY_S / per_day
        if ratings.add((time, value)) and (
            ratings.has_recovered()
            if ratings.fall
            else ratings.has_fallen(pace.log_threshold("scores", time))
        ):
            yield index + 1


def fall(scale, shift, seed):
    """How many scores it took to raise the alarm and to end it, and whether it ended too soon."""
    rng = random.Random(seed)
    means = [0] * BEFORE + [-shift] * AFTER + [0] * AFTER
    seen = list(turns((scale(rng.gauss(mean, 1)) for mean in means), 200))
    if not seen or not BEFORE < seen[0] <= BEFORE + AFTER:
        return None
    ended = seen[-1] - BEFORE - AFTER if len(seen) % 2 == 0 else math.inf
    return seen[0] - BEFORE, ended, len(seen) > 1 and seen[1] <= BEFORE + AFTER


def false_alarms(scale, wander, seed, per_day=200):
    """In a year, in which each day's quality is off by a draw of its own."""
    rng = random.Random(seed)
    days = [rng.gauss(0, wander) for _ in range(365)]
    values = (scale(rng.gauss(day, 1)) for day in days for _ in range(per_day))
    return math.ceil(len(list(turns(values, per_day))) / 2)


def main():
    for name, scale in SCALES.items():
        print(name)
        for shift in SHIFTS:
            caught = list(filter(None, (fall(scale, shift, seed) for seed in range(RUNS))))
            delays, ends, early = zip(*caught or [(math.nan, math.nan, 0)], strict=True)
            print(
                f"  down {shift}: {len(caught)} of {RUNS} after {statistics.median(delays):.0f}, "
                f"over after {statistics.median(ends):.0f}, {sum(early)} too soon",
                flush=True,
            )
        for per_day, wander, years in CALM:
            seeds = (f"{name}{year}" for year in range(years))
            alarms = sum(false_alarms(scale, wander, seed, per_day) for seed in seeds)
            print(f"  {per_day} a day, days differ by {wander}: {alarms} in {years} y", flush=True)


if __name__ == "__main__":
    main()
