"""Serves the dashboard on loopback."""

import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from cranesched.api.errors import InputError

_ADDRESS = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Apart from serving, so that a port in use is reported before a long read. 0 takes any."""
    try:
        return socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


@asynccontextmanager
async def serving(app: web.Application, listener: socket.socket) -> AsyncIterator[str]:
    """Gives the page's address."""
    # A malformed request is not worth a traceback on the user's terminal.
    logger = logging.getLogger(__name__)
    logger.addFilter(lambda record: not (record.exc_info and _is_bad_request(record.exc_info[1])))
    runner = web.AppRunner(app, access_log=None, logger=logger, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://{_ADDRESS}:{listener.getsockname()[1]}/"
    finally:
        await runner.cleanup()


def _is_bad_request(error: BaseException | None) -> bool:
    return isinstance(error, HttpProcessingError)
