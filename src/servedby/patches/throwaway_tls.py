"""TLS in memory, for traffic from this process to itself. Its key vouches for nothing."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from OpenSSL import SSL


def tls_end(*, is_server: bool) -> SSL.Connection:
    connection = SSL.Connection(_context(is_server))
    (connection.set_accept_state if is_server else connection.set_connect_state)()
    return connection


def decrypted(tls: SSL.Connection) -> bytes:
    """Whatever has arrived. Asking also moves the handshake on."""
    data = b""
    with suppress(SSL.WantReadError, SSL.ZeroReturnError):
        while True:
            data += tls.recv(2**14)
    return data


def to_send(tls: SSL.Connection) -> bytes:
    data = b""
    with suppress(SSL.WantReadError):
        while True:
            data += tls.bio_read(2**14)
    return data


@cache
def _context(is_server: bool) -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    if is_server:
        key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=servedby")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
        context.use_certificate(builder.sign(key, None))
        context.use_privatekey(key)
    return context
