import asyncio
import ssl
import subprocess

import aiohttp
import pytest

from tests.support import wire
from tests.support.sockets import PATH, answering_turns


def talk(proxy, upstream, requests, after_each=lambda: None):
    async def talk():
        received, tls = [], ssl.create_default_context(cafile=proxy.ca)
        headers = {"Authorization": "Bearer token", "ChatGPT-Account-ID": "1", "thread-id": "t"}
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.ws_connect(
                upstream.url + PATH, proxy=proxy.url, ssl=tls, compress=15
            ) as socket,
        ):
            for request in requests:
                await socket.send_json({"type": "response.create", "input": "Hi", **request})
                received.append([await socket.receive_json() for _ in wire.responses_events()])
                after_each()
        return received

    return asyncio.run(talk())


def test_a_client_that_swaps_the_model_is_told_from_a_provider_that_does(
    installation, watching, upstream
):
    """Field case 2, after its control."""
    installation.configure({"models": {"expect": [{"model": "gpt-6-astra"}]}})
    proxy = installation.serve(*watching)
    upstream.answer = answering_turns()
    talk(proxy, upstream, [{"model": "gpt-6-luna", "generate": False}, {"model": "gpt-6-astra"}])
    installation.logged(1)
    assert installation.rows("incidents") == []

    received = talk(proxy, upstream, [{"model": "gpt-6-luna"}])

    assert received == [wire.responses_events("gpt-6-luna")]
    _, row = installation.logged(2)
    assert (row["requested_model"], row["served_model"]) == ("gpt-6-luna", "gpt-6-luna")
    assert (row["identity"], row["streamed"], row["output_tokens"]) == ("same", True, 3)
    [incident] = installation.rows("incidents")
    assert (incident["kind"], incident["cause"]) == ("request_changed", "client")
    assert {status["verdict"] for status in installation.rows("status")} == {"match"}


@pytest.mark.slow
def test_the_proxy_does_not_keep_a_sockets_messages(installation, proxy, upstream):
    def resident_mb():
        ps = ["ps", "-o", "rss=", "-p", str(proxy.process.pid)]
        return int(subprocess.run(ps, capture_output=True).stdout) / 1024

    def measure():
        installation.logged(len(sizes) + 1)
        sizes.append(resident_mb())

    upstream.answer, sizes = answering_turns(), []

    talk(proxy, upstream, [{"model": "gpt-5", "input": "x" * 2**21}] * 50, measure)

    assert sizes[-1] - sizes[9] < 30, "80 MB passed in between"
