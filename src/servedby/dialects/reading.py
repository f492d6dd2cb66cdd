"""Turns a capture into an exchange."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from servedby.core.capture import Capture
from servedby.core.exchange import Exchange, Target
from servedby.core.hashing import Hasher
from servedby.core.urls import Address
from servedby.core.words import Outcome
from servedby.dialects.base import Dialect, Reply, Request
from servedby.dialects.credentials import Credential, find_credential
from servedby.dialects.encodings import UndecodableError, decode
from servedby.dialects.fields import Json, as_label, as_object, parse_json
from servedby.dialects.framing import Body
from servedby.dialects.registry import DIALECTS

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
_EVENTS_TO_RECOGNISE = 5


@dataclass(frozen=True, slots=True, repr=False)
class Reading:
    """An exchange, with the text and the credential that it is never stored with."""

    exchange: Exchange
    request: Request
    reply: Reply
    credential: Credential


def read_capture(capture: Capture, hasher: Hasher) -> Reading | None:
    """Parse a capture, however damaged. None means that it is not an inference request."""
    path = urlsplit(capture.url).path.rstrip("/")
    request_body = _request_body(capture)
    body, undecodable = _response_body(capture)
    asked_in = next((dialect for dialect in DIALECTS if dialect.path.search(path)), None)
    answered_in = _dialect_by_shape(body, likeliest=asked_in)
    # On a path that we do not know, both sides must look the part.
    dialect = asked_in or (answered_in if "model" in request_body else None)
    if dialect is None:
        return None

    request = dialect.read_request(path, request_body)
    rejected = capture.status is not None and capture.status >= 400
    if rejected:
        reply, first_token_s = _read_rejection(body), None
    else:
        reply, first_token_s = _read_reply(answered_in or dialect, body)
    outcome, error = _outcome(capture, reply, undecodable, understood=answered_in is not None)
    credential = find_credential(capture.url, capture.request_headers)

    def keyless(label: str | None) -> str | None:
        return label and credential.removed_from(label)

    request_ids = (capture.response_headers.get(name) for name in _REQUEST_ID_HEADERS)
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
        served_model=keyless(reply.model),
        system_fingerprint=keyless(reply.system_fingerprint),
        request_id=keyless(as_label(*request_ids, reply.id)),
        usage=reply.usage,
        finish_reason=keyless(reply.finish_reason),
        tool_calls=tuple(keyless(call.name) or "" for call in reply.tool_calls.values()),
        refusal=reply.refusal,
        text_chars=None if rejected or capture.status is None else len(reply.text),
        streamed=body.streamed,
        latency_s=capture.latency_s,
        first_token_s=first_token_s,
    )
    return Reading(exchange, request, reply, credential)


def _request_body(capture: Capture) -> Json:
    encoding = capture.request_headers.get("content-encoding", "")
    try:
        [(_, content)] = decode([(0.0, capture.request_body)], encoding)
    except UndecodableError:
        return {}
    return as_object(parse_json(content))


def _response_body(capture: Capture) -> tuple[Body, str | None]:
    encoding = capture.response_headers.get("content-encoding", "")
    try:
        return Body(decode(capture.chunks, encoding)), None
    except UndecodableError as error:
        return Body([]), str(error)


def _dialect_by_shape(body: Body, likeliest: Dialect | None) -> Dialect | None:
    """Relays do not always answer in the dialect of the path."""
    head = body.events[:_EVENTS_TO_RECOGNISE]
    for dialect in (likeliest, *DIALECTS):
        if dialect and any(dialect.recognises(event.data) for event in head):
            return dialect
    return None


def _read_rejection(body: Body) -> Reply:
    reply = Reply()
    data = body.events[0].data if body.events else {}
    reply.fail(data.get("error") or data)
    return reply


def _read_reply(dialect: Dialect, body: Body) -> tuple[Reply, float | None]:
    reply, first_token_s = Reply(ended=body.has_end_mark), None
    for event in body.events:
        if event.data.get("error"):
            reply.fail(event.data["error"])
        dialect.read_event(event.data, reply)
        if first_token_s is None and body.streamed and reply.has_output:
            first_token_s = body.arrival_s(event)
    return reply, first_token_s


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
