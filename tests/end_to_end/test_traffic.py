"""Traffic comes first: what passes through the real proxy, and what is recorded of it."""

import asyncio
import gzip
import socket
import ssl
import stat
import zlib

import httpx2
import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.needs import ROOT
from tests.support.product import BIN, Proxy
from tests.support.upstream import Lockstep
from tests.support.waiting import eventually, fetch, free_port


def gzip_flushed(chunks):
    packer = zlib.compressobj(wbits=31)
    packed = [packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks]
    return [*packed, packer.flush()]


def tls_through(proxy, upstream, context):
    raw = socket.create_connection(("127.0.0.1", proxy.port))
    raw.sendall(f"CONNECT {upstream.host} HTTP/1.1\r\n\r\n".encode())
    assert raw.recv(4096).startswith(b"HTTP/1.1 200")
    return context.wrap_socket(raw, server_hostname="127.0.0.1")


def test_streams_pass_chunk_by_chunk_whatever_their_headers(installation, proxy, upstream):
    """Field case 15, beside streams that are labelled."""
    events = wire.chat_stream()
    cases = [
        (events, {"Content-Type": "text/event-stream"}),
        (events, {}),
        (events, {"Content-Type": "application/json"}),
        (gzip_flushed(events), {"Content-Encoding": "gzip"}),
    ]
    for chunks, headers in cases:
        stream = Lockstep(chunks, headers)
        upstream.answer = lambda _, stream=stream: stream
        url, received = f"{upstream.url}/v1/chat/completions", []
        with proxy.client() as client, client.stream("POST", url, json=wire.chat_request()) as sent:
            for chunk in sent.iter_raw():
                received.append(chunk)
                assert stream.sent == len(received)
                stream.next()
        assert received == chunks

    for row in installation.logged(len(cases)):
        assert (row["served_model"], row["output_tokens"]) == ("gpt-4o-2024-08-06", 3)
        assert row["streamed"]
        assert 0 < row["first_token_s"] < row["latency_s"]
    assert installation.rows("incidents") == []


def test_a_broken_answer_reaches_the_app_unchanged_and_is_counted(installation, proxy, upstream):
    """Field case 12, through the proxy."""
    upstream.answer = lambda _: wire.chat_answer(finish="tool_calls")

    assert proxy.chat(upstream).content == wire.as_bytes(wire.chat_answer(finish="tool_calls"))

    assert installation.logged(1)[0]["faults"] == ["missing_tool_call"]
    assert eventually(lambda: proxy.metric("servedby_protocol_faults_total")) == 1


def test_a_signed_request_is_untouched_and_never_probed(installation, watching, upstream):
    proxy = installation.serve(*watching, "--probe")
    path = (
        "/model/arn%3Aaws%3Abedrock%3A%3A1%3Aprofile%2Fus.amazon.nova-pro-v1%3A0/converse?b=2&a=1"
    )
    headers = {
        "Authorization": "AWS4-HMAC-SHA256 Credential=AKIA1/x, Signature=f",
        "X-Amz-Date": "1",
    }
    upstream.answer = lambda _: {"stopReason": "end_turn", "usage": {"inputTokens": 4}}
    direct = httpx2.Client(verify=ssl.create_default_context(cafile=watching[-1]), trust_env=False)

    for client in (direct, proxy.client(key=None)):
        with client:
            client.post(upstream.url + path, content=b'{ "messages": [] }', headers=headers)

    assert installation.logged(1)[0]["requested_model"].endswith("profile/us.amazon.nova-pro-v1:0")
    assert proxy.stop() == 0
    sent_directly, sent_through_us = upstream.seen
    assert sent_through_us == sent_directly


def test_a_model_list_is_read_for_its_limits(installation, proxy, upstream):
    proxy.chat(upstream)
    with proxy.client() as client:
        for limit in (400_000, 128_000):
            listing = {"models": [{"slug": "gpt-4o", "context_window": limit}]}
            upstream.answer = lambda _, listing=listing: listing
            assert client.get(f"{upstream.url}/v1/models?client_version=1").json() == listing

    [incident] = eventually(lambda: installation.rows("incidents"))

    assert incident["kind"] == "context_shrank"
    assert len(installation.rows("log")) == 1


