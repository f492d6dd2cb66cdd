"""A request of our own, through the real listener to a responder of ours on loopback.

Its answer is streamed over TLS, as a provider's is. Each chunk is sent only once the one before
has come through, so a proxy that holds chunks back fails too.
"""

import socket
import threading
from contextlib import ExitStack
from weakref import WeakSet

from mitmproxy import connection, http, tls
from mitmproxy.exceptions import AddonHalt
from mitmproxy.proxy.server_hooks import ServerConnectionHookData
from OpenSSL import SSL

from servedby.core.urls import Address
from servedby.patches.throwaway_tls import decrypted, tls_end, to_send

PATIENCE_S = 5.0
_REQUEST = b"POST /readyz HTTP/1.1\r\nHost: servedby.invalid\r\nContent-Length: 2\r\n\r\n{}"
_ANSWER = (
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    b"5\r\nfirst\r\n",
    b"6\r\nsecond\r\n",
    b"0\r\n\r\n",
)


class Trial:
    """As an addon it comes first, and keeps its request from all the others.

    They do see its connection, which they must turn away if they would turn away an app's.
    """

    def __init__(self) -> None:
        self._sender: tuple[str, int] | None = None
        self._responder_port = 0
        self._is_known = threading.Event()
        self._own: WeakSet[connection.Client] = WeakSet()

    def send(self, listener: Address) -> None:
        """Blocks, and raises OSError unless the whole answer arrives."""
        with ExitStack() as cleanup:

            def held(opened: socket.socket) -> socket.socket:
                opened.settimeout(PATIENCE_S)
                return cleanup.enter_context(opened)

            responder = held(socket.create_server(("127.0.0.1", 0)))
            app = held(socket.socket(socket.AF_INET6 if ":" in listener.host else socket.AF_INET))
            app.bind((listener.host, 0))
            self._is_known.clear()
            self._sender, self._responder_port = app.getsockname()[:2], responder.getsockname()[1]
            cleanup.callback(setattr, self, "_sender", None)
            app.connect(listener)
            # Or a proxy that wakes up after we have given up would send it to a real upstream.
            if not self._is_known.wait(PATIENCE_S):
                raise TimeoutError("the connection was not accepted")
            app.sendall(_REQUEST)
            try:
                _answer(held(responder.accept()[0]), app)
            except SSL.Error:
                raise ConnectionError("its TLS failed") from None

    def client_connected(self, client: connection.Client) -> None:
        if self._sender and client.peername[:2] == self._sender:
            self._own.add(client)
            self._is_known.set()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn in self._own:
            request, flow.server_conn.via = flow.request, None
            request.scheme, request.host, request.port = "https", "127.0.0.1", self._responder_port
            raise AddonHalt

    def tls_start_server(self, start: tls.TlsData) -> None:
        if start.context.client in self._own:
            start.ssl_conn = tls_end(is_server=False)
            raise AddonHalt

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn in self._own and flow.response:
            flow.response.stream = bytes  # A callback, as for an observed answer.
            raise AddonHalt

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn in self._own:
            raise AddonHalt

    response = error = request

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        if data.client in self._own:
            raise AddonHalt

    def tls_failed_server(self, failure: tls.TlsData) -> None:
        if failure.context.client in self._own:
            raise AddonHalt


def _answer(proxy: socket.socket, app: socket.socket) -> None:
    proxy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    secured, request = tls_end(is_server=True), b""
    while not request.endswith(b"\r\n\r\n{}"):
        secured.bio_write(_receive(proxy))
        request += decrypted(secured)
        proxy.sendall(to_send(secured))
    for piece in _ANSWER:
        secured.sendall(piece)
        proxy.sendall(to_send(secured))
        received = b""
        while received != piece:
            received += _receive(app)
            if not piece.startswith(received):
                raise ConnectionError("its answer was changed")


def _receive(source: socket.socket) -> bytes:
    if data := source.recv(2**14):
        return data
    raise ConnectionError("its connection was closed")
