"""Answers that are cut off at one length, far short of the limit that was asked for.

Only long answers can show a cap, so its rate says little. What proves it is that the length recurs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.core.findings import Finding, Onset, Recount, Recovery, Signal
from servedby.core.phrases import phrase
from servedby.core.words import Fault, Kind
from servedby.stats.recovery import Episode

_DETECTOR = str(Fault.OUTPUT_CAPPED)
_CUTS_TO_ALARM = 3
_CUTS_KEPT = 6
# A relay may count the tokens anew, with a tokenizer of its own.
_SAME_LENGTH = 0.01
_CLEAN_TO_FORGET = 500


@dataclass(slots=True)
class _Cuts:
    lengths: list[int] = field(default_factory=list)
    episode: Episode = field(default_factory=Episode)
    began: float = 0.0
    wasted_tokens: int = 0
    cap: int | None = None
    """Once it has been reported."""
    is_passed: bool = False
    """An answer has been longer than the cap, since the latest cut."""


def check_output_cap(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if not seen.is_own_answer or Fault.OUTPUT_CAPPED not in seen.faults:
        return
    cuts = memory.own(seen.target, _DETECTOR, _Cuts)
    episode, usage = cuts.episode, seen.exchange.usage
    if not seen.faults[Fault.OUTPUT_CAPPED]:
        if cuts.cap and (usage.output_tokens or 0) > (1 + _SAME_LENGTH) * cuts.cap:
            cuts.is_passed = True
        if episode.clean() if cuts.is_passed else episode.clean(_CLEAN_TO_FORGET):
            cuts.lengths, cuts.wasted_tokens, cuts.cap = [], 0, None
            yield Recovery(_DETECTOR)
        elif cuts.cap:
            yield Recount(_DETECTOR, episode.faults, episode.trials)
        return
    if not episode.faults:
        cuts.began = seen.exchange.time
    episode.fault()
    cuts.is_passed = False
    length = usage.output_tokens or 0
    cuts.lengths = [*cuts.lengths[1 - _CUTS_KEPT :], length]
    cuts.wasted_tokens += usage.total_tokens
    if sum(abs(each - length) <= _SAME_LENGTH * length for each in cuts.lengths) >= _CUTS_TO_ALARM:
        cuts.cap = length
    if cuts.cap:
        what = phrase(
            "protocol.fault",
            fault=Fault.OUTPUT_CAPPED,
            path="",
            broken=episode.faults,
            answers=episode.trials,
            wasted_tokens=cuts.wasted_tokens,
            cap_tokens=cuts.cap,
            limit_tokens=seen.reading.request.demands.output_limit,
            request_id=seen.exchange.request_id,
        )
        yield Finding(
            detector=_DETECTOR,
            kind=Kind.PROTOCOL_FAULT,
            what=what,
            onset=Onset(cuts.began, bad=episode.faults, of=episode.trials),
            fault=Fault.OUTPUT_CAPPED,
        )
