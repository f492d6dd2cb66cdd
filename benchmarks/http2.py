"""What HTTP/2 would cost: our proxy as it is, and with mitmproxy's HTTP/2 switched on."""

import socket
import ssl
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from h2 import config, connection, events

from servedby.demo.provider import loopback_tls
from tests.support import wire
from tests.support.product import Installation

WITH_HTTP2 = "from servedby.proxy import assembly\nassembly._OPTIONS['http2'] = True"
CHUNKS, PAUSE_S, ROUNDS = 2000, 0.001, 3
STALLED_MB, STALL_S = 300, 6
[EVENT] = wire.sse(wire.chat_chunk({"content": "word "}))


def pieces(path):
    if path == "/stall":
        yield from (bytes(2**14) for _ in range(STALLED_MB * 64))
        return
    for _ in range(CHUNKS):
        time.sleep(PAUSE_S)
        yield EVENT


def answer_http1(peer):
    path = peer.recv(2**16).split()[1].decode()
    peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    for piece in pieces(path):
        peer.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
    peer.sendall(b"0\r\n\r\n")


def answer_http2(peer):
    h2, heads = connection.H2Connection(config.H2Configuration(client_side=False)), []
    h2.initiate_connection()
    while not heads:
        heads = [e for e in exchange(h2, peer) if isinstance(e, events.RequestReceived)]
    h2.send_headers(1, [(":status", "200")])
    for piece in pieces(dict(heads[0].headers)[b":path"].decode()):
        while h2.local_flow_control_window(1) < len(piece):
            exchange(h2, peer)
        h2.send_data(1, piece)
        peer.sendall(h2.data_to_send())
    h2.end_stream(1)
    peer.sendall(h2.data_to_send())


def exchange(h2, peer):
    peer.sendall(h2.data_to_send())
    if not (data := peer.recv(2**16)):
        raise ConnectionError
    return h2.receive_data(data)


def start_upstream(tls):
    def answer(raw):
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with suppress(OSError), tls.wrap_socket(raw, server_side=True) as peer:
            (answer_http2 if peer.selected_alpn_protocol() == "h2" else answer_http1)(peer)
            while peer.recv(2**16):
                pass

    def accept():
        while True:
            threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()

    tls.set_alpn_protocols(["h2", "http/1.1"])
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=accept, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"


def ask(proxy, host, path, trusting, offered=("h2", "http/1.1")):
    """The socket, and the HTTP/2 on it if that was agreed."""
    raw = socket.create_connection(("127.0.0.1", proxy.port), timeout=60)
    raw.sendall(f"CONNECT {host} HTTP/1.1\r\n\r\n".encode())
    raw.recv(4096)
    tls = ssl.create_default_context(cafile=trusting)
    tls.set_alpn_protocols(offered)
    peer = tls.wrap_socket(raw, server_hostname="127.0.0.1")
    if peer.selected_alpn_protocol() != "h2":
        peer.sendall(f"POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 0\r\n\r\n".encode())
        return peer, None
    h2 = connection.H2Connection()
    h2.initiate_connection()
    head = {":method": "POST", ":scheme": "https", ":authority": host, ":path": path}
    h2.send_headers(1, list(head.items()), end_stream=True)
    peer.sendall(h2.data_to_send())
    return peer, h2


def count_chunks(peer, h2):
    body, has_ended = bytearray(), False
    with peer:
        while not has_ended:
            for event in exchange(h2, peer) if h2 else ():
                has_ended |= isinstance(event, events.StreamEnded)
                if isinstance(event, events.DataReceived):
                    body += event.data
                    h2.acknowledge_received_data(event.flow_controlled_length, 1)
            if not h2:
                body += (data := peer.recv(2**16))
                has_ended = not data or body.endswith(b"\r\n0\r\n\r\n")
    return body.count(EVENT)


def cpu_per_chunk_us(proxy, host):
    process = psutil.Process(proxy.process.pid)
    before = sum(process.cpu_times()[:2])
    assert count_chunks(*ask(proxy, host, "/stream", proxy.ca)) == CHUNKS
    return (sum(process.cpu_times()[:2]) - before) / CHUNKS * 1e6


def growth_mb(proxy, host):
    process = psutil.Process(proxy.process.pid)
    before = process.memory_info().rss
    with ask(proxy, host, "/stall", proxy.ca)[0]:
        time.sleep(STALL_S)
        return (process.memory_info().rss - before) / 2**20


def main(installation):
    tls, ca = loopback_tls(installation.folder)
    flags = ["--watch", host := start_upstream(tls), "--upstream-ca", ca]
    proxies = {
        "HTTP/1.1": installation.serve(*flags),
        "HTTP/2": installation.serve(*flags, after=WITH_HTTP2),
    }
    rounds = [
        {name: cpu_per_chunk_us(p, host) for name, p in proxies.items()} for _ in range(ROUNDS)
    ]
    for name, proxy in proxies.items():
        median = sorted(each[name] for each in rounds)[ROUNDS // 2]
        print(
            f"{name}: {median:.0f} µs of CPU a chunk; {growth_mb(proxy, host):+.0f} MB "
            f"while a client reads nothing for {STALL_S} s"
        )
    tunnelled = count_chunks(*ask(proxies["HTTP/1.1"], host, "/stream", ca, ["h2"]))
    print(f"A client that offers only HTTP/2 got {tunnelled} of {CHUNKS} chunks through a tunnel.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Installation(Path(folder))) as installed:
        main(installed)
