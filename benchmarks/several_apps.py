"""Three simulated apps on one key: false alarms while their mix shifts, and whose drift is seen.

python -m benchmarks.several_apps [RUNS]
"""

import random
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.store import Store
from tests.support.chats import mixed, three_apps
from tests.support.traffic import Pipeline

EVEN = (1, 1, 1)
MIXES = ((8, 1, 1), (1, 8, 1), (1, 1, 8))
LEARNING, OF_EACH_MIX, PATIENCE, STEP = 750, 400, 900, 6


def run(seed, store, *, is_named):
    """The false alarms, how many of its answers each drift took, and the apps wrongly named."""
    rng, apps, pipeline = random.Random(seed), three_apps(seed), Pipeline(store)
    for app in () if is_named else apps:
        app.app = None
    pipeline.feed(*mixed(rng, apps, EVEN, LEARNING))
    for mix in MIXES:
        pipeline.feed(*mixed(rng, apps, mix, OF_EACH_MIX))
    false_alarms, delays = len(pipeline.incidents()), []
    if not is_named:
        return false_alarms, delays, 0
    for app in apps[:2]:
        app.sentences /= 2
        answers = Counter()
        while not (is_seen := any(app.app in each.apps for each in pipeline.incidents())):
            if answers.total() >= PATIENCE:
                break
            answers.update(each.app for each in pipeline.feed(*mixed(rng, apps, EVEN, STEP)))
        delays.append(answers[app.app] if is_seen else None)
    return false_alarms, delays, sum(apps[2].app in each.apps for each in pipeline.incidents())


def main(runs):
    for is_named in (True, False):
        results = []
        for seed in range(runs if is_named else max(runs // 4, 1)):
            with (
                tempfile.TemporaryDirectory() as folder,
                closing(Store.of(Config(), DataDir(Path(folder)))) as store,
            ):
                results.append(run(seed, store, is_named=is_named))
        alarms, delays, named = zip(*results, strict=True)
        print(
            f"{'Named' if is_named else 'Unnamed'} apps: a false alarm in "
            f"{sum(map(bool, alarms))} of {len(results)} runs"
        )
        for which, own in zip(("first", "second"), zip(*delays, strict=True), strict=False):
            seen = [each for each in own if each is not None]
            print(
                f"  The {which} app's drift: seen in {len(seen)} of {len(own)}, after a median of "
                f"{median(seen or [0])} of its answers, at most {max(seen, default=0)}"
            )
        if is_named:
            print(f"  The unchanged third app was named in {sum(map(bool, named))}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
