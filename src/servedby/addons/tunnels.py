"""Tunnels the clients that we must not decrypt, and reports those that we could not."""

import logging

from mitmproxy import http, tls
from mitmproxy.proxy.context import Context

from servedby.addons.flows import address_of
from servedby.addons.sink import Sink
from servedby.config.hosts import ModelHosts, looks_like_a_model_api
from servedby.core.urls import Address
from servedby.core.words import GapReason

log = logging.getLogger(__name__)

_MAX_WARNED_HOSTS = 100


class Tunnels:
    def __init__(self, hosts: ModelHosts, sink: Sink) -> None:
        self._hosts, self._sink = hosts, sink
        self._warned: set[str] = set()
        self._has_met_h2c = False

    def http_connected(self, flow: http.HTTPFlow) -> None:
        address = address_of(flow)
        if looks_like_a_model_api(address.host) and address not in self._hosts:
            self._sink.note_gap(GapReason.NOT_WATCHED, address.label)

    def tls_clienthello(self, hello: tls.ClientHelloData) -> None:
        # We speak HTTP/1.1 only, because mitmproxy's HTTP/2 has no back-pressure. gRPC cannot.
        offered = hello.client_hello.alpn_protocols
        if b"h2" in offered and b"http/1.1" not in offered:
            hello.ignore_connection = True
            self._sink.note_gap(GapReason.HTTP2_ONLY, _host(hello.context))

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """mitmproxy hangs up on HTTP/2 without TLS, whose opening it reads as this method."""
        if flow.request.data.method == b"PRI" and not self._has_met_h2c:
            self._has_met_h2c = True
            log.warning(
                "Hung up on a client that speaks only HTTP/2, as gRPC does. Use the SDK's REST "
                "transport, or use servedby as its HTTPS_PROXY, which tunnels it."
            )

    def tls_failed_client(self, failure: tls.TlsData) -> None:
        self._sink.note_gap(GapReason.CLIENT_TLS, _host(failure.context))

    def tls_failed_server(self, failure: tls.TlsData) -> None:
        host = _host(failure.context)
        is_new = host not in self._warned and len(self._warned) < _MAX_WARNED_HOSTS
        if is_new and (failure.conn.error or "").startswith("Certificate verify failed"):
            self._warned.add(host)
            log.warning(
                "Refused to connect to %s. %s. If it uses a private CA, pass --upstream-ca FILE.",
                host,
                failure.conn.error,
            )


def _host(context: Context) -> str:
    return Address(*context.server.address[:2]).label if context.server.address else ""
