"""Runs a kopf operator for one kind, on a thread and loop of its own.

On our loop, kopf would take over SIGTERM and, when it stops, cancel every task begun after it. It only reads:
its handler passes the status to our own writer, which retries and obeys the Lease.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from typing import Any, cast

import kopf

from cranesched.api.kind import Kind
from cranesched.api.kinds import Ref
from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.http import session_for
from cranesched.kube.timestamps import rfc3339
from cranesched.server.operators.readiness import readiness

_LOGIN_RETRY_S = 5.0
# The informer of the same kind already reports trouble with the API server, and more briefly.
logging.getLogger("kopf").setLevel(logging.CRITICAL)

# Called on the operator's thread, with the fields that its status should have but does not.
Report = Callable[[Ref, dict[str, Any]], None]


def operate(
    kind: Kind,
    *,
    credentials: Callable[[], Credentials],
    clock: Clock,
    report: Report,
    on_error: Callable[[Exception], None],
    stop: threading.Event,
) -> None:
    """Blocks until `stop` is set or kopf fails. Errors that kopf would only log go to `on_error`."""
    definition, registry = kind.definition, kopf.OperatorRegistry()
    assert definition

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        try:
            access = await credentials().access()
            return kopf.AiohttpSession(server=access.server, aiohttp_session=session_for(access))
        except Exception as error:
            on_error(error)
            raise kopf.TemporaryError(delay=_LOGIN_RETRY_S) from error

    @kopf.on.event(definition.group, definition.version, definition.plural, registry=registry)
    async def judge(event: kopf.RawEvent, **_: Any) -> None:
        body: Any = event["object"]
        try:
            fields = readiness(definition, body, rfc3339(clock.unix_ns()))
        except Exception as error:
            on_error(error)
            return
        shown, metadata = body.get("status") or {}, body["metadata"]
        if event["type"] != "DELETED" and any(shown.get(name) != value for name, value in fields.items()):
            report(Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"]), fields)

    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # It would need the right to watch CRDs.
    settings.posting.enabled = False
    # kopf removes its finalizer where it needs none, and the default name is every kopf operator's.
    settings.persistence.finalizer = "cranesched.io/unused"
    settings.process.ultimate_exiting_timeout = None  # It would kill the whole process.
    settings.watching.server_timeout, settings.watching.client_timeout = 60, 70
    asyncio.run(
        kopf.operator(
            registry=registry,
            settings=settings,
            # By default it looks up the user's name, which a container's uid does not have.
            identity=cast(Any, "cranesched"),
            standalone=True,
            clusterwide=True,
            stop_flag=stop,
        )
    )
