"""What a check is given, and the bookkeeping that most checks share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from servedby.checks.drift.fits import Fits
from servedby.checks.lineage import Lineage
from servedby.checks.memory import Memory
from servedby.config.schema import Models
from servedby.core.exchange import Exchange, Target
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.hashing import Hasher
from servedby.core.words import Fault, Identity, Outcome
from servedby.dialects.reading import Reading
from servedby.stats.recovery import Episode
from servedby.upstream.prices import Prices


@dataclass(frozen=True, slots=True)
class Setting:
    """What is the same for every exchange."""

    models: Models
    prices: Prices
    hasher: Hasher
    fits: Fits = field(default_factory=Fits)


@dataclass(slots=True, repr=False)
class ParsedExchange:
    reading: Reading
    lineage: Lineage
    faults: dict[Fault, bool]
    """Each fault that it could have shown, and whether it did."""
    setting: Setting
    exchange: Exchange = field(init=False)
    target: Target = field(init=False)
    is_own_answer: bool = field(init=False)
    """A whole answer, from the target's model as far as the names tell.

    Another model differs in all sorts of ways, and that is one incident, not many.
    """

    def __post_init__(self) -> None:
        exchange = self.exchange = self.reading.exchange
        self.target = exchange.target
        is_other_model = exchange.identity.is_mismatch or exchange.identity is Identity.ALLOWED
        self.is_own_answer = exchange.outcome is Outcome.OK and not is_other_model


type Check = Callable[[ParsedExchange, Memory], Iterator[Signal]]


def found(exchange: Exchange, memory: Memory, finding: Finding) -> Finding:
    """Count a fault that any single exchange can show, and add the tally to its evidence."""
    episode = memory.own(exchange.target, finding.detector, Episode)
    episode.fault()
    tally = {"request_id": exchange.request_id, "faults": episode.faults, "of": episode.trials}
    return replace(finding, evidence={**finding.evidence, **tally})


def not_found(target: Target, memory: Memory, detector: str) -> Iterator[Signal]:
    """Count an exchange that could have shown the fault, and did not."""
    if memory.own(target, detector, Episode).clean():
        yield Recovery(detector)
