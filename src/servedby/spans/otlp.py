"""OTLP's request for traces, in protobuf and in JSON, and the answers to it."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson

from servedby.core.limits import is_too_large
from servedby.core.times import DAY_S
from servedby.dialects.fields import Json, as_label, as_object, as_objects, as_text, dig, parse_json
from servedby.spans.span import SIGNS_OF_A_CALL, Event, Span, is_a_call

PROTOBUF, JSON = "application/x-protobuf", "application/json"
REJECTED = "a span of a model call has no valid ids or times"

_STATUS_ERROR = 2
_MAX_DEPTH = 16
_IDS = re.compile(r"(?!0{32})[0-9a-f]{32} (?!0{16})[0-9a-f]{16}")
_INTEGER = re.compile(r"-?[0-9]{1,20}")


class NotOtlpError(ValueError):
    """The message never quotes the input."""


class TooLargeError(NotOtlpError):
    pass


@dataclass(slots=True)
class Decoded:
    spans: list[Span] = field(default_factory=list)
    """Only those of model calls."""
    rejected: int = 0

    def add(self, span: Span) -> None:
        if not is_a_call(span.attributes):
            return
        has_times = 0 < span.time <= span.end_time < time.time() + DAY_S
        if has_times and _IDS.fullmatch(f"{span.trace_id} {span.span_id}"):
            self.spans.append(span)
        else:
            self.rejected += 1


def from_protobuf(body: bytes) -> Decoded:
    # Imported here: a worker that takes no spans should not pay for protobuf.
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request, decoded = ExportTraceServiceRequest.FromString(body), Decoded()
    except DecodeError:
        raise NotOtlpError("it is not an OTLP request for traces in protobuf") from None
    for of_resource in request.resource_spans:
        resource = _protobuf_pairs(of_resource.resource.attributes)
        for of_scope in of_resource.scope_spans:
            for span in of_scope.spans:
                if any(pair.key in SIGNS_OF_A_CALL for pair in span.attributes):
                    decoded.add(_protobuf_span(span, resource, of_scope.scope))
    return decoded


def from_json(body: bytes | str) -> Decoded:
    if is_too_large(body if isinstance(body, bytes) else body.encode(errors="replace")):
        raise TooLargeError("it holds too many values")
    if not isinstance(request := parse_json(body), dict):
        raise NotOtlpError("it is not valid JSON, or not a JSON object")
    if "resource_spans" in request:
        raise NotOtlpError("OTLP's JSON spells its keys like resourceSpans, not resource_spans")
    decoded = Decoded()
    for of_resource in _members(request, "resourceSpans"):
        resource = _json_pairs(dig(of_resource, "resource", "attributes"))
        for of_scope in _members(of_resource, "scopeSpans"):
            for span in _members(of_scope, "spans"):
                keys = (as_text(pair.get("key")) for pair in _members(span, "attributes"))
                if not SIGNS_OF_A_CALL.isdisjoint(keys):
                    decoded.add(_json_span(span, resource, as_object(of_scope.get("scope"))))
    return decoded


def success(content_type: str, rejected: int) -> bytes:
    if content_type == JSON:
        partial = {"rejectedSpans": str(rejected), "errorMessage": REJECTED}
        return orjson.dumps({"partialSuccess": partial} if rejected else {})
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    answer = ExportTraceServiceResponse()
    if rejected:
        answer.partial_success.rejected_spans = rejected
        answer.partial_success.error_message = REJECTED
    return answer.SerializeToString()


def failure(content_type: str, message: str) -> bytes:
    """A `google.rpc.Status`."""
    if content_type == JSON:
        return orjson.dumps({"message": message})
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    # Both have their message as field 2, which saves a dependency on all of Google's messages.
    return ExportTracePartialSuccess(error_message=message).SerializeToString()


def _protobuf_span(span: Any, resource: Json, scope: Any) -> Span:
    return Span(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id[:8].hex(),
        time=span.start_time_unix_nano / 1e9,
        end_time=span.end_time_unix_nano / 1e9,
        attributes=_protobuf_pairs(span.attributes),
        events=[
            Event(each.name, each.time_unix_nano / 1e9, _protobuf_pairs(each.attributes))
            for each in span.events
        ],
        has_dropped_any=bool(span.dropped_attributes_count or span.dropped_events_count),
        has_failed=span.status.code == _STATUS_ERROR,
        status_message=span.status.message,
        resource=resource,
        scope=as_label(scope.name) or "unnamed",
        scope_version=as_label(scope.version) or "",
    )


def _protobuf_pairs(pairs: Iterable[Any], depth: int = 0) -> Json:
    return {pair.key: _protobuf_value(pair.value, depth) for pair in pairs}


def _protobuf_value(value: Any, depth: int) -> Any:
    match value.WhichOneof("value") if depth < _MAX_DEPTH else None:
        case "string_value" | "int_value" | "double_value" | "bool_value" as kind:
            return getattr(value, kind)
        case "array_value":
            return [_protobuf_value(each, depth + 1) for each in value.array_value.values]
        case "kvlist_value":
            return _protobuf_pairs(value.kvlist_value.values, depth + 1)
    return None


def _members(holder: Json, key: str) -> list[Json]:
    """A list of another shape would lose spans without a word."""
    members = [] if holder.get(key) is None else holder[key]
    if not isinstance(members, list) or not all(isinstance(each, dict) for each in members):
        raise NotOtlpError(f"{key} is not a list of objects")
    return members


def _json_span(span: Json, resource: Json, scope: Json) -> Span:
    dropped = (span.get("droppedAttributesCount"), span.get("droppedEventsCount"))
    return Span(
        trace_id=as_text(span.get("traceId")).lower(),
        span_id=as_text(span.get("spanId")).lower(),
        parent_id=(as_label(span.get("parentSpanId")) or "")[:16].lower(),
        time=_seconds(span.get("startTimeUnixNano")),
        end_time=_seconds(span.get("endTimeUnixNano")),
        attributes=_json_pairs(span.get("attributes")),
        events=[
            Event(
                as_text(each.get("name")),
                _seconds(each.get("timeUnixNano")),
                _json_pairs(each.get("attributes")),
            )
            for each in as_objects(span.get("events"))
        ],
        has_dropped_any=any(map(_integer, dropped)),
        has_failed=dig(span, "status", "code") in (_STATUS_ERROR, "2", "STATUS_CODE_ERROR"),
        status_message=as_text(dig(span, "status", "message")),
        resource=resource,
        scope=as_label(scope.get("name")) or "unnamed",
        scope_version=as_label(scope.get("version")) or "",
    )


def _json_pairs(pairs: Any, depth: int = 0) -> Json:
    return {
        as_text(pair.get("key")): _json_value(pair.get("value"), depth)
        for pair in as_objects(pairs)
    }


def _json_value(value: Any, depth: int) -> Any:
    match value if depth < _MAX_DEPTH else None:
        case {"stringValue": str(plain)}:
            return plain
        case {"boolValue": bool(plain)} | {"doubleValue": int(plain) | float(plain)}:
            return plain
        case {"intValue": number}:
            return _integer(number)
        case {"arrayValue": dict(array)}:
            return [_json_value(each, depth + 1) for each in as_objects(array.get("values"))]
        case {"kvlistValue": dict(pairs)}:
            return _json_pairs(pairs.get("values"), depth + 1)
    return None


def _integer(value: Any) -> int | None:
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else None
    return int(value) if isinstance(value, int | float) and abs(value) < 2**64 else None


def _seconds(nanoseconds: Any) -> float:
    return (_integer(nanoseconds) or 0) / 1e9
