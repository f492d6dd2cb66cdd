"""Both ends of an upload on bare sockets, so that a test decides when each byte moves."""

import http.client
import select
import socket
import ssl
from contextlib import closing

from tests.support import wire

MB = 2**20
PATH = "/v1/chat/completions"
ANSWER = wire.as_bytes(wire.chat_answer())


def request_of(size, model="gpt-4o", *, is_model_last=False):
    fields = [b'"model": "%s"' % model.encode(), b'"messages": [{"content": "%s"}]' % (b"x" * size)]
    return b"{%s}" % b", ".join(reversed(fields) if is_model_last else fields)


def head(size, *more):
    lines = [f"POST {PATH} HTTP/1.1", "Host: model", f"Authorization: Bearer {wire.KEY}", *more]
    lines.append("Transfer-Encoding: chunked" if size is None else f"Content-Length: {size}")
    return "\r\n".join([*lines, "", ""]).encode()


def answer(body=ANSWER, status="200 OK"):
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class End:
    def __init__(self, connection):
        connection.settimeout(60)
        self.socket, self._file = connection, connection.makefile("rb")
        self.send, self.read = connection.sendall, self._file.read

    @classmethod
    def to(cls, port):
        return cls(socket.create_connection(("127.0.0.1", port)))

    @classmethod
    def through(cls, proxy, listener):
        """As an app with HTTPS_PROXY does."""
        tunnel = cls.to(proxy.port)
        tunnel.send(f"CONNECT {listener.host} HTTP/1.1\r\n\r\n".encode())
        tunnel.read_head()
        tunnel._file.close()
        tls = ssl.create_default_context(cafile=proxy.ca)
        return cls(tls.wrap_socket(tunnel.socket, server_hostname="127.0.0.1"))

    @property
    def has_news(self):
        waiting = select.poll()
        waiting.register(self.socket, select.POLLIN)
        return bool(waiting.poll(0))

    def read_head(self):
        return b"".join(iter(lambda: self._file.readline() or b"\r\n", b"\r\n"))

    def read_answer(self):
        status = int(self._file.readline().split()[1])
        headers = http.client.parse_headers(self._file)
        return status, self.read(int(headers["content-length"]))

    def close(self):
        self._file.close()
        self.socket.close()


class Listener:
    def __init__(self, tls=None):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.socket.settimeout(60)
        self.host = f"127.0.0.1:{self.socket.getsockname()[1]}"
        self.url, self._tls = f"http://{self.host}", tls

    def accept(self):
        accepted, _ = self.socket.accept()
        if self._tls:
            accepted = self._tls.wrap_socket(accepted, server_side=True)
        return closing(End(accepted))

    def close(self):
        self.socket.close()
