"""Small programs that make one request as each kind of client would. Each is given a URL."""

import shutil
import sys
from dataclasses import dataclass

REQUEST = '{"model":"doctor","type":"response.create","input":"Hi"}'

_PYTHON_HTTP = f"""
import sys, urllib.request
urllib.request.urlopen(sys.argv[1], {REQUEST.encode()!r}).read()
"""
# A frame with a mask of zeros carries its text as it is.
_FRAME = bytes([0x81, 0x80 + len(REQUEST), 0, 0, 0, 0]) + REQUEST.encode()
_UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2VydmVkYnkncyBkb2N0bw==",
}
_PYTHON_SOCKET = f"""
import http.client, sys, urllib.parse, urllib.request
url = urllib.parse.urlsplit(sys.argv[1])
proxy = urllib.parse.urlsplit(urllib.request.getproxies().get("https", sys.argv[1]))
connection = http.client.HTTPSConnection(proxy.hostname, proxy.port)
connection.set_tunnel(url.hostname, url.port)
connection.request("GET", url.path, headers={_UPGRADE!r})
connection.sock.recv(4096)
connection.sock.sendall({_FRAME!r})
connection.sock.recv(4096)
"""
_NODE_HTTP = f"""
fetch(process.argv[1], {{method: "POST", body: {REQUEST!r}}}).then((answer) => answer.text());
"""
_NODE_SOCKET = f"""
const request = require("node:https").get(process.argv[1], {{headers: {_UPGRADE!r}}});
request.on("upgrade", (_, socket) => {{
  socket.once("data", () => socket.destroy()).write(Buffer.from("{_FRAME.hex()}", "hex"));
}});
"""


@dataclass(frozen=True, slots=True)
class KnownClient:
    name: str
    transport: str
    command: tuple[str, ...]
    """Empty if the program is not installed."""
    ca_variable: str
    sends_a_turn: bool = True


def clients() -> list[KnownClient]:
    def command(program: str | None, *arguments: str) -> tuple[str, ...]:
        return (program, *arguments) if program else ()

    python = shutil.which("python3") or sys.executable
    node, curl = shutil.which("node"), shutil.which("curl")
    upgrade = [f"-H{name}: {value}" for name, value in _UPGRADE.items()]
    return [
        KnownClient("Python", "HTTP", command(python, "-c", _PYTHON_HTTP), "SSL_CERT_FILE"),
        KnownClient("Python", "WebSocket", command(python, "-c", _PYTHON_SOCKET), "SSL_CERT_FILE"),
        KnownClient("Node", "HTTP", command(node, "-e", _NODE_HTTP), "NODE_EXTRA_CA_CERTS"),
        KnownClient("Node", "WebSocket", command(node, "-e", _NODE_SOCKET), "NODE_EXTRA_CA_CERTS"),
        KnownClient("curl", "HTTP", command(curl, "-sS", "-d", REQUEST), "CURL_CA_BUNDLE"),
        # Most builds of curl can open a WebSocket, and not speak on it.
        KnownClient("curl", "WebSocket", command(curl, "-sS", *upgrade), "CURL_CA_BUNDLE", False),
    ]