def test_malformed_bodies_and_unknown_apis_pass_unchanged(installation, proxy, upstream):
    junk = bytes(range(256)) * 40
    cases = [
        ("POST", "/v1/files", junk, junk, {}),
        ("PUT", "/v9/novelty?x=%zz", junk, b"{}", {}),
        ("GET", "/v1/models", b"", b'{"data": []}', {}),
        ("POST", "/v1/chat/completions", b'{"model": "gpt-4o", "mess', junk, {}),
        ("POST", "/v1/responses", b"[" * 100_000, b"data: {\n\n", {}),
        ("POST", "/v1/messages", b'{"model": [1]}', b"not gzip", {"Content-Encoding": "gzip"}),
    ]
    with proxy.client() as client:
        for method, path, request, response, headers in cases:
            reply = web.Response(body=response, headers=headers)
            upstream.answer = lambda _, reply=reply: reply
            with client.stream(method, upstream.url + path, content=request) as sent:
                assert (sent.status_code, b"".join(sent.iter_raw())) == (200, response)
            assert upstream.seen[-1].body == request

    assert [(row["outcome"], row["error"]) for row in installation.logged(3)] == [
        ("unreadable", "unknown_shape"),
        ("unreadable", "unknown_shape"),
        ("unreadable", "bad_compression"),
    ]
    assert installation.rows("incidents") == []


def test_bodies_past_the_limit_pass_and_are_marked(installation, proxy, upstream):
    huge = "x" * 65 * 2**20
    upstream.answer = lambda seen: wire.chat_answer(text=seen.json["messages"][0]["content"])

    response = proxy.chat(upstream, wire.chat_request(prompt=huge))

    assert response.json()["choices"][0]["message"]["content"] == huge
    [row] = installation.logged(1)
    assert (row["outcome"], row["error"]) == ("unreadable", "too_large")


def test_aborted_and_failed_exchanges_are_recorded(installation, watching, upstream):
    nobody = f"127.0.0.1:{free_port()}"
    proxy = installation.serve(*watching, "--watch", nobody, "--log-exchanges")
    url, request = f"{upstream.url}/v1/chat/completions", wire.chat_request()

    with proxy.client() as client:
        upstream.answer = lambda _: Lockstep([b"".join(wire.chat_stream()[:2])])
        with client.stream("POST", url, json=request) as abandoned:
            next(abandoned.iter_raw())

        breaking = Lockstep([b"".join(wire.chat_stream()[:2])], then_break=True)
        upstream.answer = lambda _: breaking
        with client.stream("POST", url, json=request) as broken:
            chunks = broken.iter_raw()
            next(chunks)
            breaking.next()
            with pytest.raises(httpx2.RemoteProtocolError):
                next(chunks)

        error = {"error": {"code": "invalid_api_key", "message": f"Incorrect key {wire.KEY}"}}
        upstream.answer = lambda _: web.json_response(error, status=401)
        assert client.post(url, json=request).json() == error

        refused = client.post(f"https://{nobody}/v1/chat/completions?key=TESTSECRET", json=request)
        assert refused.status_code == 502

    rows = installation.logged(4)
    assert [(row["outcome"], row["status"], row["error"], row["text_chars"]) for row in rows] == [
        ("aborted", 200, "client_disconnected", 3),
        ("failed", 200, "connection_lost", 3),
        ("error", 401, "invalid_api_key", None),
        ("failed", None, "connect_failed", None),
    ]
    assert {row["requested_model"] for row in rows} == {"gpt-4o"}
    visible = refused.text + fetch(f"{proxy.admin_url}/metrics") + proxy.output
    for secret in (wire.KEY, "TESTSECRET"):
        assert secret not in visible
        assert secret.encode() not in installation.stored_bytes()


def test_a_downgrade_opens_an_incident_at_once_and_no_text_is_kept(installation, proxy, upstream):
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini-2024-07-18", "a private answer")

    proxy.chat(upstream, wire.chat_request("gpt-4o", "a private prompt"))

    [row] = installation.logged(1)
    [incident] = installation.rows("incidents")
    assert row["identity"] == installation.rows("status")[0]["verdict"] == "downgraded"
    assert (incident["kind"], incident["state"]) == ("model_mismatch", "open")
    assert incident["opened_at"] == row["time"]
    assert eventually(lambda: proxy.metric("servedby_requests_total", identity="downgraded")) == 1
    assert proxy.metric("servedby_incidents_open", kind="model_mismatch", severity="critical") == 1
    assert proxy.stop() == 0
    assert "-> gpt-4o-mini-2024-07-18 (downgraded)" in proxy.output
    assert b"a private" not in installation.stored_bytes() + proxy.output.encode()
    assert len(upstream.seen) == 1, "probing is off until it is asked for"


def test_other_hosts_are_not_decrypted(installation, upstream, plain_upstream, upstream_ca):
    proxy = installation.serve()

    with proxy.client(trusting=upstream_ca) as client:
        for url in (upstream.url, plain_upstream.url):
            response = client.post(f"{url}/v1/chat/completions", json=wire.chat_request())
            assert response.json() == wire.chat_answer()

    assert proxy.stop() == 0
    assert installation.rows("log") == []


