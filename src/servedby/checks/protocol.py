"""Answers that arrive with status 200 and are broken all the same, most often by a relay."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.billing import overbilled
from servedby.checks.fault_rates import TESTS_AN_ANSWER, WINDOW, Tally
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Onset, Recount, Recovery, Signal, Strength
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.words import Fault, Kind
from servedby.dialects.demands import tool_names
from servedby.upstream.faults.content import is_empty_answer, may_end_in_silence
from servedby.upstream.faults.counts import unexplained_output_tokens

# No healthy upstream does these even once. The others happen now and then.
_ALARMING_AT_ONCE = (Fault.MISSING_TOOL_CALL, Fault.UNSIGNED_THINKING)
# An odd prompt can bring these about, as often as it is sent.
_PROVOKED = (
    Fault.EMPTY_ANSWER,
    Fault.LEAKED_MARKUP,
    Fault.REPETITION_LOOP,
    Fault.JSON_IGNORED,
    Fault.BROKEN_CHARACTERS,
    Fault.TOOL_RULES_IGNORED,
    Fault.INVALID_TOOL_ARGUMENTS,
    Fault.OUTPUT_OVERBILLED,
)
_SILENCE = f"{Fault.EMPTY_ANSWER}:after_tools"
# The faults share the budget. Silence after a tool takes the part that a cap does not use.
_TEST_WEIGHT = (len(Fault) - len(_ALARMING_AT_ONCE)) * TESTS_AN_ANSWER
# Strays come in a few conversations, so the bunch that raised the alarm overstates their rate.
_CLEAN_AFTER_STRAYS = 300
_TESTS = {_SILENCE: Tally.has_risen, str(Fault.STRAY_SCRIPT): Tally.stands_out}
"""The others are wrong in themselves."""
_MAX_TOOL_SETS = 8


@dataclass(slots=True)
class _Silences:
    """Some tools, such as one that sends the reply, leave nothing to add."""

    by_tools: dict[str, Tally] = field(default_factory=dict)

    def tally_for(self, tools: str) -> Tally:
        """An open incident hears of every answer, so that it can end with other tools too."""
        tools = next((name for name, own in self.by_tools.items() if own.episode.faults), tools)
        return remember(self.by_tools, tools, self.by_tools.get(tools, Tally()), _MAX_TOOL_SETS)


def check_protocol(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if not (seen.is_own_answer or seen.faults.get(Fault.FAILURE_AS_SUCCESS)):
        return
    path = "streamed" if seen.exchange.streamed else "unstreamed"
    for fault, happened in seen.faults.items():
        if fault is not Fault.OUTPUT_CAPPED:  # It has a check of its own.
            # A relay that converts streams can break them and leave whole answers intact.
            detector = f"{fault}:{path}" if fault in _ALARMING_AT_ONCE else str(fault)
            tally = memory.own(seen.target, detector, Tally)
            yield from _count(seen, tally, detector, fault, happened=happened)
    if seen.reading.request.follows_tool_result and Fault.EMPTY_ANSWER in seen.faults:
        is_silent = bool(is_empty_answer(seen.reading)) and may_end_in_silence(seen.reading)
        tools = seen.setting.hasher(repr(sorted(tool_names(seen.reading.request.tools))))
        tally = memory.own(seen.target, _SILENCE, _Silences).tally_for(tools)
        yield from _count(seen, tally, _SILENCE, Fault.EMPTY_ANSWER, happened=is_silent)


def rearm(memory: Memory, target: Target, detector: str) -> None:
    if detector == _SILENCE:
        tallies = list(memory.own(target, detector, _Silences).by_tools.values())
    else:
        tallies = [memory.own(target, detector, Tally)]
    for each in tallies:
        each.rearm()


def _count(
    seen: ParsedExchange, tally: Tally, detector: str, fault: Fault, *, happened: bool
) -> Iterator[Signal]:
    request = seen.lineage.request_id or seen.lineage.prompt_id
    is_retry = fault in _PROVOKED and tally.is_retry(request, happened=happened)
    if is_retry and not tally.episode.faults:
        return
    if not happened:
        tally.pace.count(seen.exchange.time, _TEST_WEIGHT)
        tally.add_clean()
        episode = tally.episode
        if episode.clean(_CLEAN_AFTER_STRAYS if fault is Fault.STRAY_SCRIPT else WINDOW):
            yield Recovery(detector)
        elif episode.faults:
            yield Recount(detector, episode.faults, episode.trials)
        return
    threshold = tally.pace.log_threshold("protocol", seen.exchange.time, _TEST_WEIGHT)
    source = seen.lineage.conversation if fault is Fault.STRAY_SCRIPT else seen.exchange.uid
    tally.add_fault(source, seen.exchange.time, _wasted_tokens(seen, fault))
    if not tally.episode.faults:
        test = _TESTS.get(detector, Tally.is_too_frequent)
        if fault not in _ALARMING_AT_ONCE and not test(tally, threshold):
            return
        tally.open_episode(is_summed=detector not in _TESTS)
    yield _finding(seen, detector, fault, tally)


def _wasted_tokens(seen: ParsedExchange, fault: Fault) -> int:
    if fault is Fault.OUTPUT_OVERBILLED:
        return unexplained_output_tokens(seen.reading)
    return seen.exchange.usage.total_tokens


def _finding(seen: ParsedExchange, detector: str, fault: Fault, tally: Tally) -> Finding:
    episode, is_billing = tally.episode, fault is Fault.OUTPUT_OVERBILLED
    if is_billing:
        what = overbilled(seen, tally.wasted_tokens)
    else:
        what = phrase("protocol.fault", fault=fault, path=detector.partition(":")[2])
    return Finding(
        detector=detector,
        kind=Kind.USAGE_INFLATED if is_billing else Kind.PROTOCOL_FAULT,
        what=what.given(
            broken=episode.faults,
            answers=episode.trials,
            wasted_tokens=tally.wasted_tokens,
            request_id=seen.exchange.request_id,
        ),
        onset=Onset(min(tally.times[-episode.faults :]), bad=episode.faults, of=episode.trials),
        strength=Strength.MEASURED if detector == _SILENCE else Strength.SEEN,
        fault=fault,
    )
