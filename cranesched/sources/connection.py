"""Which cluster to read, as kubectl would choose it."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from cranesched.kube.client import Client
from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.http import HttpTransport
from cranesched.kube.kubeconfig import loader_for
from cranesched.kube.transport import KubeError


@dataclass(frozen=True, slots=True)
class Connection:
    """The kubeconfig and context of the cluster to read."""

    kubeconfig: str = ""
    context: str = ""

    def default_namespace(self) -> str:
        """The context's own."""
        with suppress(Exception):  # What is wrong with the file is reported when it is used to connect.
            current: Any = self._loader().current_context
            return str(current["context"]["namespace"] or "default")
        return "default"

    def contexts(self) -> list[str]:
        with suppress(Exception):
            return [str(context["name"]) for context in self._loader().list_contexts()]
        return []

    def _loader(self) -> KubeConfigLoader:
        path = self.kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        return loader_for(path, self.context)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        clock = Clock()
        credentials = Credentials(clock, kubeconfig=self.kubeconfig, context=self.context)
        await credentials.access()  # An exec plugin may prompt, so it runs before any progress is shown.
        async with aclosing(HttpTransport(credentials)) as transport:
            yield Client(transport, clock)


@contextmanager
def naming_the_cluster(client: Client) -> Iterator[None]:
    """In the message of any KubeError, since the user may have meant another."""
    try:
        yield
    except KubeError as error:
        where = ""
        with suppress(KubeError):  # The address is unknown if the kubeconfig is at fault.
            where = f"cannot read the cluster at {client.transport.server}: "
        raise KubeError(f"{where}{error}") from None
