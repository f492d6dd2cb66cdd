"""What comes before an answer: 100, 102 and 103."""

import asyncio
import socket
import ssl

import httpx2
import pytest

from tests.support import needs
from tests.support.waiting import free_port

HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
PROCESSING = b"HTTP/1.1 102 Processing\r\n\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


def connected(proxy, host):
    raw = socket.create_connection(("127.0.0.1", proxy.port), timeout=60)
    raw.sendall(f"CONNECT {host} HTTP/1.1\r\n\r\n".encode())
    assert raw.recv(4096).startswith(b"HTTP/1.1 200")
    context = ssl.create_default_context(cafile=proxy.ca)
    return context.wrap_socket(raw, server_hostname="127.0.0.1")


def read_until(connection, end):
    received = b""
    while not received.endswith(end):
        received += (data := connection.recv(4096))
        assert data, received
    return received


def head(line, *more):
    return "\r\n".join([line, "Host: h", "Content-Length: 2", *more, "", ""]).encode()


def in_pieces(*pieces):
    async def answer(request):
        for piece in pieces:
            request.transport.write(piece)
            await asyncio.sleep(0.02)
        request.transport.close()
        await asyncio.Event().wait()

    return lambda _: answer


@needs.patches
def test_they_reach_the_client_and_the_upstream_answers_expect(installation, watching, upstream):
    nobody = f"127.0.0.1:{free_port()}"
    proxy = installation.serve(*watching, "--watch", nobody)
    upstream.answer = in_pieces(PROCESSING, HINTS[:20], HINTS[20:] + ANSWER)

    for version, interim in (("1.1", PROCESSING + HINTS), ("1.0", b"")):
        with connected(proxy, upstream.host) as client:
            client.sendall(head(f"POST /v1/chat/completions HTTP/{version}") + b"{}")
            assert read_until(client, b"{}") == interim + ANSWER
    assert [row["status"] for row in installation.logged(2)] == [200, 200]

    upstream.answer = in_pieces(ANSWER)
    for line in ("POST /v1/chat/completions HTTP/1.1", "PUT /v1/files HTTP/1.1"):
        with connected(proxy, upstream.host) as client:
            client.sendall(head(line, "Expect: 100-continue"))
            assert read_until(client, b"\r\n\r\n") == CONTINUE
            client.sendall(b"{}")
            assert read_until(client, b"{}") == ANSWER

        with connected(proxy, nobody) as client:
            client.sendall(head(line, "Expect: 100-continue") + b"{}")
            page = read_until(client, b"</html>").removeprefix(CONTINUE)
            assert page.startswith(b"HTTP/1.1 502")
    assert upstream.seen[-1].headers["expect"] == "100-continue"


def test_without_patches_the_client_is_not_left_waiting(installation, watching, upstream):
    installation.env.pop("SERVEDBY_PATCHES", None)
    installation.configure({"patches": False})
    proxy = installation.serve(*watching)
    upstream.answer = in_pieces(HINTS, ANSWER)

    with pytest.raises((httpx2.RemoteProtocolError, httpx2.ReadError)):
        proxy.chat(upstream)

    assert proxy.metric("servedby_patches_enabled") == 0
    assert "Our patches to mitmproxy are turned off" in proxy.output
