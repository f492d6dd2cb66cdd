"""Answers that arrive with status 200 and are broken all the same, most often by a relay."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.core.findings import Finding, Onset, Recount, Recovery, Signal
from servedby.core.phrases import phrase
from servedby.core.words import Fault, Kind
from servedby.stats.alarms import Pace
from servedby.stats.recovery import Episode
from servedby.stats.tails import log_hypergeometric_tail

# No healthy upstream does these even once. The others happen now and then.
_ALARMING_AT_ONCE = (Fault.MISSING_TOOL_CALL, Fault.UNSIGNED_THINKING)
_FAULTS_TO_ALARM = 3
_WINDOW = 20
_CLEAN_PRIOR = 2000
# Three faults share the budget, and only a window that ends in a fault can raise an alarm.
_TEST_WEIGHT = 3 * _FAULTS_TO_ALARM / _WINDOW
# Strays come in a few conversations, so the bunch that raised the alarm overstates their rate.
_CLEAN_AFTER_STRAYS = 300


@dataclass(slots=True)
class _Tally:
    recent: list[str] = field(default_factory=list)
    """For each of the latest answers, its conversation if it had the fault."""
    times: list[float] = field(default_factory=list)
    """Of the latest answers that had it."""
    episode: Episode = field(default_factory=Episode)
    usual_trials: int = _CLEAN_PRIOR
    usual_faults: int = 0
    pace: Pace = field(default_factory=Pace)

    def stands_out(self, log_threshold: float) -> bool:
        """Among many answers, a fault that happens now and then will also come in bunches."""
        size, count = len(self.recent), len(set(filter(None, self.recent)))
        log_p = log_hypergeometric_tail(
            count, size, self.usual_faults + count, self.usual_trials + size
        )
        return count >= _FAULTS_TO_ALARM and -log_p >= log_threshold


def check_protocol(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if not seen.is_own_answer:
        return
    path = "streamed" if seen.exchange.streamed else "unstreamed"
    for fault, happened in seen.faults.items():
        # A relay that converts streams can break them and leave whole answers intact.
        detector = f"{fault}:{path}" if fault in _ALARMING_AT_ONCE else str(fault)
        tally = memory.own(seen.target, detector, _Tally)
        threshold = tally.pace.log_threshold("protocol", seen.exchange.time, _TEST_WEIGHT)
        if len(tally.recent) == _WINDOW and not tally.episode.faults:
            tally.usual_trials += 1
            tally.usual_faults += bool(tally.recent[0])
        source = seen.lineage.conversation if fault is Fault.STRAY_SCRIPT else seen.exchange.uid
        tally.recent = [*tally.recent[1 - _WINDOW :], source if happened else ""]
        if happened:
            tally.times = [*tally.times[1 - _WINDOW :], seen.exchange.time]
        yield from _signals(seen, detector, fault, tally, threshold)


def _signals(
    seen: ParsedExchange, detector: str, fault: Fault, tally: _Tally, log_threshold: float
) -> Iterator[Signal]:
    episode = tally.episode
    if not tally.recent[-1]:
        if episode.clean(_CLEAN_AFTER_STRAYS if fault is Fault.STRAY_SCRIPT else _WINDOW):
            yield Recovery(detector)
        elif episode.faults:
            yield Recount(detector, episode.faults, episode.trials)
        return
    if episode.faults:
        episode.fault()
    elif fault in _ALARMING_AT_ONCE or tally.stands_out(log_threshold):
        first = next(index for index, each in enumerate(tally.recent) if each)
        faults = sum(map(bool, tally.recent))
        episode = tally.episode = Episode(faults, len(tally.recent) - first - faults)
    else:
        return
    yield Finding(
        detector=detector,
        kind=Kind.PROTOCOL_FAULT,
        what=phrase(
            "protocol.fault",
            fault=fault,
            path=detector.partition(":")[2],
            broken=episode.faults,
            answers=episode.trials,
            request_id=seen.exchange.request_id,
        ),
        onset=Onset(min(tally.times[-episode.faults :]), bad=episode.faults, of=episode.trials),
        fault=fault,
    )
