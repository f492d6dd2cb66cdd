"""A quick upstream that gives real answers. Each streamed word carries the time it was sent."""

import asyncio
import itertools
import ssl
import sys
import time

import orjson
import uvloop
from aiohttp import web

from servedby.processes.speed import calm_the_collector
from tests.support import wire
from tests.support.chats import recorded

BY_PROMPT = {row["prompt"]: row["answers"]["gpt-4#1"] for row in recorded("chat_en")}
ANSWERS = list(BY_PROMPT.values())
DOWNLOAD_MB = 100
TURN_EVENTS = 20
next_answer = itertools.cycle(ANSWERS).__next__
serial = itertools.count()


def usage_of(prompt, text):
    """The same by every route. A provider that contradicts itself would keep incidents open."""
    return len(prompt) // 4 + 8, len(text) // 4 + 1


async def chat(request):
    body = await request.read()
    # A long one is an agent's, and to parse it would slow the provider down.
    asked = orjson.loads(body) if len(body) < 2**19 else {}
    prompt = asked["messages"][-1]["content"] if asked else body
    text, name = BY_PROMPT.get(prompt if asked else "") or next_answer(), f"chatcmpl-{next(serial)}"
    usage = dict(zip(("prompt_tokens", "completion_tokens"), usage_of(prompt, text), strict=True))
    if not asked.get("stream"):
        model = {"model": asked["model"]} if asked.get("model", "").startswith("gpt-4o-") else {}
        answer = wire.chat_answer(text=text, id=name, usage=usage, **model)
        return web.Response(body=orjson.dumps(answer), content_type="application/json")
    # A streamed request says how many chunks it wants, and how far apart.
    count, pause_s = asked["user"].split()
    usage["completion_tokens"] = 3 * int(count)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    started = time.monotonic()
    for step, word in zip(range(int(count)), itertools.cycle(text.split()), strict=False):
        await asyncio.sleep(started + step * float(pause_s) - time.monotonic())
        chunk = wire.chat_chunk({"content": f"{word} @{time.monotonic():.6f}@ "}, id=name)
        await response.write(b"data: %s\n\n" % orjson.dumps(chunk))
    last = wire.chat_chunk({}, "stop", id=name, usage=usage)
    await response.write_eof(b"".join(wire.sse(last, "[DONE]")))
    return response


async def turns(request):
    socket = web.WebSocketResponse(compress=False)
    await socket.prepare(request)
    async for message in socket:
        text = BY_PROMPT[prompt := message.json()["input"]]
        usage = dict(zip(("input_tokens", "output_tokens"), usage_of(prompt, text), strict=True))
        for word in text.split()[:TURN_EVENTS]:
            await socket.send_json({"type": "response.output_text.delta", "delta": f"{word} "})
        done = wire.responses_answer(text=text, id=f"resp_{next(serial)}", usage=usage)
        await socket.send_json({"type": "response.completed", "response": done})
    return socket


async def download(request):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(DOWNLOAD_MB):
        await response.write(bytes(2**20))
    return response


async def serve(chain_file, *ports):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain_file)
    app = web.Application(client_max_size=2**27)
    app.add_routes(
        [
            web.post("/v1/chat/completions", chat),
            web.get("/v1/responses", turns),
            web.get("/download", download),
        ]
    )
    await (runner := web.AppRunner(app, access_log=None)).setup()
    for port in ports:
        await web.TCPSite(runner, "127.0.0.1", int(port), ssl_context=tls, backlog=1024).start()
    calm_the_collector(serves_streams=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