def test_http2_only_clients_are_tunnelled_and_reported(installation, proxy, upstream, upstream_ca):
    grpc_like = ssl.create_default_context(cafile=upstream_ca)
    grpc_like.set_alpn_protocols(["h2"])
    browser_like = ssl.create_default_context(cafile=proxy.ca)
    browser_like.set_alpn_protocols(["h2", "http/1.1"])

    # Each handshake succeeds only against the one CA that its client trusts.
    tls_through(proxy, upstream, grpc_like).close()
    with tls_through(proxy, upstream, browser_like) as connection:
        assert connection.selected_alpn_protocol() == "http/1.1"

    assert eventually(lambda: proxy.metric("servedby_unobserved_total", reason="http2_only")) == 1
    assert f"Unobserved: {upstream.host}" in installation.invoke("status").stdout


def test_a_client_that_rejects_our_ca_is_reported(installation, proxy, upstream):
    with pytest.raises(ssl.SSLCertVerificationError):
        tls_through(proxy, upstream, ssl.create_default_context())

    eventually(lambda: "ca.pem" in installation.invoke("status").stdout)


def test_an_unverifiable_upstream_is_refused_despite_any_mitmproxy_config(installation, upstream):
    for folder in (installation.folder / ".mitmproxy", installation.data_dir / "ca"):
        folder.mkdir(parents=True)
        (folder / "config.yaml").write_text("ssl_insecure: true\n")
    proxy = installation.serve("--watch", upstream.host)

    assert proxy.chat(upstream).status_code == 502

    assert upstream.seen == []
    assert installation.logged(1)[0]["error"] == "upstream_certificate"
    assert "--upstream-ca" in proxy.output


def test_the_ca_is_private_lasting_and_passes_strict_checks(installation, watching, upstream):
    installation.secret = None
    first = installation.serve(*watching)
    certificate = first.ca.read_bytes()
    first.stop()
    second = installation.serve(*watching)
    strict = ssl.create_default_context(cadata=certificate.decode())
    strict.verify_flags |= ssl.VERIFY_X509_STRICT

    tls_through(second, upstream, strict).close()

    files = [path for path in installation.data_dir.rglob("*") if path.is_file()]
    [key_file] = [path for path in files if b"PRIVATE KEY" in path.read_bytes()]
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(installation.data_dir.stat().st_mode) == 0o700
    assert not (installation.folder / ".mitmproxy").exists()


@pytest.mark.parametrize("tls", [True, False])
def test_base_url_mode_needs_no_ca(installation, upstream, plain_upstream, upstream_ca, tls):
    upstream = upstream if tls else plain_upstream
    packed = gzip.compress(wire.as_bytes(wire.chat_answer()))
    upstream.answer = lambda _: web.Response(body=packed, headers={"Content-Encoding": "gzip"})
    proxy = installation.serve(
        "--upstream", f"{upstream.url}/api/v1/", "--upstream-ca", upstream_ca
    )

    for base in ("", "/v1", "/api/v1"):
        url = f"{proxy.url}{base}/chat/completions"
        assert httpx2.post(url, json=wire.chat_request(), trust_env=False).json()["id"]

    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as grpc_like:
        grpc_like.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert grpc_like.recv(4096) == b""
    assert "speaks only HTTP/2" in proxy.output

    assert {(seen.path, seen.headers["host"]) for seen in upstream.seen} == {
        ("/api/v1/chat/completions", upstream.host)
    }
    assert {(row["host"], row["identity"]) for row in installation.logged(3)} == {
        (upstream.host, "same")
    }


def test_the_addon_works_in_a_stock_mitmdump_beside_another(installation, upstream, upstream_ca):
    port, admin_port = free_port(), free_port()
    installation.configure(
        {"admin": admin_port, "watch": [upstream.host], "upstream_ca": str(upstream_ca)}
    )
    script = ROOT / "addons/servedby_addon.py"
    (another := installation.folder / "another.py").write_text(
        "def responseheaders(flow):\n    flow.response.stream = bytes.upper\n"
    )
    command = [BIN / "mitmdump", "-s", another, "-s", script, "--listen-host", "127.0.0.1"]
    mitmdump = Proxy(installation, [*command, "-p", str(port)], port, admin_port)
    mitmdump.ca = installation.folder / ".mitmproxy/mitmproxy-ca-cert.pem"

    assert mitmdump.chat(upstream).content == wire.as_bytes(wire.chat_answer()).upper()

    assert mitmdump.stop() == 0
    assert [row["identity"] for row in installation.rows("log")] == ["same"]


@needs.patches
@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n"
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nX-Sum: 1\r\n\r\n",
    ],
    ids=["interim responses", "trailers"],
)
def test_rare_parts_of_http_do_not_hang_the_client(proxy, upstream, reply):
    async def raw(request):
        request.transport.write(reply)
        await asyncio.Event().wait()

    upstream.answer = lambda _: raw

    assert proxy.chat(upstream).content == b"{}"
