"""What a check is given, and the bookkeeping that most checks share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from servedby.checks.drift.fits import Fits
from servedby.checks.lineage import Lineage
from servedby.checks.memory import Memory
from servedby.config.hosts import KnownHosts
from servedby.config.schema import Models
from servedby.core.exchange import Exchange, Target
from servedby.core.findings import Finding, Onset, Recount, Recovery, Signal
from servedby.core.hashing import Hasher
from servedby.core.phrases import Phrase
from servedby.core.words import Fault, Identity, Kind, Outcome
from servedby.dialects.reading import Reading
from servedby.stats.recovery import Episode
from servedby.stats.series import Normal, Sample, mean, start_of_fall, values
from servedby.store.captures import Recorded
from servedby.upstream.prices import Prices


@dataclass(frozen=True, slots=True)
class Setting:
    """What is the same for every exchange."""

    models: Models
    prices: Prices
    hasher: Hasher
    hosts: KnownHosts = field(default_factory=KnownHosts)
    fits: Fits = field(default_factory=Fits)
    app_sources: tuple[str, ...] = ()
    has_login: bool = False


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
    is_counted: bool = field(default=False, init=False)
    """It takes the place of a span of the same call, which the metrics already have."""
    sample: Recorded | None = field(default=None, init=False)
    """Its redacted text, if capture is on and is to keep it."""

    def __post_init__(self) -> None:
        exchange = self.exchange = self.reading.exchange
        self.target = exchange.target
        is_other_model = exchange.identity.is_mismatch or exchange.identity is Identity.ALLOWED
        self.is_own_answer = exchange.outcome is Outcome.OK and not is_other_model

    def finding(self, detector: str, kind: Kind, what: Phrase, **more: Any) -> Finding:
        """One that this very exchange shows."""
        onset = Onset(self.exchange.time)
        return Finding(detector=detector, kind=kind, what=what, onset=onset, **more)


type Check = Callable[[ParsedExchange, Memory], Iterator[Signal]]


def found(exchange: Exchange, memory: Memory, finding: Finding) -> Finding:
    """Count a fault that any single exchange can show, and add the tally to its finding."""
    episode = memory.own(exchange.target, finding.detector, Episode)
    episode.fault()
    bad, of = episode.faults, episode.trials
    what = finding.what.given(request_id=exchange.request_id, faults=bad, of=of)
    return replace(finding, what=what, onset=replace(finding.onset, bad=bad, of=of))


def not_found(target: Target, memory: Memory, detector: str) -> Iterator[Signal]:
    """Count an exchange that could have shown the fault, and did not."""
    episode = memory.own(target, detector, Episode)
    if episode.clean():
        yield Recovery(detector)
    elif episode.faults:
        yield Recount(detector, episode.faults, episode.trials)


def onset_of_fall(window: Sequence[Sample], normal: Normal, now: float) -> Onset:
    since = window[start_of_fall(values(window), normal.mean) :]
    halfway = (mean(since) + normal.mean) / 2
    bad = sum(each.turns for each in since if each.value < halfway)
    began = min((each.time for each in since if each.time), default=now)
    return Onset(began, is_estimate=True, bad=bad, of=sum(each.turns for each in since))
