"""The upstream itself names another model than the one that was asked for."""

from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.words import Identity, Kind, Severity
from servedby.stats.recovery import Episode

_WHAT_ANSWERED = {
    Identity.DOWNGRADED: "a smaller or older model",
    Identity.UPGRADED: "a larger or newer model",
    Identity.REROUTED: "a different model",
}


def check_names(exchange: Exchange, episode: Episode, detector: str) -> Signal | None:
    if exchange.identity is Identity.UNREPORTED:
        return None
    if not exchange.identity.is_mismatch:
        return Recovery(detector) if episode.clean() else None
    episode.fault()
    target = exchange.target
    return Finding(
        detector=detector,
        kind=Kind.MODEL_MISMATCH,
        severity=Severity.WARNING if exchange.identity is Identity.UPGRADED else Severity.CRITICAL,
        summary=(
            f"Account {target.account} asked for {target.model}, and {exchange.served_model} "
            f"answered: {_WHAT_ANSWERED[exchange.identity]}."
        ),
        evidence={
            "identity": exchange.identity,
            "served_model": exchange.served_model,
            "request_id": exchange.request_id,
            "mismatches": episode.faults,
            "exchanges": episode.trials,
        },
    )
