"""The one addon that alters traffic: it carries out the halts and reroutes that the user set up."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mitmproxy import ctx, http

from servedby.addons.flows import HALTED, REROUTED_FROM, address_of, begin_capture, fails_open
from servedby.addons.rerouting import Destination, reroute
from servedby.addons.sink import Sink
from servedby.core.capture import Capture
from servedby.core.hashing import Hasher
from servedby.core.steering import Directive
from servedby.dialects import refusing
from servedby.dialects.client import conversation_name
from servedby.dialects.credentials import find_credential
from servedby.dialects.fields import Json, as_object, parse_json
from servedby.dialects.reading import Reading, read_capture
from servedby.dialects.websocket import carries_turns

_HALTED_CODE = "servedby_halted"
# OpenAI's own code for a socket that must be opened anew.
_RECONNECT_CODE = "websocket_connection_limit_reached"


class Steering:
    def __init__(self, hasher: Hasher, sink: Sink) -> None:
        self.sink, self._hasher = sink, hasher
        self.directives: Sequence[Directive] = ()
        """Replaced whole, from another thread."""
        self.destinations: Mapping[str, Destination | None] = {}
        """For each action in the config, where it reroutes to; None if it halts."""

    @fails_open
    def request(self, flow: http.HTTPFlow) -> None:
        if flow.response or not (own := self._at_host(flow)):
            return
        capture = replace(begin_capture(flow), request_body=flow.request.raw_content or b"")
        if flow.request.headers.get("upgrade", "").lower() == "websocket":
            self._refuse_if_elsewhere(flow, capture, own)
        elif found := self._directive_for(capture, own):
            reading, directive = found
            if (destination := self.destinations[directive.action]) is None:
                body = refusing.error_body(reading.exchange.dialect, _HALTED_CODE, _why(directive))
                flow.response = http.Response.make(
                    refusing.STATUS, json.dumps(body), refusing.HEADERS
                )
                flow.metadata[HALTED] = True
            elif reroute(flow.request, reading, destination):
                flow.metadata[REROUTED_FROM] = directive.target.model

    @fails_open
    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket is not None
        message = flow.websocket.messages[-1]
        flow.metadata.pop(REROUTED_FROM, None)
        if not (message.from_client and (own := self._at_host(flow))):
            return
        turn = as_object(parse_json(message.content))
        if turn.get("type") != "response.create" or not carries_turns(flow.request.path):
            return
        settings = turn if "model" in turn else as_object(turn.get("response"))
        # As a real turn: a warm-up is halted and rerouted too.
        body = json.dumps(settings | {"generate": True}).encode()
        capture = replace(begin_capture(flow), method="POST", request_body=body)
        if not (found := self._directive_for(capture, own)):
            return
        directive = found[1]
        destination = self.destinations[directive.action]
        if destination and not destination.base_url:
            settings["model"] = destination.model
            message.content = json.dumps(turn).encode()
            flow.metadata[REROUTED_FROM] = directive.target.model
            return
        message.drop()
        if destination:
            _tell_client(
                flow, _RECONNECT_CODE, "servedby reroutes this model. Connect again.", turn
            )
        else:
            _tell_client(flow, _HALTED_CODE, _why(directive), turn)

    def _at_host(self, flow: http.HTTPFlow) -> list[Directive]:
        if not (directives := self.directives):
            return []
        host = address_of(flow).label
        return [d for d in directives if d.target.host == host and d.action in self.destinations]

    def _directive_for(
        self, capture: Capture, directives: list[Directive]
    ) -> tuple[Reading, Directive] | None:
        if (reading := read_capture(capture, self._hasher)) is None:
            return None
        target = reading.exchange.target
        conversation = conversation_name(reading.client, target.host, self._hasher)
        own = [
            d for d in directives if d.target == target and d.conversation in (None, conversation)
        ]
        # A fallback serves the user better than a halt.
        own.sort(key=lambda each: self.destinations[each.action] is None)
        return (reading, own[0]) if own else None

    def _refuse_if_elsewhere(
        self, flow: http.HTTPFlow, capture: Capture, directives: list[Directive]
    ) -> None:
        """A socket serves many models at one endpoint. Over HTTP each can go its own way."""
        account = find_credential(capture).account(self._hasher)
        destinations = (
            self.destinations[d.action] for d in directives if d.target.account == account
        )
        if carries_turns(flow.request.path) and any(
            each and each.base_url for each in destinations
        ):
            flow.response = http.Response.make(
                426, "servedby reroutes a model of yours. Use HTTP.\n"
            )


def _why(directive: Directive) -> str:
    return (
        f"servedby has halted requests for {directive.target} (incident {directive.incident_id}): "
        f"{directive.summary} Run `servedby resume` to lift the halt."
    )


def _tell_client(flow: http.HTTPFlow, code: str, text: str, turn: Json) -> None:
    event = json.dumps(refusing.socket_error(code, text, turn)).encode()
    ctx.master.commands.call("inject.websocket", flow, True, event)
