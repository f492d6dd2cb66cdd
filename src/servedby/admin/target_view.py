"""One target with its incidents, their evidence, and its charts."""

from collections import Counter
from typing import Any

from servedby.admin.context import AdminContext, not_found
from servedby.admin.contrasts import contrasts
from servedby.admin.obstacles import standing_obstacle
from servedby.admin.standing import standing_record
from servedby.admin.timeline_view import mark_record, timeline
from servedby.core.exchange import Target
from servedby.core.findings import Incident
from servedby.core.lacks import SPANS
from servedby.core.phrases import Language
from servedby.core.rounds import FORK, Round
from servedby.core.times import iso
from servedby.core.words import PROBE_NAMES
from servedby.messages import say
from servedby.reports.records import canary_record, round_record
from servedby.stats.splits import tally
from servedby.store import Connection, drift, incidents, rounds, states, timelines
from servedby.store.incidents import FindingRecord
from servedby.verdicts.records import incident_record, onset_record
from servedby.verdicts.status import Status, statuses

_MAX_INCIDENTS = 20
_MAX_ROUNDS = 15
_CANARY_ROUNDS = 30
_FINGERPRINT_ROUNDS = 4
_CELLS_SHOWN = 6
_ANSWERS_SHOWN = 4
_ROUNDS_LINKED = 2
_ALL_PROBES = (*PROBE_NAMES, FORK)


def status_of(db: Connection, target_id: int, now: float) -> Status:
    for status in statuses(db, now, [target_id]):
        return status
    raise not_found("target")


def target_page(
    db: Connection, context: AdminContext, target_id: int, now: float, language: Language
) -> dict[str, Any]:
    status = status_of(db, target_id, now)
    target, latest = status.record.target, {each.probe: each for each in status.valid_rounds}
    # What came before the user accepted a change says nothing of now.
    current = {each.probe: each for each in status.current_rounds}
    naming = next(
        (r for r in reversed(status.current_rounds) if "probabilities" in r.figures), None
    )
    canary = latest.get("canary") or latest.get("tasks")
    is_probed = target.account != SPANS
    obstacle = standing_obstacle(context, target, status.last_rounds, now) if is_probed else None
    every, onset = incidents.of_target(db, target_id), status.ruling.onset
    # However many notes have come since, what is open is shown.
    listed = [e for e in every[:-_MAX_INCIDENTS] if e.resolved_at is None] + every[-_MAX_INCIDENTS:]
    return standing_record(status, language) | {
        "obstacle": obstacle and obstacle.record(language),
        "unchecked_notes": [say(each, language) for each in status.unchecked_notes],
        "timeline": timeline(db, target_id, onset.time if onset else None),
        "incidents": [
            _with_evidence(db, target_id, each, now, language, context.config.trace_url)
            for each in reversed(listed)
        ],
        "rounds": [
            round_record(each, language)
            for each in reversed(rounds.of_target(db, target_id, _MAX_ROUNDS))
        ],
        "canary_trend": [
            canary_record(target, each)
            for each in (rounds.latest_usable(db, canary, _CANARY_ROUNDS) if canary else [])
        ],
        "drift_trace": [
            {"time": iso(time), "output": output, "input": input_}
            for time, output, input_ in states.load(db, target, drift.TRACE, drift.Trace).points
        ],
        "fingerprint": _fingerprint(db, target, current["words"]) if "words" in current else [],
        "candidates": naming.figures["probabilities"] if naming else {},
    }


def _with_evidence(
    db: Connection,
    target_id: int,
    incident: Incident,
    now: float,
    language: Language,
    trace_url: str | None,
) -> dict[str, Any]:
    def evidence(own: FindingRecord) -> dict[str, Any]:
        finding, span = own.finding, (own.finding.onset.time, own.cleared_at or now)
        # The checks of names and marks look at the answers to every probe.
        probes = _ALL_PROBES if finding.what.params.get("is_probe") else [finding.source]
        linked = timelines.faulty_rounds(db, own.target_id, probes, span, _ROUNDS_LINKED)
        return onset_record(finding.onset) | {
            "contrasts": contrasts(finding.what, language),
            "rounds": list(map(mark_record, linked)),
        }

    findings = incidents.findings_of(db, incident.id)
    record = incident_record(incident, findings, language, trace_url)
    record["target_id"] = target_id  # For the button that accepts an app's change.
    for plain, own in zip(record["findings"], findings, strict=True):
        plain |= evidence(own)
    return record


def _fingerprint(db: Connection, target: Target, latest: Round) -> list[dict[str, Any]]:
    """The prompts whose latest answers are furthest from the baseline's."""
    usual = rounds.compared_with(db, target, latest)
    judged = rounds.latest_judged(db, latest, _FINGERPRINT_ROUNDS)
    recent = tally([each.answers for each in judged])
    prompts = {turn.cell: turn.prompt for each in judged for turn in each.transcript}
    cells: list[dict[str, Any]] = []
    for cell in sorted(recent.keys() & usual.keys()):
        before, after = _shares(Counter(usual[cell])), _shares(recent[cell])
        both = before + after
        answers = [
            {"answer": name, "baseline": before[name], "recent": after[name]}
            for name, _ in both.most_common(_ANSWERS_SHOWN)
        ]
        distance = sum(abs(before[name] - after[name]) for name in both) / 2
        cells.append({"prompt": prompts[cell], "distance": distance, "answers": answers})
    return sorted(cells, key=lambda each: -each["distance"])[:_CELLS_SHOWN]


def _shares(counts: Counter[str]) -> Counter[str]:
    """In per cent."""
    return Counter({name: round(100 * count / counts.total()) for name, count in counts.items()})
