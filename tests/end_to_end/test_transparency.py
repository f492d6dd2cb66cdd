"""Upstreams and clients that misbehave are met as they would be without us."""

import asyncio
import socket
import ssl
import struct
import time

import httpx2
import pytest
from aiohttp import web

from tests.support import wire
from tests.support.waiting import eventually

HEAD = b"HTTP/1.1 200 OK\r\n"
BREAKS = {
    "no answer": b"",
    "half a stream": HEAD + b"Transfer-Encoding: chunked\r\n\r\n9\r\ndata: {}\n\r\n",
    "half a chunk": HEAD + b"Transfer-Encoding: chunked\r\n\r\n9\r\ndata",
    "half a body": HEAD + b"Content-Length: 99\r\n\r\n{",
}


def both_ways(proxy, upstream_ca):
    direct = httpx2.Client(verify=ssl.create_default_context(cafile=upstream_ca), trust_env=False)
    return direct, proxy.client()


def experience(client, upstream, timeout_s=60):
    """The status and the bytes that arrived, and whether the connection broke."""
    status, received, url = None, b"", f"{upstream.url}/v1/chat/completions"
    try:
        with client.stream("POST", url, json=wire.chat_request(), timeout=timeout_s) as answer:
            status = answer.status_code
            for data in answer.iter_raw():
                received += data
    except (httpx2.RemoteProtocolError, httpx2.ReadError):
        return status, received, "broke"
    return status, received, "whole"


def breaking_off(sent, *, resets):
    async def answer(request):
        request.transport.write(sent)
        await asyncio.sleep(0.3)  # A reset discards what has not been read.
        if resets:
            raw = request.transport.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            request.transport.abort()
        else:
            request.transport.close()
        await asyncio.Event().wait()

    return lambda _: answer


def test_an_upstream_that_breaks_off_looks_the_same(installation, proxy, upstream, upstream_ca):
    direct, through_us = both_ways(proxy, upstream_ca)
    with direct, through_us:
        for name, sent in BREAKS.items():
            for resets in (False, True):
                upstream.answer = breaking_off(sent, resets=resets)
                expected = experience(direct, upstream)

                assert expected[2] == "broke"
                assert experience(through_us, upstream) == expected, name

    assert len(upstream.seen) == 4 * len(BREAKS), "nothing is sent twice"
    assert {row["outcome"] for row in installation.logged(2 * len(BREAKS))} == {"failed"}
    assert installation.rows("incidents") == []


def test_a_slow_client_slows_its_upstream_and_one_that_vanishes_ends_it(proxy, upstream):
    progress = {"sent_mb": 0, "is_cancelled": False}

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while True:
                await response.write(bytes(2**20))
                progress["sent_mb"] += 1
        finally:
            progress["is_cancelled"] = True

    def has_stalled():
        before = progress["sent_mb"]
        time.sleep(1)
        return before == progress["sent_mb"] > 0

    upstream.answer = lambda seen: endless if seen.json.get("stream") else wire.chat_answer()
    request, url = wire.chat_request(stream=True), f"{upstream.url}/v1/chat/completions"
    with proxy.client() as client, client.stream("POST", url, json=request):
        eventually(has_stalled)
        assert progress["sent_mb"] < 60, "only sockets' buffers may hold it"
        assert proxy.chat(upstream).status_code == 200

    eventually(lambda: progress["is_cancelled"])


@pytest.mark.slow
def test_twenty_minutes_of_silence_cut_nothing(installation, proxy, upstream):
    async def thinking(request):
        response = web.StreamResponse()
        await response.prepare(request)
        first, *rest = wire.chat_stream()
        await response.write(first)
        await asyncio.sleep(20 * 60)
        await response.write(b"".join(rest))
        return response

    upstream.answer = lambda _: thinking
    with proxy.client() as client:
        assert experience(client, upstream, 1500) == (200, b"".join(wire.chat_stream()), "whole")
    assert installation.logged(1)[0]["outcome"] == "ok"
