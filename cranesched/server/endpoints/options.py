"""How the ports are set up. The fields are named after the flags."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ServingOptions:
    """The addresses, certificates and access rules of the ports."""

    secure_port: int = 10259
    bind_address: str = "0.0.0.0"
    cert_dir: Path | None = None
    tls_cert_file: Path | None = None
    tls_private_key_file: Path | None = None
    tls_min_version: str = "VersionTLS12"
    permit_port_sharing: bool = False
    client_ca_file: Path | None = None
    authentication_kubeconfig: str = ""
    authentication_skip_lookup: bool = False
    authentication_tolerate_lookup_failure: bool = True
    authentication_token_webhook_cache_ttl: float = 10.0
    authorization_kubeconfig: str = ""
    authorization_always_allow_paths: tuple[str, ...] = ("/healthz", "/readyz", "/livez")
    authorization_webhook_cache_authorized_ttl: float = 10.0
    authorization_webhook_cache_unauthorized_ttl: float = 10.0
    webhook_port: int = 0
    webhook_cert_dir: Path | None = None
