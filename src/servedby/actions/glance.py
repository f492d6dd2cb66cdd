"""How things stand, in the few words that fit a status bar or a window's title."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import get_args

from servedby import status_line
from servedby.core.datadir import DataDir
from servedby.core.exchange import EVERY, Exchange, Target
from servedby.core.findings import Incident
from servedby.core.phrases import Language, Phrase, phrase
from servedby.core.words import Outcome, Severity, Verdict
from servedby.messages import say
from servedby.store import Connection, exchanges, gaps, incidents, targets
from servedby.store.targets import TargetRecord
from servedby.verdicts.judge import SIGNS_OF_A_SWAP, WORST_FIRST, judge
from servedby.verdicts.status import Status, statuses

# What a model did longer ago says too little of how it answers now.
_RECENT_S = 3600.0
_MAX_JUDGED = 20
_MAX_NAME_CHARS = 40
# A prompt or tmux would take others for commands or formats: $(…), `…`, %…, #[…].
_UNSAFE = re.compile(r"[^\w .:/@+-]")


def publish(db: Connection, data_dir: DataDir, now: float) -> None:
    """Raises OSError."""
    records = sorted(targets.listed(db), key=lambda each: -each.last_seen_at)
    alarm = _open_alarm(db, records)
    lines = {
        "watching": phrase("line", what=alarm or _recent_traffic(db, records, now)),
        "stale": phrase("line.earlier", state=phrase("line.stale"), alarm=alarm),
        "off": phrase("line.earlier", state=phrase("line.off"), alarm=alarm),
    }
    languages = get_args(Language.__value__)
    status_line.write(
        data_dir.root,
        {state: {each: say(line, each) for each in languages} for state, line in lines.items()},
    )


def needs_attention(incident: Incident) -> bool:
    is_settled = incident.is_acknowledged and incident.resolved_at is not None
    return incident.severity is not Severity.INFO and not is_settled


def alarm_of(db: Connection, pressing_first: list[Incident]) -> Phrase:
    incident = pressing_first[0]
    findings = incidents.findings_of(db, incident.id)
    verdict = judge(each.finding for each in findings if each.cleared_at is None).verdict
    # "Suspicious" says less than the kind does.
    is_telling = verdict not in (Verdict.SUSPICIOUS, Verdict.LEARNING, Verdict.MATCH)
    return phrase(
        "line.alarm",
        name=_name(incident.target),
        verdict=verdict if is_telling and incident.kind in SIGNS_OF_A_SWAP else None,
        kind=incident.kind,
        id=incident.id,
        more=len(pressing_first) - 1,
    )


def gravest_first(listed: Iterable[Incident]) -> list[Incident]:
    return sorted(listed, key=lambda each: (-each.severity.rank, -each.opened_at))


def failure_of(exchange: Exchange) -> Phrase | None:
    """How it ended, if that was not with an answer."""
    if exchange.outcome is Outcome.OK:
        return None
    status = exchange.status if (exchange.status or 0) >= 300 else None
    code = None if exchange.error in ("error", str(status)) else _plain(exchange.error or "")
    return phrase("line.failure", outcome=exchange.outcome, status=status, code=code)


def _open_alarm(db: Connection, latest_first: list[TargetRecord]) -> Phrase | None:
    """A model that the user has left must not hide what is wrong with the one in use."""
    listed = gravest_first(filter(needs_attention, incidents.listed(db, only_open=True)))
    since = latest_first[0].last_seen_at - _RECENT_S if latest_first else 0
    left = {each.target for each in latest_first if each.last_seen_at < since}
    return alarm_of(db, sorted(listed, key=lambda each: each.target in left)) if listed else None


def _recent_traffic(db: Connection, latest_first: list[TargetRecord], now: float) -> Phrase:
    ids = [each.id for each in latest_first if each.last_seen_at > now - _RECENT_S]
    has_gaps = bool(gaps.listed(db, since=now - _RECENT_S))
    if not ids:
        return phrase("line.quiet", has_gaps=has_gaps)
    shown = min(statuses(db, now, ids[:_MAX_JUDGED]), key=_doubts_then_latest)
    target, ruling = shown.record.target, shown.ruling
    for latest in exchanges.listed(db, since=shown.record.last_seen_at, limit=1, **asdict(target)):
        # Users interrupt their agents all the time.
        if latest.outcome is not Outcome.ABORTED and (failure := failure_of(latest)):
            return phrase("line.failing", name=_name(target), failure=failure)
    return phrase(
        "line.verdict",
        name=_name(target),
        verdict=ruling.verdict,
        detail=ruling.detail if ruling.verdict is Verdict.MATCH else None,
        has_gaps=has_gaps,
    )


def _doubts_then_latest(status: Status) -> tuple[int, float]:
    rank = min(WORST_FIRST.index(status.ruling.verdict), WORST_FIRST.index(Verdict.MATCH))
    return rank, -status.record.last_seen_at


def _name(target: Target) -> str:
    return _plain(target.host if target.model in ("", EVERY) else target.model)


def _plain(text: str) -> str:
    kept = text if len(text) <= _MAX_NAME_CHARS else f"...{text[3 - _MAX_NAME_CHARS :]}"
    return _UNSAFE.sub("_", kept)
