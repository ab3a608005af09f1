"""Names for a shell to offer."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

import msgspec

from cranesched.api import kinds, wire
from cranesched.kube.pages import pages
from cranesched.kube.transport import KubeError
from cranesched.sources.connection import Connection

_TIMEOUT_S = 3


def waiting_pod_names(connection: Connection, namespace: str) -> list[str]:
    """Those that could be read in time. A shell has no place to show an error."""
    names: list[str] = []

    async def read() -> None:
        async with asyncio.timeout(_TIMEOUT_S), connection.client() as client:
            path = kinds.POD.path(quote(namespace, safe=""))
            async for page in pages(client, path, field_selector="spec.nodeName="):
                found = (msgspec.json.decode(item, type=wire.Object) for item in page.items or ())
                names.extend(one.metadata.name for one in found)

    with suppress(KubeError, TimeoutError):
        asyncio.run(read())
    return names
