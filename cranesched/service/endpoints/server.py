"""Serves the secure port."""

import logging
import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest

from cranesched.kube.reviews import Reviewer
from cranesched.kube.transport import KubeError
from cranesched.model.config import Config
from cranesched.model.errors import InputError
from cranesched.service.endpoints.gate import Gate
from cranesched.service.endpoints.options import ServingOptions
from cranesched.service.tls import ServerTls

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_log = structlog.get_logger()


def application(
    gate: Gate, checks: Callable[[str], dict[str, bool]], registry: CollectorRegistry, config: Config
) -> web.Application:
    async def health(request: web.Request) -> web.Response:
        await gate.check(request)
        endpoint, excluded = request.path.strip("/"), request.query.getall("exclude", [])
        results = checks(endpoint)
        is_healthy = all(passed or name in excluded for name, passed in results.items())
        if is_healthy and "verbose" not in request.query:
            return web.Response(text="ok")
        lines = [_check_line(name, passed, name in excluded) for name, passed in results.items()]
        lines.append(f"{endpoint} check {'passed' if is_healthy else 'failed'}\n")
        return web.Response(text="\n".join(lines), status=200 if is_healthy else 500)

    async def metrics(request: web.Request) -> web.Response:
        await gate.check(request)
        return web.Response(body=generate_latest(registry), headers={"Content-Type": _METRICS_TYPE})

    async def configz(request: web.Request) -> web.Response:
        await gate.check(request)
        return web.json_response({"componentconfig": config.as_document()})

    app = web.Application()
    app.add_routes(web.get(path, health) for path in ("/healthz", "/livez", "/readyz"))
    app.add_routes([web.get("/metrics", metrics), web.get("/configz", configz)])
    return app


def _check_line(name: str, passed: bool, is_excluded: bool) -> str:
    if is_excluded:
        return f"[+]{name} excluded: ok"
    return f"[+]{name} ok" if passed else f"[-]{name} failed: reason withheld"


def certificate_pair(options: ServingOptions) -> tuple[Path, Path] | None:
    if options.tls_cert_file and options.tls_private_key_file:
        return options.tls_cert_file, options.tls_private_key_file
    if options.cert_dir and (options.cert_dir / "kube-scheduler.crt").exists():
        return options.cert_dir / "kube-scheduler.crt", options.cert_dir / "kube-scheduler.key"
    return None


async def configure_clients(tls: ServerTls, options: ServingOptions, reviewer: Reviewer) -> None:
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
            if authority := await reviewer.client_authority():
                tls.accept_clients_of(authority)
        except (KubeError, ssl.SSLError) as error:
            if not options.authentication_tolerate_lookup_failure:
                raise KubeError(f"cannot look up the cluster's client authority: {error}") from None
            _log.warning("the secure port takes only tokens, not client certificates", error=str(error))


@asynccontextmanager
async def listening(
    app: web.Application, tls: ServerTls, address: str, port: int, *, shares_port: bool = False
) -> AsyncIterator[None]:
    # aiohttp's log of a malformed request quotes its headers, which may hold a token.
    quiet = logging.Logger("quiet", logging.CRITICAL)
    runner = web.AppRunner(
        app, access_log=None, logger=quiet, shutdown_timeout=1.0, handler_cancellation=True
    )
    await runner.setup()
    try:
        try:
            # As in Go, this address takes in IPv6 too.
            host = None if address == "0.0.0.0" else address
            await web.TCPSite(runner, host, port, ssl_context=tls.context, reuse_port=shares_port).start()
        except OSError as error:
            raise InputError(
                f"cannot listen on {address} port {port}: {os.strerror(error.errno or 0)}"
            ) from None
        yield
    finally:
        await runner.cleanup()
