"""The ways in which an answer with status 200 can be broken. Checks and probes both ask.

Each module judges one exchange by itself, and leaves out a fault that it could not have shown.
"""

from servedby.core.lacks import Lack
from servedby.core.words import Fault, Outcome
from servedby.dialects.reading import Reading
from servedby.upstream.faults.content import content_faults
from servedby.upstream.faults.counts import count_faults
from servedby.upstream.faults.structure import structure_faults

# Text that is shortened, or is one part of an answer, can show these and no others.
_OF_ANY_TEXT = (
    Fault.STRAY_SCRIPT,
    Fault.LEAKED_MARKUP,
    Fault.REPETITION_LOOP,
    Fault.BROKEN_CHARACTERS,
)


def faults_of(reading: Reading) -> dict[Fault, bool]:
    """Each fault that this exchange could have shown, and whether it did."""
    if reading.span:
        return _faults_of_a_span(reading)
    if reading.reply.is_failure_as_success:
        return {Fault.FAILURE_AS_SUCCESS: True}
    if reading.exchange.outcome is not Outcome.OK:
        return {}
    faults = {Fault.FAILURE_AS_SUCCESS: False, **dict(structure_faults(reading))}
    if reading.exchange.text_chars is not None:
        faults.update(content_faults(reading))
        faults.update(count_faults(reading))
    return faults


def _faults_of_a_span(reading: Reading) -> dict[Fault, bool]:
    lacks = reading.lacks
    if reading.exchange.outcome is not Outcome.OK:
        return {}
    faults = dict(content_faults(reading)) if Lack.TEXT not in lacks else {}
    faults |= count_faults(reading)
    if Lack.BODIES not in lacks:
        faults |= structure_faults(reading)
        faults.pop(Fault.UNFINISHED_STREAM, None)
        return faults
    shown = _OF_ANY_TEXT if Lack.OUTPUT_LIMIT in lacks else (*_OF_ANY_TEXT, Fault.OUTPUT_CAPPED)
    return {fault: happened for fault, happened in faults.items() if fault in shown}
