"""Through the real proxy, an answer is the same whichever of its chunks take the short way."""

import asyncio
import http.client
import os
import random
import socket
import ssl
import threading
import time
from contextlib import ExitStack, closing, suppress

import httpx2
import pytest
from aiohttp import web

from servedby.demo.provider import loopback_tls
from tests.support import wire
from tests.support.product import NO_TRIALS
from tests.support.tunnelling import tunnelling_proxy
from tests.support.uploading import End, Listener, head
from tests.support.upstream import Lockstep, Upstream
from tests.support.waiting import eventually

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
TELLS_OF_EACH_USE = f"""{NO_TRIALS}
import threading
from servedby.patches.lanes import Lane
def forward(*arguments, real=Lane.forward):
    rest = real(*arguments)
    if threading.current_thread() is threading.main_thread():  # And not in its check.
        print("lane:", rest is None, flush=True)
    return rest
Lane.forward = forward
"""
CANNOT_UNPACK = f"""{NO_TRIALS}
from servedby.core.capture import Arrivals
del Arrivals.chunks
"""
FAILS_AT_A_WORD = f"""{NO_TRIALS}
from servedby.patches.chunk_relay import ChunkLane
def wrapped(lane, data, real=ChunkLane.wrapped):
    return lane.gone if b"word" in data else real(lane, data)
ChunkLane.wrapped = wrapped
"""


def chunk(data, size="{:x}"):
    return size.format(len(data)).encode() + b"\r\n" + data + b"\r\n"


def cut_up(rng):
    """The records of an answer, its body, and the length of its text."""
    words = ["x" * rng.choice([1, 5, 300, 20_000]) for _ in range(12)]
    events = wire.sse(*(wire.chat_chunk({"content": each}) for each in words))
    # Pieces that look like chunks, and are the inside of one.
    events.insert(5, b":\r\n" + chunk(b":a") * 3 + b"\n")
    events += wire.sse(wire.chat_chunk({}, "stop"), "[DONE]")
    records = []
    for event in events:
        framed = chunk(event, rng.choice(["{:x}", "{:x}", "{:X}", "{:06x}", "{:x};name=value"]))
        way = rng.random()
        if event.startswith(b":"):
            before, inner, after = framed.partition(chunk(b":a"))
            records += [before, inner, after]
        elif way < 0.2:
            at = rng.choice([1, len(framed) - 2, len(framed) - 1, rng.randrange(1, len(framed))])
            records += [framed[:at], framed[at:]]
        elif way < 0.3 and records:
            records[-1] += framed
        else:
            records.append(framed)
    return [HEAD, *records, b"0\r\n\r\n"], b"".join(events), len("".join(words))


def sending(records, rng):
    async def answer(request):
        for record in records:
            request.transport.write(record)
            await asyncio.sleep(rng.choice([0, 0.003, 0.003]))
        request.transport.close()
        await asyncio.Event().wait()

    return lambda _: answer


@pytest.mark.parametrize("has_base_url", [False, True])
def test_any_cut_arrives_whole_and_is_logged(installation, upstream, watching, has_base_url):
    proxy = installation.serve(
        *watching, *["--upstream", upstream.url] * has_base_url, after=TELLS_OF_EACH_USE
    )
    rng, lengths = random.Random(1), []

    for _ in range(25):
        records, body, length = cut_up(rng)
        upstream.answer = sending(records, rng)
        lengths.append(length)
        if has_base_url:
            url = f"{proxy.url}/v1/chat/completions"
            answer = httpx2.post(url, json=wire.chat_request(), trust_env=False)
        else:
            answer = proxy.chat(upstream)
        assert answer.content == body

    assert [row["text_chars"] for row in installation.logged(25)] == lengths
    assert "lane: True" in proxy.output
    assert "lane: False" in proxy.output


def test_nothing_is_held_back_on_a_connection_that_is_used_again(installation, upstream, watching):
    proxy, chunks = installation.serve(*watching, after=TELLS_OF_EACH_USE), wire.chat_stream()
    url = f"{upstream.url}/v1/chat/completions"

    with proxy.client() as client:
        for _ in range(2):
            stream = Lockstep(chunks)
            upstream.answer = lambda _, stream=stream: stream
            with client.stream("POST", url, json=wire.chat_request()) as answer:
                for sent, received in zip(chunks, answer.iter_raw(), strict=True):
                    assert received == sent
                    stream.next()
            upstream.answer = lambda _: chunk(b"a plain body")
            assert client.post(url, json=wire.chat_request()).content == chunk(b"a plain body")

    assert proxy.output.count("lane: True") >= 2 * (len(chunks) - 2)


