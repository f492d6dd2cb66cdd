"""A request's body goes on as it arrives, and what is recorded stays right."""

import gzip
import random
import time
from contextlib import closing
from itertools import pairwise

import httpx2
import pytest

from servedby.demo.provider import loopback_tls
from tests.support import needs, wire
from tests.support.product import BIN, Proxy
from tests.support.uploading import ANSWER, MB, PATH, End, Listener, answer, head, request_of
from tests.support.waiting import free_port

BODY = request_of(MB, is_model_last=True)
HALF = len(BODY) // 2
REFUSAL = b'{"error": {"code": "invalid_api_key"}}'


def arrives_in_halves(client, listener):
    client.send(head(len(BODY)) + BODY[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        assert upstream.read(HALF) == BODY[:HALF]
        time.sleep(0.3)
        ended_at = time.monotonic()
        client.send(BODY[HALF:])
        assert upstream.read(len(BODY) - HALF) == BODY[HALF:]
        upstream.send(answer())
        assert client.read_answer() == (200, ANSWER)
        # The proxy stops its clock just after it has sent the answer, and before it reads on.
        client.send(head(0).replace(b"POST", b"PUT"))
        upstream.read_head()
    return {"outcome": "ok", "latency_s": pytest.approx(0, abs=time.monotonic() - ended_at)}


def comes_in_any_pieces_with_the_next_request_behind(client, listener):
    rng, text = random.Random(1), random.Random(2).randbytes(MB).hex().encode()
    body, next_head = BODY.replace(b"x" * MB, text), head(0).replace(b"POST", b"PUT")
    client.send(head(len(body)))
    with listener.accept() as upstream:
        upstream.read_head()
        cuts = [0, *sorted(rng.sample(range(1, len(body)), 40)), len(body)]
        for start, end in pairwise(cuts):
            client.send(body[start:end] + next_head * (end == len(body)))
            assert upstream.read(end - start) == body[start:end]
        upstream.send(answer())
        assert client.read_answer() == (200, ANSWER)
        assert upstream.read_head().startswith(b"PUT ")
    return {"outcome": "ok"}


def is_chunked_and_compressed(client, listener):
    packed = b"".join(
        b"%x\r\n%s\r\n" % (len(each), each) for each in wire.split(gzip.compress(BODY), 100)
    )
    client.send(head(None, "Content-Encoding: gzip") + packed)
    with listener.accept() as upstream:
        upstream.read_head()
        assert upstream.read(len(packed)) == packed
        client.send(b"0\r\n\r\n")
        assert upstream.read(5) == b"0\r\n\r\n"
        upstream.send(answer())
        assert client.read_answer() == (200, ANSWER)
    return {"outcome": "ok"}


def is_refused_halfway(client, listener):
    client.send(head(len(BODY)) + BODY[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.read(HALF)
        upstream.send(answer(REFUSAL, "401 Unauthorized"))
    assert client.read_answer() == (401, REFUSAL)
    client.send(BODY[HALF:])
    return {"outcome": "error", "status": 401, "error": "invalid_api_key"}


def is_refused_in_chunks_and_reads_before_it_goes_on(client, listener):
    refusal = b"HTTP/1.1 401 No\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
    refusal %= len(REFUSAL), REFUSAL
    client.send(head(len(BODY)) + BODY[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.read(HALF)
        upstream.send(refusal)
        assert client.read(len(refusal)) == refusal
        client.send(BODY[HALF:] + head(0).replace(b"POST", b"PUT"))
        assert upstream.read(len(BODY) - HALF) == BODY[HALF:]
        assert upstream.read_head().startswith(b"PUT ")
        upstream.send(answer())
        assert client.read_answer() == (200, ANSWER)
    return {"outcome": "error", "status": 401, "error": "invalid_api_key"}


def stops_at_a_refusal_that_breaks_off(client, listener):
    body, begun = request_of(MB), answer(REFUSAL, "401 Unauthorized")[:-1]
    client.send(head(len(body)) + body[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.read(HALF)
        upstream.send(begun)
    client.socket.settimeout(10)
    assert client.read() == begun
    return {"outcome": "error", "status": 401}


def is_refused_and_given_up(client, listener):
    body = request_of(MB)
    client.send(head(len(body)) + body[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.send(answer(b"{}", "413 Too Large"))
        assert client.read_answer()[0] == 413
        client.close()
    return {"outcome": "error", "status": 413}


def meets_a_connection_that_is_closing(client, listener):
    client.send(head(2).replace(b"POST", b"PUT") + b"{}")
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.read(2)
        upstream.send(answer())
        client.read_answer()
        client.send(head(len(BODY)) + BODY[:HALF])
        upstream.read_head()
    client.send(BODY[HALF:])
    assert client.read(1) == b""
    return {"outcome": "failed", "error": "connection_lost"}


def is_given_up_halfway(client, listener):
    body = request_of(MB)
    client.send(head(len(body)) + body[:HALF])
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.read(HALF)
        client.close()
        assert upstream.read(1) == b""
    return {"outcome": "aborted", "error": "client_disconnected"}


def waits_for_leave(client, listener):
    client.send(head(len(BODY), "Expect: 100-continue"))
    with listener.accept() as upstream:
        upstream.read_head()
        upstream.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        assert b" 100 " in client.read_head()
        client.send(BODY)
        assert upstream.read(len(BODY)) == BODY
        upstream.send(answer())
        assert client.read_answer() == (200, ANSWER)
    return {"outcome": "ok"}


def finds_nobody(client, listener):
    listener.close()
    client.send(head(len(BODY)) + BODY)
    assert client.read_answer()[0] == 502
    return {"outcome": "failed", "error": "connect_failed"}


def finds_nobody_to_give_leave(client, listener):
    client.send(head(len(BODY), "Expect: 100-continue"))
    assert b" 100 " in client.read_head()
    client.send(BODY)
    assert client.read_answer()[0] == 502
    return {"outcome": "failed", "error": "connect_failed"}


@needs.patches
@pytest.mark.parametrize("has_tls", [False, True])
def test_an_upload_is_recorded_with_its_model_however_it_goes(installation, tmp_path, has_tls):
    stories = [
        arrives_in_halves,
        comes_in_any_pieces_with_the_next_request_behind,
        is_chunked_and_compressed,
        is_refused_halfway,
        is_refused_in_chunks_and_reads_before_it_goes_on,
        stops_at_a_refusal_that_breaks_off,
        is_refused_and_given_up,
        meets_a_connection_that_is_closing,
        is_given_up_halfway,
        waits_for_leave,
        finds_nobody,
        finds_nobody_to_give_leave,
    ]
    tls, ca = loopback_tls(tmp_path)
    with closing(Listener(tls if has_tls else None)) as listener:
        flags = ["--watch", listener.host, "--upstream-ca", ca]
        proxy, expected = (
            installation.serve(*flags if has_tls else ["--upstream", listener.url]),
            [],
        )
        for story in stories:
            with closing(End.through(proxy, listener) if has_tls else End.to(proxy.port)) as client:
                expected.append(story(client, listener) | {"requested_model": "gpt-4o"})

    rows = installation.logged(len(stories))
    for story, row, wanted in zip(stories, rows, expected, strict=True):
        assert {name: row[name] for name in wanted} == wanted, story.__name__
    assert "error:" not in proxy.output


TELLS_OF_NO_ERROR = """
from mitmproxy.proxy.layers.http import HttpStream
from servedby.addons import leftovers
HttpStream.handle_protocol_error = lambda *_: iter(())
leftovers._GRACE_S = 0.1
"""


def test_a_request_ends_with_its_client_even_if_mitmproxy_says_nothing(installation):
    installation.env["SERVEDBY_PATCHES"] = "false"
    with closing(Listener()) as listener:
        proxy = installation.serve("--upstream", listener.url, after=TELLS_OF_NO_ERROR)
        with closing(End.to(proxy.port)) as client:
            client.send(head(len(BODY)) + BODY[:HALF])

        assert installation.logged(1)[0]["error"] == "client_disconnected"


OTHER_ADDON = """
def requestheaders(flow):
    if "x-stream" in flow.request.headers:
        flow.request.stream = lambda data: data.replace(b"x", b"z")

def request(flow):
    if not flow.request.stream:
        flow.request.content = flow.request.content.replace(b"x", b"y")
"""


@pytest.mark.slow
def test_other_addons_in_a_stock_mitmproxy_still_get_the_body(installation, plain_upstream):
    port, admin_port = free_port(), free_port()
    installation.configure({"admin": admin_port})
    (other := installation.folder / "other.py").write_text(OTHER_ADDON)
    scripts = ["-s", other, "-s", needs.ROOT / "addons/servedby_addon.py"]
    mode = ["--mode", f"reverse:{plain_upstream.url}@127.0.0.1:{port}"]
    url = Proxy(installation, [BIN / "mitmdump", *scripts, *mode], port, admin_port).url + PATH

    httpx2.post(url, content=BODY, trust_env=False, timeout=60)
    httpx2.post(url, content=BODY, headers={"x-stream": "1"}, trust_env=False, timeout=60)

    assert [each.body for each in plain_upstream.seen] == [
        BODY.replace(b"x", letter) for letter in (b"y", b"z")
    ]
    assert [row["identity"] for row in installation.logged(2)] == ["same", "same"]
