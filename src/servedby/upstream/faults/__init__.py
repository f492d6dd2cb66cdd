"""The ways in which an answer with status 200 can be broken. Checks and probes both ask.

Each module judges one exchange by itself, and leaves out a fault that it could not have shown.
"""

from servedby.core.words import Fault, Outcome
from servedby.dialects.reading import Reading
from servedby.upstream.faults.content import content_faults
from servedby.upstream.faults.counts import count_faults
from servedby.upstream.faults.structure import structure_faults


def faults_of(reading: Reading) -> dict[Fault, bool]:
    """Each fault that this exchange could have shown, and whether it did."""
    if reading.reply.is_failure_as_success:
        return {Fault.FAILURE_AS_SUCCESS: True}
    if reading.exchange.outcome is not Outcome.OK:
        return {}
    faults = {Fault.FAILURE_AS_SUCCESS: False, **dict(structure_faults(reading))}
    if reading.exchange.text_chars is not None:
        faults.update(content_faults(reading))
        faults.update(count_faults(reading))
    return faults
