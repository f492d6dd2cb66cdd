"""Turns a capture into an exchange."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from servedby.core.capture import Capture
from servedby.core.exchange import Exchange, Target
from servedby.core.hashing import Hasher
from servedby.core.limits import is_too_large
from servedby.core.traces import trace_id_in
from servedby.core.urls import Address
from servedby.core.words import Outcome
from servedby.dialects import served
from servedby.dialects.base import Dialect
from servedby.dialects.client import read_client
from servedby.dialects.credentials import find_credential
from servedby.dialects.demands import read_demands
from servedby.dialects.encodings import UndecodableError, decode
from servedby.dialects.envelopes import envelope_of
from servedby.dialects.failures import holds_no_answer, is_error_at_once
from servedby.dialects.fields import Json, as_label, as_object, dig, parse_json
from servedby.dialects.framing import Body
from servedby.dialects.long_requests import LongRequests
from servedby.dialects.reading import Reading
from servedby.dialects.registry import DIALECTS
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request
from servedby.dialects.runs import Run

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
_EVENTS_TO_RECOGNISE = 5
_SIGNS_OF_AN_ERROR = frozenset(("base_resp", "type", "success", "code", "error"))


def read_capture(
    capture: Capture, hasher: Hasher, earlier: LongRequests | None = None
) -> Reading | None:
    """Parse a capture, however damaged. None means that it is not an inference request."""
    if capture.method != "POST":
        return None
    path = urlsplit(capture.url).path.rstrip("/").replace("%3A", ":")
    pieces, fields, request_problem = _request_body(capture, earlier)
    body, undecodable = response_body(capture)
    asked_in = next((dialect for dialect in DIALECTS if dialect.path.search(path)), None)
    answered_in = _dialect_by_shape(body)
    request = Request(model=served.requested_model(path, fields))
    if (dialect := asked_in or answered_in) is None:
        return None
    dialect.read_request(fields, request)
    request.note_sampling(fields)
    request.demands = read_demands(fields, dialect.name)
    if request.is_warm_up or not _is_inference(asked_in, answered_in, request, fields):
        return None

    rejected = capture.status is not None and capture.status >= 400
    if rejected:
        reply, first_token_s = _read_rejection(body), None
    else:
        reply, first_token_s = _read_reply(answered_in or dialect, body)
        dialect.conclude(fields, capture.response_headers, [e.data for e in body.events], reply)
    has_text = (answered_in or dialect).generates_text
    if has_text and not rejected:
        reply.envelope = envelope_of(body.events)
    outcome, error = _outcome(capture, reply, undecodable, understood=answered_in is not None)
    if outcome is Outcome.OK and request_problem:
        outcome, error = Outcome.UNREADABLE, request_problem
    # A turn on a WebSocket has no status of its own to tell of a failure with.
    has_status_200 = (
        capture.status == 200 and "sec-websocket-version" not in capture.request_headers
    )
    if not has_status_200 or capture.cut_short or undecodable or request_problem:
        reply.is_failure_as_success = False
    elif not reply.error_code:
        reply.is_failure_as_success = holds_no_answer(
            body, reply, answered_in or dialect, understood=answered_in is not None
        )
    client = read_client(capture.request_headers, fields)
    credential = find_credential(capture, client.account_id)

    def keyless(label: str | None) -> str | None:
        return label and credential.removed_from(label)

    request_ids = map(capture.response_headers.get, _REQUEST_ID_HEADERS)
    host = Address.of_url(capture.url).label
    exchange = Exchange(
        uid=capture.uid,
        time=capture.time,
        target=Target(host, keyless(request.model) or "", credential.account(hasher)),
        dialect=dialect.name,
        status=capture.status,
        outcome=outcome,
        error=keyless(error),
        returned_model=keyless(reply.model),
        served_model=keyless(served.served_model(capture.response_headers, reply)),
        system_fingerprint=keyless(reply.system_fingerprint),
        request_id=keyless(as_label(*request_ids, reply.id)),
        usage=reply.usage if has_text else replace(reply.usage, output_tokens=None),
        finish_reason=keyless(reply.finish_reason),
        tool_calls=tuple(keyless(call.name) or "" for call in reply.tool_calls.values()),
        refusal=reply.refusal,
        text_chars=len(reply.text) if has_text and capture.status and not rejected else None,
        streamed=body.streamed and not (rejected and not body.is_server_sent),
        latency_s=capture.latency_s,
        first_token_s=first_token_s if capture.has_arrival_times else None,
        client=keyless(client.name and f"{client.name} {client.version}"),
        requested_effort=keyless(request.effort),
        served_effort=keyless(reply.effort),
        requested_tier=keyless(request.service_tier),
        served_tier=keyless(reply.service_tier),
        provider=keyless(reply.provider),
        trace_id=keyless(trace_id_in(capture.request_headers.get("traceparent"))),
        response_id=keyless(as_label(reply.id)),
        rerouted_from=capture.rerouted_from,
    )
    return Reading(capture, exchange, request, pieces, reply, client, credential)


def response_body(capture: Capture) -> tuple[Body, str | None]:
    """The body, and a code for why it is empty if it could not be unpacked."""
    headers = capture.response_headers
    try:
        chunks = decode(capture.chunks, headers.get("content-encoding", ""))
        return Body(chunks, headers.get("content-type", "")), None
    except UndecodableError as error:
        return Body([]), str(error)


def _request_body(
    capture: Capture, earlier: LongRequests | None
) -> tuple[Sequence[Run], Json, str | None]:
    """Its text in pieces, its fields, and a code for why there are none."""
    encoding = capture.request_headers.get("content-encoding", "")
    try:
        [(_, content)] = decode([(0.0, capture.take_request())], encoding)
    except UndecodableError as error:
        return (), {}, str(error)
    if earlier and (long := earlier.parse(content)):
        return long.pieces, long.fields, None
    if is_too_large(content):
        return (), {}, "too_large"
    parsed = parse_json(content)
    problem = "unreadable_request" if content and parsed is None else None
    return [Run(content)], as_object(parsed), problem


def _dialect_by_shape(body: Body) -> Dialect | None:
    """Relays and clouds do not always answer in the dialect of the path."""
    head = [event.data for event in body.events[:_EVENTS_TO_RECOGNISE]]
    return next((each for each in DIALECTS if any(map(each.recognises, head))), None)


def _is_inference(
    asked_in: Dialect | None, answered_in: Dialect | None, request: Request, fields: Json
) -> bool:
    """Two of path, request and response must look the part."""
    if asked_in is None:
        return bool(request.model)
    if request.model or "model" in fields or answered_in:
        return True
    return not asked_in.path_is_common and (bool(request.turns) or not fields)


def _read_rejection(body: Body) -> Reply:
    reply = Reply()
    data = body.events[0].data if body.events else {}
    reply.fail(data.get("error") or data)
    return reply


def _read_reply(dialect: Dialect, body: Body) -> tuple[Reply, float | None]:
    reply, first_token_s = Reply(ended=body.has_end_mark), None
    for index, event in enumerate(body.events):
        had_failed = reply.error_code is not None
        if error := _error_in(event.data):
            reply.fail(error)
        dialect.read_event(event.data, reply)
        if reply.error_code and not had_failed:
            reply.is_failure_as_success = is_error_at_once(body, reply, index)
        if first_token_s is None and body.streamed and reply.has_output:
            first_token_s = body.arrival_s(event)
    return reply, first_token_s


def _error_in(event: Json) -> Any:
    """An error inside an HTTP 200, in any of the envelopes that providers put it in."""
    if (
        "choices" in event
        and _SIGNS_OF_AN_ERROR.isdisjoint(event)
        and event.get("object") != "error"
    ):
        return None
    if dig(event, "base_resp", "status_code"):
        return event["base_resp"]
    is_bare_error = (
        "error" in (event.get("object"), event.get("type"))
        or event.get("success") is False
        or (event.get("code") and len(event) <= 4 and isinstance(event.get("message"), str))
    )
    return event.get("error") or (event if is_bare_error else None)


def _outcome(
    capture: Capture, reply: Reply, undecodable: str | None, *, understood: bool
) -> tuple[Outcome, str | None]:
    if reply.error_code:
        return Outcome.ERROR, reply.error_code
    # SDKs hang up on the last event, without waiting for the end of the HTTP message.
    if capture.cut_short and not (capture.cut_short is Outcome.ABORTED and reply.ended):
        return capture.cut_short, capture.failure
    if not understood:
        return Outcome.UNREADABLE, undecodable or "unknown_shape"
    return Outcome.OK, None
