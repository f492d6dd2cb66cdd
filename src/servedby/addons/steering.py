"""The one addon that alters traffic: it carries out the halts and reroutes that the user set up."""

import asyncio
import json
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from mitmproxy import ctx, http

from servedby.addons.flows import (
    HALTED,
    OUTLINE,
    REROUTED_FROM,
    address_of,
    begin_capture,
    fails_open,
    note_fault,
)
from servedby.addons.rerouting import Destination, reroute
from servedby.addons.sink import Sink
from servedby.core.hashing import Hasher
from servedby.core.limits import MAX_PIECES, is_too_large
from servedby.core.steering import Directive
from servedby.dialects import refusing
from servedby.dialects.captures import read_capture
from servedby.dialects.client import conversation_name
from servedby.dialects.credentials import find_credential
from servedby.dialects.fields import Json, as_object, parse_json
from servedby.dialects.outline import Outline, outline_of
from servedby.dialects.reading import Reading
from servedby.dialects.realtime_socket import is_realtime, opening_request
from servedby.dialects.served import requested_model
from servedby.dialects.websocket import carries_turns

_HALTED_CODE = "servedby_halted"
# OpenAI's own code for a socket that must be opened anew.
_RECONNECT_CODE = "websocket_connection_limit_reached"
# Too short to pass any of the limits on what is parsed.
_PARSED_BYTES = MAX_PIECES
_MODEL_UNSEEN = (
    " This request could not be read far enough to see its model. If it is for another, put"
    " `model` first in the body."
)


