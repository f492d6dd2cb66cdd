"""What the upstream itself says about which model answered."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from servedby.checks.base import ParsedExchange, found, not_found
from servedby.checks.memory import Memory
from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Signal
from servedby.core.recent import remember
from servedby.core.times import DAY_S
from servedby.core.words import Identity, Kind, Severity
from servedby.identity.compare import compare_names
from servedby.identity.names import parse_name

_WHAT_ANSWERED = {
    Identity.DOWNGRADED: "a smaller or older model",
    Identity.UPGRADED: "a larger or newer model",
    Identity.REROUTED: "a different model",
}
# An upstream may treat apps and probes differently, so neither clears the other.
_DETECTORS = {False: "names", True: "probe_names"}
# During a rollout both snapshots answer. One that returns after longer than this is news again.
_ROLLOUT_S = 3 * DAY_S
_MAX_RESOLUTIONS = 32


def check_names(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    for signal in mismatch_signals(seen.exchange, memory, is_probe=False):
        # Only a conversation that names itself can be halted.
        if isinstance(signal, Finding) and seen.reading.client.conversation_id:
            named = {"conversation": seen.lineage.conversation}
            signal = replace(signal, evidence={**signal.evidence, **named})
        yield signal


def check_snapshot(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    return snapshot_signals(seen.exchange, memory)


def mismatch_signals(exchange: Exchange, memory: Memory, *, is_probe: bool) -> Iterator[Signal]:
    if exchange.identity.is_mismatch:
        yield found(exchange, memory, mismatch_finding(exchange, is_probe=is_probe))
    elif exchange.identity is not Identity.UNREPORTED:
        yield from not_found(exchange.target, memory, _DETECTORS[is_probe])


def mismatch_finding(exchange: Exchange, *, is_probe: bool) -> Finding:
    target, identity = exchange.target, exchange.identity
    return Finding(
        detector=_DETECTORS[is_probe],
        kind=Kind.MODEL_MISMATCH,
        severity=Severity.WARNING if identity is Identity.UPGRADED else Severity.CRITICAL,
        summary=(
            f"{'A probe on account' if is_probe else 'Account'} {target.account} asked for "
            f"{target.model}, and {exchange.served_model} answered: {_WHAT_ANSWERED[identity]}."
        ),
        evidence={"verdict": identity, "served_model": exchange.served_model, "rests_on": "names"},
    )


@dataclass(slots=True)
class _Resolutions:
    last_seen: dict[str, float] = field(default_factory=dict)


def snapshot_signals(exchange: Exchange, memory: Memory) -> Iterator[Signal]:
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
            severity=Severity.INFO,
            summary=f"{exchange.target.model or 'It'} now resolves to {served}, not {previous}.",
            evidence={"before": previous, "after": served, "request_id": exchange.request_id},
            is_event=True,
        )


@lru_cache(maxsize=4096)
def _is_echo(served: str, requested: str) -> bool:
    return parse_name(served) == parse_name(requested)


def _is_same_release(one: str, other: str) -> bool:
    return one == other or compare_names(one, other) is compare_names(other, one) is Identity.SAME
