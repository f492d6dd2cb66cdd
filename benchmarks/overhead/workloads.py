"""The loads. Each is given a client, and returns how many units it did, or the times it saw."""

import asyncio
import itertools
import re
import time

import aiohttp
import orjson

from benchmarks.overhead.provider import ANSWERS, DOWNLOAD_MB, next_answer
from tests.support.chats import recorded
from tests.support.long_sessions import Session, tool

PROMPTS = [row["prompt"] for row in recorded("chat_en")]
STAMP = re.compile(rb"@(\d+\.\d{6})@")
CHUNKS_A_SECOND = 20
# As an official SDK sends them.
HEADERS = {
    "Authorization": "Bearer sk-benchmark-" + "0123456789" * 4,
    "Content-Type": "application/json",
    "Accept": "application/json",
    "User-Agent": "OpenAI/Python 2.8.1",
    **{f"X-Stainless-{name}": "1" for name in ("Lang", "OS", "Arch", "Runtime", "Retry-Count")},
}
next_prompt = itertools.cycle(PROMPTS).__next__


def request(**settings):
    messages = [{"role": "user", "content": next_prompt()}]
    return orjson.dumps({"model": "gpt-4o", **settings, "messages": messages})


def agent_session(turns):
    """The requests of a new session, from 0.95 MB on. Each extends the one before."""
    tools = [tool(f"tool_{n}", ANSWERS[n]) for n in range(25)]
    session = Session("chat", "\n".join(ANSWERS[25:35]), tools, next_prompt())
    size, folder, bodies = len(orjson.dumps(session.body())), next(session_numbers), []
    while len(bodies) < turns:
        path = f"src/{folder}/{len(session.steps)}.py"
        session.steps.append((next_answer()[:150], path, f"{path}\n{next_answer()}"))
        size += len(orjson.dumps(session.steps[-1])) + 200
        if size > 0.95 * 2**20:
            bodies.append(orjson.dumps(session.body()))
    return bodies


session_numbers = itertools.count()
[MEGABYTE] = agent_session(1)


class Client:
    def __init__(self, contender, **options):
        self.contender = contender
        options = options or {"keepalive_timeout": 300}  # It waits while others have their turn.
        connector = aiohttp.TCPConnector(limit=0, ssl=contender.tls, **options)
        self.session = aiohttp.ClientSession(
            connector=connector, headers=HEADERS, proxy=contender.proxy, raise_for_status=True
        )

    def post(self, body):
        self.contender.sent += 1
        return self.session.post(f"{self.contender.url}/v1/chat/completions", data=body)

    async def ask(self, body):
        started = time.monotonic()
        async with self.post(body) as response:
            await response.read()
        return time.monotonic() - started

    async def stream(self, chunks, pause_s, after_s=0):
        """Return the time to the first token, and each token's delay."""
        await asyncio.sleep(after_s)
        started, first_s, delays = time.monotonic(), None, []
        # With its own limit it is another request, whose other answer is no drift.
        body = request(stream=True, max_tokens=4096, user=f"{chunks} {pause_s}")
        async with self.post(body) as response:
            async for data in response.content.iter_any():
                now = time.monotonic()
                delays += [now - float(stamp) for stamp in STAMP.findall(data)]
                first_s = first_s or (delays and now - started)
        return first_s, delays


async def open_connections(client, count):
    await asyncio.gather(*(client.stream(2, 0.5) for _ in range(count)))


async def short_requests(client, count, connections=32, **settings):
    async def lane():
        for _ in range(count // connections):
            await client.ask(request(**settings))

    await asyncio.gather(*(lane() for _ in range(connections)))
    return count // connections * connections


async def latencies(client, count):
    return [await client.ask(request()) for _ in range(count)]


async def first_tokens(client, count):
    return [(await client.stream(2, 0.005))[0] for _ in range(count)]


async def token_delays(client, streams, seconds):
    chunks, pause_s = seconds * CHUNKS_A_SECOND, 1 / CHUNKS_A_SECOND
    lanes = (client.stream(chunks, pause_s, after_s=n / streams * 1.013) for n in range(streams))
    return [delay for _, delays in await asyncio.gather(*lanes) for delay in delays]


async def in_turn(client, bodies):
    return [await client.ask(body) for body in bodies]


async def new_connections(client, count):
    once = Client(client.contender, force_close=True)
    async with once.session:
        return await short_requests(once, count, connections=1)


async def socket_turns(client, count):
    async with client.session.ws_connect(f"{client.contender.url}/v1/responses") as socket:
        for _ in range(count):
            client.contender.sent += 1
            await socket.send_json(
                {"type": "response.create", "model": "gpt-4o", "input": next_prompt()}
            )
            while "response.completed" not in (await socket.receive_str())[:40]:
                pass
    return count


async def download(client, url):
    async with client.session.get(f"{url}/download") as response:
        async for _ in response.content.iter_any():
            pass
    return DOWNLOAD_MB


async def disturb(client):
    """Each second a 1 MB request, and for us also a scrape and a round of 20 probes."""
    served = getattr(client.contender, "served", None)
    async with aiohttp.ClientSession(served and served.admin_url, raise_for_status=True) as admin:
        while True:
            work = [asyncio.sleep(1), asyncio.shield(client.ask(MEGABYTE))]
            if served:
                work.append(admin.get("/metrics"))
                work.append(admin.post("/api/targets/1/probe", json={"only": "words"}))
            await asyncio.gather(*work)