class Steering:
    def __init__(self, hasher: Hasher, sink: Sink) -> None:
        self.sink, self._hasher = sink, hasher
        self.directives: Sequence[Directive] = ()
        """Replaced whole, from another thread."""
        self.destinations: Mapping[str, Destination | None] = {}
        """For each action in the config, where it reroutes to; None if it halts."""
        self._outlining = asyncio.Lock()

    def may_steer(self, flow: http.HTTPFlow) -> bool:
        """By its headers alone."""
        is_upload = flow.request.headers.get("content-type", "").startswith("multipart/")
        return bool(self.directives and not is_upload and self._possible(flow, {}))

    def decide_by_head(self, flow: http.HTTPFlow, head: bytes) -> None:
        """For a request that is too large to hold whole, and so to reroute."""
        self._refuse_by_outline(flow, outline_of(head, _encoding(flow), is_cut=True))

    @fails_open
    def request(self, flow: http.HTTPFlow) -> Awaitable[None] | None:
        # A request that was streamed has already gone out.
        if flow.response or flow.request.stream or not self._at_host(flow):
            return None
        body = flow.request.raw_content or b""
        if _is_socket(flow):
            self._refuse_if_elsewhere(flow)
            # Only here: once a session is open, its server answers speech without being asked.
            if is_realtime(flow.request.path):
                self._refuse_if_halted(flow, opening_request(flow.request.path))
        elif len(body) <= _PARSED_BYTES and not _encoding(flow) and parse_json(body) is not None:
            self._reroute(flow)
            # As it now stands: it may be one that cannot be rerouted, or a fallback's.
            self._refuse_if_halted(flow, flow.request.raw_content)
        elif self.may_steer(flow):
            return self._steer_by_outline(flow)
        return None

    async def _steer_by_outline(self, flow: http.HTTPFlow) -> None:
        """To parse it would stall every stream, and may not be possible within our limits."""
        try:
            outline = await self._outline(flow)
            if not all(self._is_halt(each) for _, each in self._possible(flow, outline.fields)):
                self._reroute(flow)
                outline = await self._outline(flow) if REROUTED_FROM in flow.metadata else outline
        except Exception as error:  # noqa: BLE001 - a halt holds even so
            note_fault(self.sink, flow, error)
            outline = Outline({}, is_cut=True)
        self._refuse_by_outline(flow, outline)

    async def _outline(self, flow: http.HTTPFlow) -> Outline:
        async with self._outlining:  # One at a time, since it may unpack to a great size.
            body = flow.request.raw_content or b""
            return await asyncio.to_thread(outline_of, body, _encoding(flow))

    def _reroute(self, flow: http.HTTPFlow) -> None:
        if all(map(self._is_halt, self._at_host(flow))):
            return
        for reading, directive in self._matches(flow, flow.request.raw_content):
            destination = self.destinations[directive.action]
            if (
                destination
                and reading.request_bytes
                and reroute(flow.request, reading, destination)
            ):
                flow.metadata[REROUTED_FROM] = directive.target.model
                return

    def _refuse_by_outline(self, flow: http.HTTPFlow, outline: Outline) -> None:
        if outline.is_cut:
            matches = self._possible(flow, outline.fields)
        else:
            matches = self._matches(flow, outline.as_request, is_unpacked=True)
        if halt := next((each for each in matches if self._is_halt(each[1])), None):
            is_known = requested_model(urlsplit(flow.request.path).path, outline.fields)
            _refuse(flow, halt[0], _why(halt[1]) + ("" if is_known else _MODEL_UNSEEN))
            flow.metadata[OUTLINE] = outline.as_request

    def _possible(self, flow: http.HTTPFlow, fields: Json) -> list[tuple[Reading, Directive]]:
        """The directives that nothing rules out, given a request's headers and these fields."""
        found = []
        for directive in self._at_host(flow):
            target = directive.target
            request = fields if Outline(fields).names_a_model else fields | {"model": target.model}
            reading = self._read(flow, json.dumps(request).encode(), is_unpacked=True)
            if reading is None or reading.exchange.target.model != target.model:
                continue
            # The body may yet say whose login it is, and which conversation.
            may_be_stated = "metadata" not in fields and reading.credential.is_login
            is_account = reading.exchange.target.account == target.account or may_be_stated
            conversation = conversation_name(reading.client, target.host, self._hasher)
            is_conversation = directive.conversation in (None, conversation) or not conversation
            if is_account and (is_conversation or not fields):
                found.append((reading, directive))
        return found

    @fails_open
    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket is not None
        message = flow.websocket.messages[-1]
        flow.metadata.pop(REROUTED_FROM, None)
        if not (message.from_client and self._at_host(flow) and carries_turns(flow.request.path)):
            return
        turn = as_object(parse_json(message.content))
        if turn.get("type") != "response.create":
            return
        settings = turn if "model" in turn else as_object(turn.get("response"))
        for _, directive in self._matches(flow, _as_request(settings))[:1]:
            if (destination := self.destinations[directive.action]) and destination.base_url:
                message.drop()
                _tell_client(flow, _RECONNECT_CODE, "servedby reroutes this model.", turn)
                return
            if destination:
                settings["model"] = destination.model
                message.content = json.dumps(turn).encode()
                flow.metadata[REROUTED_FROM] = directive.target.model
        if halt := self._halt(flow, _as_request(settings)):
            message.drop()
            _tell_client(flow, _HALTED_CODE, _why(halt[1]), turn)

    def _at_host(self, flow: http.HTTPFlow) -> list[Directive]:
        if not (directives := self.directives):
            return []
        host = address_of(flow).label
        return [d for d in directives if d.target.host == host and d.action in self.destinations]

    def _read(self, flow: http.HTTPFlow, body: bytes, *, is_unpacked: bool) -> Reading | None:
        method = "POST" if _is_socket(flow) else flow.request.method
        capture = replace(begin_capture(flow), method=method, request_body=body)
        if is_unpacked:
            capture.stand_in(body)
        return read_capture(capture, self._hasher)

    def _matches(
        self, flow: http.HTTPFlow, body: bytes | None, *, is_unpacked: bool = False
    ) -> list[tuple[Reading, Directive]]:
        """Reroutes first: a fallback serves the user better than a halt."""
        if (reading := self._read(flow, body or b"", is_unpacked=is_unpacked)) is None:
            return []
        target = reading.exchange.target
        scopes = (None, conversation_name(reading.client, target.host, self._hasher))
        own = [d for d in self._at_host(flow) if d.target == target and d.conversation in scopes]
        return [(reading, each) for each in sorted(own, key=self._is_halt)]

    def _is_halt(self, directive: Directive) -> bool:
        return self.destinations[directive.action] is None

    def _halt(self, flow: http.HTTPFlow, body: bytes | None) -> tuple[Reading, Directive] | None:
        if not any(map(self._is_halt, self._at_host(flow))):
            return None
        return next((each for each in self._matches(flow, body) if self._is_halt(each[1])), None)

    def _refuse_if_halted(self, flow: http.HTTPFlow, request: bytes | None) -> None:
        if halt := self._halt(flow, request):
            _refuse(flow, halt[0], _why(halt[1]))

    def _refuse_if_elsewhere(self, flow: http.HTTPFlow) -> None:
        """A socket serves many models at one endpoint. Over HTTP each can go its own way."""
        account = find_credential(begin_capture(flow)).account(self._hasher)
        destinations = (
            self.destinations[d.action] for d in self._at_host(flow) if d.target.account == account
        )
        if carries_turns(flow.request.path) and any(
            each and each.base_url for each in destinations
        ):
            flow.response = http.Response.make(
                426, "servedby reroutes a model of yours. Use HTTP.\n"
            )


def _refuse(flow: http.HTTPFlow, reading: Reading, why: str) -> None:
    body = refusing.error_body(reading.exchange.dialect, _HALTED_CODE, why)
    flow.response = http.Response.make(refusing.STATUS, json.dumps(body), refusing.HEADERS)
    flow.metadata[HALTED] = True


def _encoding(flow: http.HTTPFlow) -> str:
    return str(flow.request.headers.get("content-encoding", ""))


def _is_socket(flow: http.HTTPFlow) -> bool:
    upgrade: str = flow.request.headers.get("upgrade", "")
    return upgrade.lower() == "websocket"


def _as_request(settings: Json) -> bytes:
    """As a real turn: a warm-up is halted and rerouted too."""
    request = json.dumps(settings | {"generate": True}).encode()
    return outline_of(request, "").as_request if is_too_large(request) else request


def _why(directive: Directive) -> str:
    return (
        f"servedby has halted requests for {directive.target} (incident {directive.incident_id}): "
        f"{directive.summary} Run `servedby resume` to lift the halt."
    )


def _tell_client(flow: http.HTTPFlow, code: str, text: str, turn: Json) -> None:
    event = json.dumps(refusing.socket_error(code, text, turn)).encode()
    ctx.master.commands.call("inject.websocket", flow, True, event)
