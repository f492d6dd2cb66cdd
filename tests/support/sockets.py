"""Responses over WebSocket: a server's side, and a client that takes one turn at a time."""

import json
import ssl
from contextlib import contextmanager

from aiohttp import web
from websockets.sync.client import connect

from tests.support import wire

PATH = "/backend-api/codex/responses"


def answering_turns(served=lambda model: model):
    async def socket(request):
        connection = web.WebSocketResponse(max_msg_size=0)
        await connection.prepare(request)
        async for message in connection:
            for event in wire.responses_events(served(json.loads(message.data)["model"])):
                await connection.send_json(event)
        return connection

    return lambda _: socket


@contextmanager
def socket_to(proxy, upstream):
    """Yields a function that asks a model, and returns the turn's events."""

    def turn(model):
        socket.send(json.dumps({"type": "response.create", "input": "Hi", "model": model}))
        events = [json.loads(socket.recv(30))]
        while events[-1]["type"] not in ("error", "response.completed"):
            events.append(json.loads(socket.recv(30)))
        return events

    with connect(
        upstream.url.replace("http", "ws") + PATH,
        proxy=proxy.url,
        ssl=ssl.create_default_context(cafile=proxy.ca),
        additional_headers={"Authorization": "Bearer token", "ChatGPT-Account-ID": "1"},
    ) as socket:
        turn.socket = socket
        yield turn
