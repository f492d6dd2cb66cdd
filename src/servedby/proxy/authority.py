"""Our certificate authority, made on first start."""

import re
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from servedby.config import Config
from servedby.config.hosts import added_hosts
from servedby.core.datadir import DataDir, read_or_create
from servedby.core.errors import SetupError
from servedby.proxy.replicas import shared_file

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=2)
_PEM = serialization.Encoding.PEM


def ensure_authority(config: Config, data_dir: DataDir) -> Path:
    """Write `ca.pem`, and return the private folder in which mitmproxy finds the key."""
    key_file, limits = data_dir.ca_key, _constraints(config)
    content = shared_file(config, data_dir, key_file, lambda: new_authority(limits))
    try:
        serialization.load_pem_private_key(content, password=None)
        loaded = x509.load_pem_x509_certificate(content)
    except (ValueError, TypeError):
        raise SetupError(
            f"{key_file} is damaged. Delete it to get a new CA, then give apps the new ca.pem."
        ) from None
    values = (each.value for each in loaded.extensions)
    if limits != next((each for each in values if isinstance(each, x509.NameConstraints)), None):
        raise SetupError(
            f"{key_file} was made for other hosts than constrain_ca and watch now say. Delete it "
            "(replicas: its row in shared_files too) to get a new CA, and give it to the apps."
        )
    certificate = loaded.public_bytes(_PEM)
    if read_or_create(data_dir.ca_certificate, lambda: certificate, 0o644) != certificate:
        data_dir.ca_certificate.write_bytes(certificate)
    return key_file.parent


def _constraints(config: Config) -> x509.NameConstraints | None:
    if not config.constrain_ca:
        return None
    names, networks = [], []
    for host in sorted({re.sub(r":\d+$", "", each).strip("[]") for each in added_hosts(config)}):
        try:
            networks.append(x509.IPAddress(ip_network(host)))
        except ValueError:
            # A name permits its subdomains too, so a pattern is cut after its last wildcard.
            names.append(x509.DNSName(re.sub(r"^.*\*[^.]*\.?", "", host)))
    if not (names or networks) or not all(each.value for each in names):
        raise SetupError("constrain_ca needs the hosts to be listed under `watch`, by name.")
    # A kind of name that is not mentioned would be unconstrained.
    nowhere = [x509.DNSName("invalid")] * (not names)
    all_addresses = [x509.IPAddress(ip_network(each)) for each in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints([*names, *nowhere, *networks], None if networks else all_addresses)


def new_authority(limits: x509.NameConstraints | None = None) -> bytes:
    """A private key and its self-signed certificate, in PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    # Two installations in one trust store need different names.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"servedby CA {serial % 10**8:08}")])
    now = datetime.now(UTC)
    signs_only = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_only, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    builder = builder.add_extension(limits, critical=True) if limits else builder
    certificate = builder.sign(key, hashes.SHA256())
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(_PEM)