def test_the_chunks_of_a_long_answer_are_left_for_the_worker_to_unpack(
    installation, upstream, watching
):
    """In the proxy, that would stall every other stream for a millisecond per thousand."""
    proxy = installation.serve(*watching, after=CANNOT_UNPACK)
    events = wire.sse(*[wire.chat_chunk({"content": "x"})] * 100, wire.chat_chunk({}, "stop"))
    upstream.answer = sending([HEAD, *map(chunk, events), b"0\r\n\r\n"], random.Random(1))

    assert proxy.chat(upstream).content == b"".join(events)

    assert [row["text_chars"] for row in installation.logged(1)] == [100]


def test_an_upstream_waits_for_a_client_that_does_not_read(installation, tmp_path):
    tls, ca = loopback_tls(tmp_path)
    with closing(Listener(tls)) as listener:
        proxy = installation.serve("--watch", listener.host, "--upstream-ca", ca)
        with closing(End.through(proxy, listener)) as client:
            client.send(head(2) + b"{}")
            with listener.accept() as upstream:
                upstream.read_head()
                upstream.send(HEAD)
                upstream.socket.settimeout(2)
                upstream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                sent = 0
                with suppress(TimeoutError):
                    while sent < 4000:
                        upstream.send(chunk(b"%015000d" % sent))
                        sent += 1
                        time.sleep(0.0005)  # So that each chunk is read by itself.

                assert sent < 4000
                body = b"".join(b"%015000d" % n for n in range(sent))
                answer = http.client.HTTPResponse(client.socket)
                answer.begin()
                assert answer.read(len(body)) == body


def test_a_lane_that_fails_breaks_no_other_answer_that_is_under_way(installation, tmp_path):
    tls, ca = loopback_tls(tmp_path)
    with closing(Listener(tls)) as listener, ExitStack() as ends:
        flags = ["--watch", listener.host, "--upstream-ca", ca]
        proxy, streams = installation.serve(*flags, after=FAILS_AT_A_WORD), []
        for _ in range(2):
            client = ends.enter_context(closing(End.through(proxy, listener)))
            client.send(head(2) + b"{}")
            upstream = ends.enter_context(listener.accept())
            upstream.read_head()
            upstream.send(HEAD)
            client.read_head()
            streams.append((upstream, client))

        sent, received = chunk(b"word"), []
        for upstream, client in streams:
            upstream.send(sent)
            received.append(client.read(len(sent)))

    assert received == [b"", sent]


def test_a_client_whose_tls_breaks_does_not_leave_its_upstream_connected(proxy, upstream):
    is_released = threading.Event()

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while True:
                await response.write(b"data: {}\n\n")
                await asyncio.sleep(0.01)
        finally:
            is_released.set()

    upstream.answer, url = lambda _: endless, f"{upstream.url}/v1/chat/completions"
    with proxy.client() as client, client.stream("POST", url, json=wire.chat_request()) as answer:
        raw = answer.extensions["network_stream"].get_extra_info("socket")
        os.write(raw.fileno(), b"\x17\x03\x03\x00\x20" + b"damaged " * 4)
        time.sleep(0.5)

    assert eventually(is_released.is_set, 10)


def test_an_upstream_that_could_renegotiate_gets_no_lane(installation, tmp_path):
    tls, ca = loopback_tls(tmp_path)
    tls.maximum_version, stream = ssl.TLSVersion.TLSv1_2, Lockstep([b"a", b"b"])
    with closing(Upstream(tls)) as upstream:
        flags = ["--watch", upstream.host, "--upstream-ca", ca]
        proxy, upstream.answer = (
            installation.serve(*flags, after=TELLS_OF_EACH_USE),
            lambda _: stream,
        )
        url = f"{upstream.url}/v1/chat/completions"
        with proxy.client() as client, client.stream("POST", url, json={}) as answer:
            for sent, received in zip([b"a", b"b"], answer.iter_raw(), strict=True):
                assert received == sent
                stream.next()

    assert "lane:" not in proxy.output


def test_an_answer_through_a_corporate_proxy_with_tls_costs_no_patch(
    installation, upstream, upstream_tls, watching
):
    stream, url = Lockstep([b"a", b"b"]), f"{upstream.url}/v1/chat/completions"
    upstream.answer = lambda _: stream
    with tunnelling_proxy(upstream_tls[0], upstream.port) as via:
        installation.configure({"via": via})
        proxy = installation.serve(*watching)
        with proxy.client() as client, client.stream("POST", url, content=b"x" * 10**6) as answer:
            for sent, received in zip([b"a", b"b"], answer.iter_raw(), strict=True):
                assert received == sent
                stream.next()

    assert upstream.seen[0].body == b"x" * 10**6
    assert "without the patch" not in proxy.output
