"""A throwaway certificate authority."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "cranesched-sandbox")])
        self._issued = 0
        self.certificate, _ = self._sign(
            self._name, self._key, x509.BasicConstraints(ca=True, path_length=None)
        )

    def issue(self, user: str, *groups: str, addresses: Sequence[str] = ("127.0.0.1",)) -> tuple[Path, Path]:
        """The files of a certificate and its key, good for that user and for a server at those addresses."""
        subject = x509.Name(
            [x509.NameAttribute(NameOID.COMMON_NAME, user)]
            + [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        )
        names = x509.SubjectAlternativeName(
            [*(x509.IPAddress(ip_address(address)) for address in addresses), x509.DNSName("localhost")]
        )
        return self._sign(subject, ec.generate_private_key(ec.SECP256R1()), names)

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType
    ) -> tuple[Path, Path]:
        now = datetime.fromtimestamp(time.time(), UTC)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        self._issued += 1
        certificate_path, key_path = (
            self._folder / f"pki-{self._issued}.{suffix}" for suffix in ("crt", "key")
        )
        certificate_path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        key_path.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        return certificate_path, key_path
