"""What the upstream itself says about which model answered."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from servedby.checks.base import ParsedExchange, found, not_found
from servedby.checks.memory import Memory
from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Onset, Recount, Recovery, Signal
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.times import DAY_S
from servedby.core.words import Evidence, Identity, Kind
from servedby.identity.compare import compare_names
from servedby.identity.names import parse_name
from servedby.stats.recovery import Episode
from servedby.store import actions

# An upstream may treat apps and probes differently, so each has a detector of its own.
_OF_APPS, _OF_PROBES = "names", "probe_names"
_FAULTS_TO_SPEAK_FOR_APPS = 3
# During a rollout both snapshots answer. One that returns after longer than this is news again.
_ROLLOUT_S = 3 * DAY_S
_MAX_RESOLUTIONS = 32


def check_names(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    exchange, target = seen.exchange, seen.target
    for detector, is_fault in _trials(exchange, _OF_APPS):
        episode = memory.own(target, detector, Episode)
        if is_fault:
            # Only a conversation that names itself can be halted.
            named = seen.lineage.conversation if seen.reading.client.conversation_id else None
            finding = replace(mismatch_finding(exchange, detector), conversation=named)
            yield found(exchange, memory, finding)
        elif episode.faults and actions.is_withheld(memory.db, target):
            # The requests that still pass are not the ones that were withheld.
            episode.clean_between += 1
            yield Recount(detector, episode.faults, episode.trials)
        elif episode.faults:
            yield from not_found(target, memory, detector)


def check_snapshot(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    return _snapshot_signals(seen.exchange, memory)


def check_probe_names(exchange: Exchange, memory: Memory) -> Iterator[Signal]:
    target = exchange.target
    for detector, is_fault in _trials(exchange, _OF_PROBES):
        if is_fault:
            yield found(exchange, memory, mismatch_finding(exchange, detector))
            continue
        own, of_apps = (memory.own(target, each, Episode) for each in (detector, _OF_APPS))
        # Probes speak for withheld apps only if they met the other model about as often.
        fared_alike = own.faults >= _FAULTS_TO_SPEAK_FOR_APPS and own.rate >= of_apps.rate / 2
        for signal in not_found(target, memory, detector):
            yield signal
            has_ended = signal == Recovery(_OF_PROBES)
            if has_ended and fared_alike and actions.is_withheld(memory.db, target):
                of_apps.end()
                yield Recovery(_OF_APPS)
    yield from _snapshot_signals(exchange, memory)


def _trials(exchange: Exchange, detector: str) -> Iterator[tuple[str, bool]]:
    """Upgrades have a detector apart, so that one never takes the place of a downgrade."""
    if (identity := exchange.identity) is not Identity.UNREPORTED:
        yield detector, identity.is_mismatch and identity is not Identity.UPGRADED
        yield f"{detector}:upgraded", identity is Identity.UPGRADED


def mismatch_finding(exchange: Exchange, detector: str = _OF_PROBES) -> Finding:
    return Finding(
        detector=detector,
        kind=Kind.MODEL_MISMATCH,
        what=phrase(
            "names.mismatch",
            requested_model=exchange.target.model,
            served_model=exchange.served_model,
            verdict=exchange.identity,
            account=exchange.target.account,
            is_probe=detector.startswith(_OF_PROBES),
        ),
        onset=Onset(exchange.time),
        rests_on=Evidence.NAMES,
        named_model=exchange.served_model,
        direction=exchange.identity,
    )


@dataclass(slots=True)
class _Resolutions:
    last_seen: dict[str, float] = field(default_factory=dict)


def _snapshot_signals(exchange: Exchange, memory: Memory) -> Iterator[Signal]:
    served = exchange.served_model
    if exchange.identity not in (Identity.SAME, Identity.OPAQUE) or not served:
        return
    # The requested name, echoed or respelt, says nothing about what it resolves to.
    if _is_echo(served, exchange.target.model):
        return
    known = memory.shared(exchange.target, "resolutions", _Resolutions).last_seen
    previous = next(reversed(known), None)
    is_news = (
        previous is not None
        and previous != served
        and not any(
            known[previous] - time < _ROLLOUT_S and _is_same_release(name, served)
            for name, time in known.items()
        )
    )
    remember(known, served, exchange.time, _MAX_RESOLUTIONS)
    if previous and is_news:
        yield Finding(
            detector="snapshot",
            kind=Kind.SNAPSHOT_CHANGED,
            what=phrase(
                "names.snapshot",
                requested_model=exchange.target.model,
                before=previous,
                after=served,
                request_id=exchange.request_id,
            ),
            onset=Onset(exchange.time),
            rests_on=Evidence.NAMES,
            is_event=True,
        )


@lru_cache(maxsize=4096)
def _is_echo(served: str, requested: str) -> bool:
    return parse_name(served) == parse_name(requested)


def _is_same_release(one: str, other: str) -> bool:
    return one == other or compare_names(one, other) is compare_names(other, one) is Identity.SAME
