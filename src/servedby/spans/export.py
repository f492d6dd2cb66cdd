"""An incident as a span, inside the trace of its evidence if there is one."""

import hashlib
from urllib.parse import unquote, urlsplit

from servedby.dialects.fields import Json, as_objects, dig

_NANOSECONDS = 10**9
_INCIDENT_KEYS = ("id", "kind", "cause", "severity", "state", "since")


def traces_url(url: str) -> str:
    """A bare address means the usual path, as in OTEL_EXPORTER_OTLP_ENDPOINT."""
    parts = urlsplit(url)
    return url if parts.path.strip("/") else parts._replace(path="/v1/traces").geturl()


def headers_in(text: str | None) -> dict[str, str]:
    """They are written as in OTEL_EXPORTER_OTLP_HEADERS. The error quotes nothing."""
    pairs = [each.partition("=") for each in (text or "").split(",") if each.strip()]
    headers = {name.strip().lower(): unquote(value).strip() for name, _, value in pairs}
    is_valid = (
        name.isascii() and name.replace("-", "_").isidentifier() and value and value.isprintable()
        for name, value in headers.items()
    )
    if not all(is_valid):
        raise ValueError("write headers as name=value,name=value")
    return headers


def request_for(notification_id: str, text: str, payload: Json, time: float) -> bytes:
    """Every retry has the same ids. No attribute is of `gen_ai`, or it would count as a call."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    incident, request = payload["incident"] or {}, ExportTraceServiceRequest()
    of_resource = request.resource_spans.add()
    of_resource.resource.attributes.add(key="service.name").value.string_value = "servedby"
    of_scope = of_resource.scope_spans.add()
    of_scope.scope.name = "servedby"

    findings = as_objects(incident.get("findings"))
    traced = [each["evidence"] for each in findings if dig(each, "evidence", "trace_id")]
    evidence = traced[-1] if traced else {}
    seed = repr((notification_id, payload["target"], incident.get("opened_at")))
    own_ids = hashlib.sha256(seed.encode(errors="replace")).digest()
    span = of_scope.spans.add(
        trace_id=bytes.fromhex(evidence.get("trace_id", "")) or own_ids[:16],
        span_id=own_ids[16:24],
        parent_span_id=bytes.fromhex(evidence.get("span_id", "")),
        name=f"servedby {incident.get('kind', 'probes')} {payload['event']}",
        kind="SPAN_KIND_INTERNAL",
        start_time_unix_nano=int(time * _NANOSECONDS),
        end_time_unix_nano=int(time * _NANOSECONDS),
    )
    if incident.get("state") == "open" and incident["severity"] != "info":
        span.status.code, span.status.message = span.status.STATUS_CODE_ERROR, _valid(text)
    attributes = {"event": payload["event"], "text": text, **payload["target"]}
    attributes |= {f"incident.{key}": incident.get(key) for key in _INCIDENT_KEYS}
    attributes["apps"] = ",".join(incident.get("apps") or ())
    for key, value in attributes.items():
        if value:
            span.attributes.add(key=f"servedby.{key}").value.string_value = _valid(value)
    for finding in findings:
        event = span.events.add(name="servedby.finding", time_unix_nano=span.end_time_unix_nano)
        for key in ("kind", "text", "strength", "first_at", "last_at"):
            event.attributes.add(key=f"servedby.{key}").value.string_value = _valid(finding[key])
    return request.SerializeToString()


def _valid(value: object) -> str:
    return str(value).encode(errors="replace").decode()
