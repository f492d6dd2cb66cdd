"""Whether ratings on any scale have fallen: are more of the latest ones low than of the earlier?

"Low" is at or under one of a few quantiles of all the ratings together. That does not depend on
which of them are the latest, so Fisher's test is exact, if ratings are exchangeable. Only their
order counts, so thumbs, stars and skewed numbers are all alike to it. They are not quite
exchangeable where some days are harder than others. `wander` allows for that, approximately.

Ratings do not arrive in the order of what they rate: complaints come sooner than praise, and an
evaluation may send its failures last. Either looks like a fall in one of the two orders, so a fall
must show in both.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from statistics import fmean

from servedby.stats.series import start_of_fall
from servedby.stats.tails import log_binomial_tail, log_hypergeometric_tail, log_p_of_lower_ranks
from servedby.stats.wander import BLOCK, Wander

_WINDOWS = (20, 50, 150, 400)
_MIN_BASELINE, _MAX_BASELINE = 50, 1000
NEEDED = _MIN_BASELINE + _WINDOWS[0]
_BETWEEN_TESTS = 10
_QUANTILES = (0.05, 0.15, 0.3, 0.5, 0.75)
_MIN_EFFECT = 0.3
"""Cohen's h: from 10% low to 21%, or from 50% to 65%."""
_LOG_P_OF_LEANING = math.log(0.05)
_RECOVERY_WINDOWS = (30, 60, 150, 400)
_LOG_RECOVERY_RISK = math.log(0.001)
_SHOWN = 50

type Rating = tuple[float, float]
"""The time of what was rated, and a value. Higher is better."""


@dataclass(frozen=True, slots=True)
class Fall:
    cut: float
    """The highest value that counts as low."""
    usual_low: int
    usual_count: int
    usual_mean: float
    low: int
    count: int
    mean: float
    began_at: float
    latest_at: float

    @property
    def usual_share(self) -> float:
        return self.usual_low / self.usual_count


