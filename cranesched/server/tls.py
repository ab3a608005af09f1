"""A server's TLS context, from files that may be replaced or from a certificate made on the spot."""

import socket
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import structlog

from cranesched.api.errors import InputError
from cranesched.kube.client_tls import verify_as_go_does
from cranesched.kube.clock import Clock

_RELOAD_S = 10.0
_log = structlog.get_logger()


class ServerTls:
    """A server's TLS context, which is reloaded when its files change."""

    def __init__(self, clock: Clock, pair: tuple[Path, Path] | None) -> None:
        """`pair` is the certificate and its key."""
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        verify_as_go_does(self.context)
        self._clock = clock
        self._pair = pair
        if pair:
            self._load(*pair)
            return
        try:
            with tempfile.NamedTemporaryFile() as file:
                file.write(self_signed(datetime.fromtimestamp(clock.unix_ns() / 1e9, UTC)))
                file.flush()
                self.context.load_cert_chain(file.name)
        except OSError as error:
            raise InputError(
                f"cannot make a certificate: {error.strerror}; set TMPDIR or --tls-cert-file"
            ) from None

    def accept_clients_of(self, authority_pem: str) -> None:
        self.context.load_verify_locations(cadata=authority_pem)
        self.context.verify_mode = ssl.CERT_OPTIONAL

    async def keep_current(self) -> None:
        while self._pair:
            await self._clock.sleep(_RELOAD_S)
            try:
                self._load(*self._pair)
            except InputError as error:
                _log.warning("could not reload a certificate; keeping the current one", error=str(error))

    def _load(self, certificate: Path, key: Path) -> None:
        try:
            # A pair that is half replaced would leave the live context with no key.
            for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise InputError(f"{certificate} and {key}: not a PEM certificate and its key") from None
        except OSError as error:
            raise InputError(f"{certificate} and {key}: {error.strerror}") from None


def self_signed(now: datetime) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, socket.gethostname()[:64] or "localhost")])
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
