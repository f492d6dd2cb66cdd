"""What `run` says before its program starts, and after it has ended."""

from collections import Counter
from pathlib import Path

from servedby.actions import glance
from servedby.cli.output import local_time, told
from servedby.config import Config
from servedby.core.exchange import Exchange
from servedby.core.findings import Incident
from servedby.store import Connection, exchanges, gaps, incidents, unprobed
from servedby.text.markup import printable

_LINES_SHOWN = 5
_SENDERS = ("codex", "claude", "gemini")


def about_probing(config: Config, command: tuple[str, ...]) -> str | None:
    """Only its first request shows how a program signs in, and by then the screen is its own."""
    if not config.probes.enabled:
        return None
    program = Path(command[0]).stem
    sender = program if program in _SENDERS else None
    through = [
        each.model
        for each in config.targets
        if (each.sender == sender if sender and each.sender else not each.base_url)
    ]
    if through:
        return told("probing_through", models=through)
    return told("probing_needs_a_key", sender=sender) if config.probes.borrow_keys else None


def summary(
    db: Connection, started_at: float, known_bypasses: list[str], *, is_shared: bool, probing: bool
) -> list[str]:
    results: Counter[str] = Counter()
    used = set()
    for each in exchanges.listed(db, since=started_at):
        results[_result(each)] += 1
        used.add(each.target)
    current = glance.gravest_first(incidents.current(db, started_at))
    new = [each for each in current if each.opened_at >= started_at]
    earlier = [each for each in current if each.opened_at < started_at]
    earlier.sort(key=lambda each: each.target not in used)
    missed = [
        told("run_gap", host=gap.host, why=gap.explanation) for gap in gaps.listed(db, started_at)
    ]
    if results:
        counts = {"exchanges": results.total(), "incidents": len(new), "earlier": len(earlier)}
        lines = [told("run_summary", **counts)]
        lines += _some([f"{count} × {result}" for result, count in results.most_common()])
    else:
        lines = [told("run_saw_nothing"), *known_bypasses]
        lines += [] if known_bypasses or missed else [told("ask_the_doctor")]
    lines += _some([_incident(each, is_new=True) for each in new])
    lines += _some([_incident(each, is_new=False) for each in earlier])
    lines += _some(missed)
    reasons = unprobed.of_all(db) if probing else {}
    lines += _some(
        [
            told("note", target=target, is_earlier=False, note=told(reason))
            for target, reason in reasons.items()
            if reason and target in used
        ]
    )
    lines += [told("run_shared")] * bool(is_shared and results)
    lines += [told("see_report")] * bool(current)
    return list(map(printable, lines))


def _result(exchange: Exchange) -> str:
    asked, failure = exchange.target.model, glance.failure_of(exchange)
    # An answer that broke off may still have named another model.
    served = exchange.served_model if not failure or exchange.identity.is_mismatch else None
    return told(
        "run_result", asked=asked, served=served, identity=exchange.identity, failure=failure
    )


def _incident(incident: Incident, *, is_new: bool) -> str:
    since = None if is_new else local_time(incident.opened_at)
    return told("run_incident", incident=incident, since=since)


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _LINES_SHOWN
    return [*lines[:_LINES_SHOWN], told("and_more", count=more)] if more > 1 else lines
