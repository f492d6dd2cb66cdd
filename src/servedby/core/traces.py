"""Ids of the user's own traces, so that our evidence can point into them."""

import re
from dataclasses import dataclass

PLACEHOLDER = "{trace_id}"
_TRACEPARENT = re.compile(r"([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?")


@dataclass(frozen=True, slots=True)
class TraceRef:
    trace_id: str
    app: str | None = None

    def url(self, template: str | None) -> str | None:
        return template and template.replace(PLACEHOLDER, self.trace_id)


def trace_id_in(traceparent: str | None) -> str | None:
    """By W3C Trace Context: later versions may add fields, ff is none, and no id is all zeros."""
    if not traceparent or not (found := _TRACEPARENT.fullmatch(traceparent.strip(" \t"))):
        return None
    version, trace_id, parent_id, more = found.groups()
    is_well_formed = version != "ff" and not (version == "00" and more)
    return trace_id if is_well_formed and int(trace_id, 16) and int(parent_id, 16) else None
