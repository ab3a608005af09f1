"""Opens a TLS port."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from cranesched.api.errors import InputError
from cranesched.server.tls import ServerTls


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
