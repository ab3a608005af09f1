"""The secure port's own certificate, and those that it takes from clients."""

import ssl
from pathlib import Path

import structlog

from cranesched.api.errors import InputError
from cranesched.kube.auth_client import AuthClient
from cranesched.kube.transport import KubeError
from cranesched.server.endpoints.options import ServingOptions
from cranesched.server.tls import ServerTls

_log = structlog.get_logger()


def certificate_pair(options: ServingOptions) -> tuple[Path, Path] | None:
    if options.tls_cert_file and options.tls_private_key_file:
        return options.tls_cert_file, options.tls_private_key_file
    if options.cert_dir and (options.cert_dir / "kube-scheduler.crt").exists():
        return options.cert_dir / "kube-scheduler.crt", options.cert_dir / "kube-scheduler.key"
    return None


async def configure_clients(tls: ServerTls, options: ServingOptions, auth_client: AuthClient) -> None:
    if options.tls_min_version == "VersionTLS13":
        tls.context.minimum_version = ssl.TLSVersion.TLSv1_3
    if options.client_ca_file:
        try:
            tls.accept_clients_of(options.client_ca_file.read_text())
        except (ssl.SSLError, ValueError, TypeError):
            raise InputError(f"{options.client_ca_file}: holds no PEM certificate") from None
        except OSError as error:
            raise InputError(f"{options.client_ca_file}: {error.strerror}") from None
    elif not options.authentication_skip_lookup:
        try:
            if authority := await auth_client.client_authority():
                tls.accept_clients_of(authority)
        except (KubeError, ssl.SSLError) as error:
            if not options.authentication_tolerate_lookup_failure:
                raise KubeError(f"cannot look up the cluster's client authority: {error}") from None
            _log.warning("the secure port takes only tokens, not client certificates", error=str(error))
