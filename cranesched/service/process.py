"""The life of `cranesched run`: connect, schedule, and stop on a signal."""

import asyncio
import gc
import signal
from contextlib import aclosing
from dataclasses import dataclass

import structlog
import uvloop

from cranesched import __version__
from cranesched.engine.engine import Engine
from cranesched.kube.client import Client
from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.http import HttpTransport
from cranesched.kube.transport import KubeError, NoAnswerError, StatusError
from cranesched.model.config import Config
from cranesched.service.scheduler import Scheduler

_log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Options:
    config: Config
    context: str = ""
    server: str = ""


def run(engine: Engine, options: Options) -> None:
    """Returns after SIGTERM or SIGINT. Raises KubeError if the API server cannot be used."""
    # The libraries' objects live for ever, and almost nothing that we make has a cycle.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    try:
        uvloop.run(_run(engine, options))
    except* KubeError as failures:
        raise failures.exceptions[0] from None


async def _run(engine: Engine, options: Options) -> None:
    clock, connection = Clock(), options.config.client_connection
    credentials = Credentials(
        clock, kubeconfig=connection.kubeconfig, context=options.context, server=options.server
    )
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with aclosing(HttpTransport(credentials)) as transport, asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(_serve(engine, Client(transport, clock), options))
        await stop.wait()
        serving.cancel()


async def _serve(engine: Engine, client: Client, options: Options) -> None:
    await _check_access(client)
    _log.info("starting", version=__version__, server=client.transport.server, profiles=list(engine.profiles))
    await Scheduler(engine, client, options.config.client_connection).run()


async def _check_access(client: Client) -> None:
    try:
        await client.get("/api/v1/pods?limit=1", timeout_s=10)
    except NoAnswerError as error:
        raise KubeError(f"cannot reach the API server at {client.transport.server}: {error}") from None
    except StatusError as error:
        if error.response.status == 401:
            raise KubeError(
                f"the API server at {client.transport.server} refused our credentials (401)"
            ) from None
        raise KubeError(f"cannot list pods at {client.transport.server}: {error}") from None
