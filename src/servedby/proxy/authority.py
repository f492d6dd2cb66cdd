"""Our certificate authority, made on first start."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from servedby.core.datadir import DataDir, read_or_create
from servedby.core.errors import SetupError

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=2)
_PEM = serialization.Encoding.PEM


def ensure_authority(data_dir: DataDir) -> Path:
    """Write `ca.pem`, and return the private folder in which mitmproxy finds the key."""
    data_dir.create()
    key_file = data_dir.root / "ca" / "mitmproxy-ca.pem"
    content = read_or_create(key_file, new_authority)
    try:
        serialization.load_pem_private_key(content, password=None)
        certificate = x509.load_pem_x509_certificate(content).public_bytes(_PEM)
    except (ValueError, TypeError):
        raise SetupError(
            f"{key_file} is damaged. Delete it to get a new CA, then give apps the new ca.pem."
        ) from None
    if read_or_create(data_dir.ca_certificate, lambda: certificate, 0o644) != certificate:
        data_dir.ca_certificate.write_bytes(certificate)
    return key_file.parent


def new_authority() -> bytes:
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
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_only, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(_PEM)
