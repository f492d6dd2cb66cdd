"""Findings get typed fields, in place of keys in their evidence. Their text stays as it was."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_MEASURED_IN_TRAFFIC = (
    "output_drift",
    "input_drift",
    "cache",
    "reasoning_length",
    "reasoning_spike",
)
_DIRECTIONS = ("downgraded", "upgraded", "rerouted")


def upgrade() -> None:
    op.add_column("incidents", sa.Column("content", sa.JSON()))
    op.add_column("findings", sa.Column("content", sa.JSON()))
    op.add_column("baselines", sa.Column("retired_at", sa.Double()))
    op.add_column("probe_rounds", sa.Column("phrases", sa.JSON()))

    db, tables = op.get_bind(), sa.MetaData()
    incidents, findings = (sa.Table(n, tables, autoload_with=db) for n in ("incidents", "findings"))
    onsets: dict[int, dict[str, Any]] = {}
    for row in db.execute(sa.select(findings).order_by(findings.c.id)).all():
        content = _finding(row)
        onsets.setdefault(row.incident_id, content["onset"])
        db.execute(findings.update().where(findings.c.id == row.id), {"content": content})
    for row in db.execute(sa.select(incidents)).all():
        content = {"what": _verbatim(row.summary, {}), "onset": {"time": row.opened_at}}
        content["onset"] = onsets.get(row.id, content["onset"])
        db.execute(incidents.update().where(incidents.c.id == row.id), {"content": content})


def _verbatim(text: str, evidence: dict[str, Any]) -> dict[str, Any]:
    return {"code": "verbatim", "params": evidence | {"text": text}}


def _finding(row: sa.Row[Any]) -> dict[str, Any]:
    evidence, strength = row.evidence, _strength(row)
    direction = evidence.get("verdict") if evidence.get("verdict") in _DIRECTIONS else None
    named = evidence.get("served_model") or next(iter(evidence.get("probabilities", ())), None)
    if row.kind == "request_changed" and row.severity != "info":
        named = evidence["changes"]["model"][1] if "changes" in evidence else ""
    elif direction is None:
        named = None
    onset = {"time": row.first_at, "is_estimate": strength != "seen"}
    return {
        "detector": row.detector,
        "kind": row.kind,
        "what": _verbatim(row.summary, evidence),
        "onset": onset | {"bad": evidence.get("faults"), "of": evidence.get("of")},
        "cause": row.cause,
        "rests_on": evidence.get("rests_on", "traffic"),
        "strength": strength,
        "named_model": named,
        "direction": direction,
        "conversation": evidence.get("conversation"),
        "is_confined": row.detector == "fork",
        "fault": evidence.get("fault"),
    }


def _strength(row: sa.Row[Any]) -> str:
    if row.evidence.get("rests_on") not in ("probes", "reference"):
        return "measured" if row.detector in _MEASURED_IN_TRAFFIC else "seen"
    if row.severity != "critical":
        return "measured"
    return "decisive" if "rules" in row.evidence else "repeated"
