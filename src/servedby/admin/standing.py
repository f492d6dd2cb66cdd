"""What both the overview and a target's own page say of a target."""

from typing import Any

from servedby.core.findings import Finding
from servedby.core.phrases import Language
from servedby.core.words import Cause, Evidence, Kind, Severity
from servedby.reports.records import status_record
from servedby.verdicts.judge import Group
from servedby.verdicts.status import Status


def standing_record(status: Status, language: Language) -> dict[str, Any]:
    gravest = gravest_group(status)
    return status_record(status, language) | {
        "severity": gravest and gravest.severity,
        "kind": gravest and gravest.findings[0].kind,
        "substitutes": sorted({each.named_model or "" for each in allowable(status)}),
    }


def gravest_group(status: Status) -> Group | None:
    """Of what the upstream is accused of."""
    accusing = [
        each
        for each in status.ruling.groups
        if each.findings[0].cause is Cause.UPSTREAM and each.severity is not Severity.INFO
    ]
    return max(accusing, key=lambda each: each.severity.rank, default=None)


def allowable(status: Status) -> list[Finding]:
    """The findings that an entry of `models.allow` would end."""
    return [
        each
        for each in status.findings
        if each.kind is Kind.MODEL_MISMATCH and each.rests_on is Evidence.NAMES
        # In the config a `*` stands for any text, so such a name would allow more than itself.
        if each.named_model and "*" not in each.named_model + status.record.target.model
    ]