@dataclass(slots=True)
class Ratings:
    calm: list[Rating] = field(default_factory=list)
    """As they arrived: the first ones, which stay as the baseline, and then the latest."""
    fall: Fall | None = None
    since_fall: list[Rating] = field(default_factory=list)
    turned_at: float = 0.0
    """What raised an alarm has no say in ending it, nor the reverse, however late it is rated."""
    added: int = 0
    retested_after: int = 0
    """Until so many are added, the latest calm ones are from before an alarm that was cut short."""
    suspect_since: float | None = None
    wander: Wander = field(default_factory=Wander)

    def suspect(self, since: float | None) -> None:
        """What was rated from then on is tested, and never learnt. None ends the suspicion."""
        if since is None and self.suspect_since is not None:
            self.calm = [each for each in self.calm if each[0] < self.suspect_since]
        self.suspect_since = since

    @property
    def _learns_until(self) -> float:
        return math.inf if self.suspect_since is None else self.suspect_since

    def add(self, rating: Rating) -> bool:
        """Return whether a test is due."""
        if rating[0] < self.turned_at:
            return False
        own, kept = (self.since_fall, 0) if self.fall else (self.calm, _MAX_BASELINE)
        own.append(rating)
        del own[kept : -_WINDOWS[-1]]
        self.added += 1
        is_calm = not self.fall and self.suspect_since is None
        if is_calm and not self.added % BLOCK and len(own) >= BLOCK:
            self.wander.add([value for _, value in own[-BLOCK:]], rating[0])
        return not self.added % _BETWEEN_TESTS and (bool(self.fall) or len(own) >= NEEDED)

    def has_fallen(self, log_threshold: float) -> Fall | None:
        """Raise the alarm, if so."""
        limit, learns_until = math.log(len(_WINDOWS)) + log_threshold, self._learns_until
        if not _fallen_window(self.calm, limit, learns_until, self.wander):
            return None
        by_time = sorted(self.calm, key=itemgetter(0))
        if not (found := _fallen_window(by_time, limit, learns_until, self.wander)):
            return None
        size, cut = found
        usual, window = _baseline(by_time, size, learns_until), by_time[-size:]
        usual_low = sum(value <= cut for value in usual)
        start = start_of_fall([value > cut for _, value in window], 1 - usual_low / len(usual))
        fallen = [value for _, value in window[start:]]
        low, times = sum(value <= cut for value in fallen), (window[start][0], window[-1][0])
        self.fall = Fall(
            cut, usual_low, len(usual), fmean(usual), low, len(fallen), fmean(fallen), *times
        )
        self.calm, self.turned_at = by_time[:-size][:_MAX_BASELINE], self.fall.latest_at
        self.wander.forget_latest()
        return self.fall

    def has_recovered(self) -> bool:
        """End the alarm, if low ratings are about as rare as they were, and not by luck."""
        assert self.fall
        cut, usual = self.fall.cut, _angle(self.fall.usual_share)
        # The ratings that raised the alarm overstate the fall, so half of it must be ruled out.
        half = max((_angle(self.fall.low / self.fall.count) - usual) / 2, _MIN_EFFECT)
        fine_if_fallen = math.cos(min(usual + half, math.pi) / 2) ** 2
        for size in (each for each in _RECOVERY_WINDOWS if each <= len(self.since_fall)):
            window = self.since_fall[-size:]
            low = sum(value <= cut for _, value in window)
            if (
                _angle(low / size) - usual < _MIN_EFFECT / 2
                and log_binomial_tail(size - low, size, fine_if_fallen) < _LOG_RECOVERY_RISK
            ):
                self.fall, self.since_fall, self.turned_at = None, [], min(window)[0]
                self.retested_after = 0
                return True
        return False

    def rearm(self) -> None:
        """End the alarm, and keep the baseline."""
        self.turned_at = max([self.turned_at, *(time for time, _ in self.since_fall)])
        self.fall, self.since_fall, self.retested_after = None, [], self.added + _SHOWN

    @property
    def is_retesting(self) -> bool:
        return not self.fall and self.added < self.retested_after

    def usable(self) -> int:
        """How many count towards the `NEEDED` for a first test."""
        taught = sum(time < self._learns_until for time, _ in self.calm)
        if self.fall or (self.turned_at and taught >= _MIN_BASELINE):
            return NEEDED
        return min(len(self.calm), NEEDED) if taught >= _MIN_BASELINE else taught

    def means(self) -> tuple[float | None, float | None]:
        """Of the baseline, and of the latest ratings."""
        if self.fall:
            latest = [value for _, value in self.since_fall[-_SHOWN:]]
            return self.fall.usual_mean, self.fall.mean if len(latest) < _SHOWN else fmean(latest)
        values = [value for _, value in self.calm]
        usual = _baseline(self.calm, _SHOWN, self._learns_until)
        usual = usual if len(usual) >= _MIN_BASELINE else values[:_MIN_BASELINE]
        if not values:
            return None, None
        return fmean(usual), None if self.is_retesting else fmean(values[-_SHOWN:])


def _baseline(ratings: Sequence[Rating], size: int, until: float) -> list[float]:
    return [value for time, value in ratings[:-size][:_MAX_BASELINE] if time < until]


def _fallen_window(
    ratings: Sequence[Rating], log_threshold: float, until: float, wander: Wander
) -> tuple[int, float] | None:
    """The size and the cut that show a fall most surely, among those where it is large."""
    found = []
    for size in _WINDOWS:
        if len(usual := sorted(_baseline(ratings, size, until))) < _MIN_BASELINE:
            continue
        recent = sorted(value for _, value in ratings[-size:])
        for cut in (cuts := _cuts(sorted(usual + recent))):
            low, usual_low = bisect_right(recent, cut), bisect_right(usual, cut)
            if _angle(low / size) - _angle(usual_low / len(usual)) < _MIN_EFFECT:
                continue
            log_p = log_hypergeometric_tail(low, size, low + usual_low, size + len(usual))
            needed = log_threshold + math.log(len(cuts))
            is_sure = -log_p >= needed and -log_p >= needed * wander.inflation(size)
            # More at both ends of the scale is no fall.
            if is_sure and log_p_of_lower_ranks(recent, usual) < _LOG_P_OF_LEANING:
                found.append((log_p, size, cut))
    return min(found)[1:] if found else None


def _cuts(ordered: Sequence[float]) -> set[float]:
    """Never the highest value, which would make every rating low."""
    below_top = bisect_left(ordered, ordered[-1])
    places = (min(int(share * len(ordered)), below_top - 1) for share in _QUANTILES)
    return {ordered[place] for place in places} if below_top else set()


def _angle(share: float) -> float:
    """On this scale, a share's noise is the same whatever the share."""
    return 2 * math.asin(math.sqrt(share))
