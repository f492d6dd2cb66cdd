"""Certificate bundles: the one we verify upstreams with, and the one apps verify us with."""

import hashlib
import re
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import certifi

from servedby.core.datadir import DataDir, read_or_create
from servedby.core.errors import SetupError

# Most of these replace a program's roots, so the bundle must hold the public ones too.
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def upstream_roots(
    data_dir: DataDir, upstream_ca: Path | None, environment: Mapping[str, str]
) -> Path:
    extra = []
    if upstream_ca:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(upstream_ca)
        except OSError:
            raise SetupError(
                f"{upstream_ca} holds no readable certificate. Give --upstream-ca a PEM file."
            ) from None
        extra.append(upstream_ca)
    return _bundle(data_dir, [*_usual_roots(environment), *extra])


def client_bundle(data_dir: DataDir, environment: Mapping[str, str]) -> Path:
    return _bundle(data_dir, [*_usual_roots(environment), data_dir.ca_certificate])


def _usual_roots(environment: Mapping[str, str]) -> list[Path]:
    system = ssl.get_default_verify_paths().openssl_cafile
    names = [certifi.where(), system, *(environment.get(name) for name in CA_VARIABLES)]
    return [Path(name) for name in dict.fromkeys(names) if name]


def _bundle(data_dir: DataDir, sources: Iterable[Path]) -> Path:
    certificates: set[bytes] = set()
    for source in sources:
        with suppress(OSError):
            certificates.update(_CERTIFICATE.findall(source.read_bytes()))
    content = b"".join(certificate + b"\n" for certificate in sorted(certificates))
    return kept_by_content(data_dir, content, ".pem")


def kept_by_content(data_dir: DataDir, content: bytes, suffix: str) -> Path:
    """Named by content, so that no running program ever sees its file change."""
    path = data_dir.root / "bundles" / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    data_dir.create()
    read_or_create(path, lambda: content, 0o644)
    return path
