"""Decides when a fault that happens now and then has become too frequent.

Two tests take answers to be independent. Fisher's, of the latest 20 against the usual rate, sees a
sudden rise. Page's cumulative sum, against a fixed rate, sees one that is slow or was always there.
"""

import math
from dataclasses import dataclass, field

from servedby.stats.alarms import Pace
from servedby.stats.recovery import Episode
from servedby.stats.tails import log_hypergeometric_tail

WINDOW = 20
_FAULTS_TO_ALARM = 3
_CLEAN_PRIOR = 2000
# However long it has gone on, a higher rate of broken answers never becomes the usual one.
_TOLERATED_RATE, _BAD_RATE = 0.03, 0.15
_LOG_ODDS = {
    True: math.log(_BAD_RATE / _TOLERATED_RATE),
    False: math.log((1 - _BAD_RATE) / (1 - _TOLERATED_RATE)),
}
TESTS_AN_ANSWER = _FAULTS_TO_ALARM / WINDOW + _TOLERATED_RATE
"""Only a window that ends in a fault can raise an alarm, and only a fault begins a sum."""


@dataclass(slots=True)
class Tally:
    recent: list[str] = field(default_factory=list)
    """For each of the latest answers, its source if it had the fault. A source counts once."""
    times: list[float] = field(default_factory=list)
    """Of the latest answers that had it."""
    tokens: list[int] = field(default_factory=list)
    """What each of them wasted."""
    episode: Episode = field(default_factory=Episode)
    wasted_tokens: int = 0
    """In this episode."""
    usual_trials: int = _CLEAN_PRIOR
    usual_faults: int = 0
    pace: Pace = field(default_factory=Pace)
    log_odds: float = 0.0
    """The cumulative sum."""
    summed: Episode = field(default_factory=Episode)
    """The answers since it left zero."""
    summed_tokens: int = 0
    odd_requests: list[str] = field(default_factory=list)
    """Those whose latest answer had the fault."""
    clean_request: str = ""
    """The latest that was answered without it."""
    faults_running: int = 0

    def add_clean(self) -> None:
        self._add("")
        if self.log_odds:
            self.summed.clean_streak += 1

    def add_fault(self, source: str, time: float, tokens: int) -> None:
        if not self.log_odds:
            self.summed, self.summed_tokens = Episode(), 0
        self._add(source)
        self.times = [*self.times[1 - WINDOW :], time]
        self.tokens = [*self.tokens[1 - WINDOW :], tokens]
        if self.episode.faults:
            self.episode.fault()
            self.wasted_tokens += tokens
        else:
            self.summed.fault()
            self.summed_tokens += tokens

    def is_too_frequent(self, log_threshold: float) -> bool:
        """For what is wrong in itself."""
        usual = min(self.usual_faults, int(_TOLERATED_RATE * self.usual_trials))
        is_sudden = self._exceeds(usual, self.usual_trials, _FAULTS_TO_ALARM, log_threshold)
        return is_sudden or self.log_odds >= log_threshold

    def stands_out(self, log_threshold: float) -> bool:
        """For what a healthy model does at a low rate of its own."""
        return self._exceeds(self.usual_faults, self.usual_trials, _FAULTS_TO_ALARM, log_threshold)

    def has_risen(self, log_threshold: float) -> bool:
        """For what a healthy model may do at any rate, so that none is assumed."""
        trials = self.usual_trials - _CLEAN_PRIOR
        return self._exceeds(self.usual_faults, trials, WINDOW // 2, log_threshold)

    def open_episode(self, *, is_summed: bool) -> None:
        """With the answers that raised the alarm: the window's, or the sum's if it holds more."""
        first = next(index for index, each in enumerate(self.recent) if each)
        faults = sum(map(bool, self.recent))
        self.episode = Episode(faults, len(self.recent) - first - faults)
        self.wasted_tokens = sum(self.tokens[-faults:])
        if is_summed and self.summed.faults > faults:
            self.episode, self.wasted_tokens = self.summed, self.summed_tokens
        self.log_odds, self.summed = 0.0, Episode()

    def rearm(self) -> None:
        """The usual rate stays, or a fault that goes on would become it."""
        self.recent, self.episode, self.log_odds = [], Episode(), 0.0

    def is_retry(self, request: str, *, happened: bool) -> bool:
        """Note an answer, and return whether it only repeats the fault of the same request.

        That is no news, unless the request used to be answered well, or nothing else is.
        """
        self.faults_running = self.faults_running + 1 if happened else 0
        is_known = request in self.odd_requests
        if not happened:
            self.clean_request = request
            if is_known:
                self.odd_requests.remove(request)
        elif not is_known and request != self.clean_request:
            self.odd_requests = [*self.odd_requests[1 - WINDOW :], request]
        return happened and is_known and self.faults_running <= WINDOW

    def _add(self, source: str) -> None:
        recent = self.recent
        if not self.episode.faults:
            if source or self.log_odds:
                self.log_odds = max(self.log_odds + _LOG_ODDS[bool(source)], 0.0)
            if len(recent) == WINDOW:
                self.usual_trials += 1
                self.usual_faults += bool(recent[0])
        recent.append(source)
        del recent[:-WINDOW]

    def _exceeds(self, faults: int, trials: int, least: int, log_threshold: float) -> bool:
        size, count = len(self.recent), len(set(filter(None, self.recent)))
        if count < least:
            return False
        return -log_hypergeometric_tail(count, size, faults + count, trials + size) >= log_threshold
