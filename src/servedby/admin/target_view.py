"""One target with its charts, and one probe round with its answers."""

from collections import Counter
from typing import Any

from servedby.admin.context import not_found
from servedby.core.exchange import Target
from servedby.core.phrases import Language
from servedby.core.rounds import Round
from servedby.core.times import iso
from servedby.reports.records import canary_record, round_record, status_record, turn_records
from servedby.stats.splits import tally
from servedby.store import Connection, drift, incidents, rounds, states, targets
from servedby.verdicts.records import incident_record
from servedby.verdicts.status import Status, statuses

_MAX_INCIDENTS = 20
_MAX_ROUNDS = 15
_CANARY_ROUNDS = 30
_FINGERPRINT_ROUNDS = 4
_CELLS_SHOWN = 6
_ANSWERS_SHOWN = 4


def status_of(db: Connection, target_id: int, now: float) -> Status:
    for status in statuses(db, now, [target_id]):
        return status
    raise not_found("target")


def target_page(db: Connection, target_id: int, now: float, language: Language) -> dict[str, Any]:
    status = status_of(db, target_id, now)
    target, latest = status.record.target, {each.probe: each for each in status.valid_rounds}
    # What came before the user accepted a change says nothing of now.
    current = {each.probe: each for each in status.current_rounds}
    naming = next(
        (r for r in reversed(status.current_rounds) if "probabilities" in r.figures), None
    )
    canary = latest.get("canary") or latest.get("tasks")
    return status_record(status, language) | {
        "incidents": [
            incident_record(each, incidents.findings_of(db, each.id), language)
            for each in reversed(incidents.of_target(db, target_id)[-_MAX_INCIDENTS:])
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


def round_page(db: Connection, round_id: int, language: Language) -> dict[str, Any]:
    if (round_ := rounds.get(db, round_id)) is None:
        raise not_found("probe round")
    [record] = targets.listed(db, [round_.target_id])
    return round_record(round_, language) | {
        "target_id": record.id,
        "host": record.target.host,
        "model": record.target.model,
        "change_score": round_.change_score,
        "candidates": round_.figures.get("probabilities", {}),
        "turns": turn_records(round_, rounds.compared_with(db, record.target, round_)),
    }
