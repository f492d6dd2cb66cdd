"""Reasoning effort and service tier, where the response says what was really used."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from servedby.checks.base import ParsedExchange, found, not_found
from servedby.checks.memory import Memory
from servedby.core.findings import Signal
from servedby.core.phrases import phrase
from servedby.core.words import Kind

_EFFORTS = {"none": 0, "minimal": 0, "low": 1, "medium": 2, "high": 3, "xhigh": 4, "max": 5}
# `auto` is absent: asked for, it permits any tier, and in an answer it names none.
_TIERS = {"flex": 0, "default": 1, "standard": 1, "priority": 2, "fast": 2, "ultrafast": 3}


@dataclass(slots=True)
class _Shortfall:
    asked_rank: int = 0


def check_effort(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    asked, used = seen.exchange.requested_effort, seen.exchange.served_effort
    return _check(seen, memory, Kind.EFFORT_LOWERED, "effort", _EFFORTS, asked, used)


def check_tier(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    # The ChatGPT backend answers `default` to priority requests, and what that means is disputed.
    if seen.reading.is_to_chatgpt:
        return iter(())
    asked, used = seen.exchange.requested_tier, seen.exchange.served_tier
    return _check(seen, memory, Kind.TIER_CHANGED, "tier", _TIERS, asked, used)


def _check(
    seen: ParsedExchange,
    memory: Memory,
    kind: Kind,
    setting: str,
    ranks: Mapping[str, int],
    asked: str | None,
    used: str | None,
) -> Iterator[Signal]:
    if not (seen.is_own_answer and asked and used and asked in ranks and used in ranks):
        return
    shortfall = memory.own(seen.target, f"{kind}:asked", _Shortfall)
    if ranks[used] < ranks[asked]:
        shortfall.asked_rank = ranks[asked]
        what = phrase("settings.lowered", setting=setting, requested=asked, served=used)
        yield found(seen.exchange, memory, seen.finding(kind, kind, what))
    elif ranks[asked] >= shortfall.asked_rank:  # Granting less than was refused proves nothing.
        yield from not_found(seen.target, memory, kind)
