"""Many clients upload at once, over TLS. Prints the peak memory of the proxy and its worker.

python -m benchmarks.uploads [CLIENTS [MEGABYTES]]
"""

import asyncio
import re
import ssl
import sys
import tempfile
import zlib
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

from servedby.demo.provider import loopback_tls
from tests.support import wire
from tests.support.product import Installation
from tests.support.uploading import MB, PATH
from tests.support.waiting import eventually, free_port

HALTED, FREE = "gpt-4o", "o3"
_PIECE = b"0123456789abcdef" * 2**12


@dataclass
class Result:
    answers: Counter
    """How many were right, halted or wrong."""
    peaks_mb: tuple[float, float]
    """Of the proxy and of the worker. Their sum bounds what they took at any one time."""
    logged: int
    unobserved: int


def pieces(number, size_mb, model):
    """Each client's differs, and names its model last."""
    yield b'{"messages": [{"role": "user", "content": "%06d' % number
    yield from [_PIECE] * (size_mb * MB // len(_PIECE))
    yield b'"}], "model": "%s"}' % model.encode()


async def provider(request):
    """It reads slowly at first, and answers with the checksum and length of what it got."""
    await asyncio.sleep(0.5 if request.content_length > MB else 0)
    checksum, size, tail = 0, 0, b""
    async for data in request.content.iter_any():
        checksum, size, tail = (
            zlib.crc32(data, checksum),
            size + len(data),
            (tail + data[-30:])[-30:],
        )
    model = "gpt-4o-mini" if HALTED.encode() in tail else FREE
    return web.json_response(wire.chat_answer(model, f"{checksum} {size}"))


async def upload(session, url, number, size_mb, model):
    checksum = 0

    async def body():
        nonlocal checksum
        for piece in pieces(number, size_mb, model):
            checksum = zlib.crc32(piece, checksum)
            yield piece

    size = sum(map(len, pieces(number, size_mb, model)))
    async with session.post(url, data=body(), headers={"Content-Length": str(size)}) as response:
        said = await response.read()
    if model == HALTED:
        return "halted" if response.status == 400 and b"servedby_halted" in said else "wrong"
    is_right = said == wire.as_bytes(wire.chat_answer(FREE, f"{checksum} {size}"))
    return "right" if is_right else "wrong"


async def _crowd(proxy, port, tls, models, size_mb):
    app = web.Application()
    app.router.add_post(PATH, provider)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls, backlog=1024).start()
    url = f"https://127.0.0.1:{port}{PATH}"
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=proxy.ca)),
        proxy=proxy.url,
        headers={"Authorization": f"Bearer {wire.KEY}"},
        timeout=aiohttp.ClientTimeout(total=1800),
    ) as session:
        earlier = 0
        while HALTED in models:
            earlier += 1
            if await upload(session, url, 0, 0, HALTED) == "halted":
                break
            await asyncio.sleep(0.5)
        uploads = [upload(session, url, n, size_mb, model) for n, model in enumerate(models)]
        answers = Counter(await asyncio.gather(*uploads))
    await runner.cleanup()
    return answers, earlier


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(installation, clients, size_mb, *, has_halt, **config):
    """With a halt, every fourth client asks for the halted model, with the same key as the rest."""
    (tls, ca), port = loopback_tls(installation.folder), free_port()
    installation.configure({"halt_on_mismatch": True} | config)
    proxy = installation.serve("--watch", f"127.0.0.1:{port}", "--upstream-ca", str(ca))
    models = [HALTED if has_halt and number % 4 == 0 else FREE for number in range(clients)]
    answers, earlier = asyncio.run(_crowd(proxy, port, tls, models, size_mb))

    def counts():
        logged = len(installation.rows("log", "--limit", 10 * clients)) - earlier
        return logged, int(proxy.metric("servedby_unobserved_total"))

    eventually(lambda: sum(counts()) >= clients, 300)
    assert proxy.metric("servedby_worker_restarts_total") == 0
    return Result(answers, (peak_mb(proxy.process.pid), peak_mb(proxy.worker_pid())), *counts())


def main(clients=200, size_mb=30):
    for has_halt in (False, True):
        with tempfile.TemporaryDirectory() as folder, closing(Installation(Path(folder))) as own:
            found = measure(own, clients, size_mb, has_halt=has_halt)
        proxy_mb, worker_mb = found.peaks_mb
        print(
            f"{'With a halt' if has_halt else 'No halt'}: {dict(found.answers)}; "
            f"{found.logged} logged, {found.unobserved} unobserved; "
            f"peaks of {proxy_mb:.0f} MB (proxy) and {worker_mb:.0f} MB (worker)",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
