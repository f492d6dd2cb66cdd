"""What each check needs a span to carry. `status` names those that cannot run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from servedby.checks.base import Check, ParsedExchange
from servedby.checks.billing import check_hidden_prompt, check_inflated_usage
from servedby.checks.cache import check_cache
from servedby.checks.drift.check import check_agent_drift, check_chat_drift
from servedby.checks.marks import check_marks
from servedby.checks.memory import Memory
from servedby.checks.reasoning_length import check_reasoning_length
from servedby.checks.reasoning_spike import check_reasoning_spike
from servedby.core.findings import Signal
from servedby.core.lacks import Lack
from servedby.core.words import Outcome
from servedby.store.unchecked import STATE, Unchecked


class _Needs(NamedTuple):
    lacks: tuple[Lack, ...]
    skipped: tuple[Check, ...] = ()
    """The others pass over what is missing by themselves."""


NEEDS = {
    "names": _Needs((Lack.SERVED_MODEL, Lack.OWN_NAME)),
    "marks": _Needs((Lack.HOST,), (check_marks,)),
    "effort": _Needs((Lack.EFFORT,)),
    "tier": _Needs((Lack.TIER,)),
    "reasoning": _Needs((Lack.REASONING_TOKENS,), (check_reasoning_length, check_reasoning_spike)),
    "context": _Needs((Lack.TOKENS,)),
    "cache": _Needs((Lack.TOKENS, Lack.CACHED_TOKENS), (check_cache,)),
    "billing": _Needs((Lack.TOKENS, Lack.BODIES), (check_hidden_prompt, check_inflated_usage)),
    "output_cap": _Needs((Lack.TOKENS, Lack.OUTPUT_LIMIT)),
    "garbled_text": _Needs((Lack.TEXT,)),
    "answer_form": _Needs((Lack.BODIES,)),
    "drift": _Needs((Lack.TEXT, Lack.TOOLS), (check_agent_drift, check_chat_drift)),
    "streams": _Needs((Lack.WIRE,)),
    "probes": _Needs((Lack.WIRE,)),
}


def runnable(checks: Sequence[Check], lacks: frozenset[Lack]) -> Sequence[Check]:
    if not lacks:
        return checks
    unmet = (each for each in NEEDS.values() if not lacks.isdisjoint(each.lacks))
    skipped = {check for each in unmet for check in each.skipped}
    return [*(check for check in checks if check not in skipped), _note_unchecked]


def _note_unchecked(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if seen.exchange.outcome is Outcome.OK:
        state, lacks = memory.own(seen.target, STATE, Unchecked), seen.reading.lacks
        before = dict(state.reasons)
        for name, needs in NEEDS.items():
            state.note(name, next((each for each in needs.lacks if each in lacks), None))
        if state.reasons != before:
            memory.save(seen.target)
    return iter(())
