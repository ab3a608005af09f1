"""Reads the configured Prometheus once, from outside the cluster."""

import asyncio
import re
from collections.abc import Mapping
from urllib.parse import urlencode

from yarl import URL

from cranesched.config.load_source import LoadSource
from cranesched.kube.client import Client
from cranesched.kube.transport import KubeError, Request
from cranesched.plugins.load.io.prometheus import Prometheus, cause_in
from cranesched.plugins.load.io.source import SourceError
from cranesched.plugins.load.needs import LoadNeeds

_SERVICE = re.compile(r"([a-z][-a-z0-9]*)\.([-a-z0-9]+)(\.svc(\..*)?)?")


class _BehindApiServer(Prometheus):
    """By the API server's proxy, and so with the user's rights and none of the scheduler's files."""

    def __init__(self, source: LoadSource, client: Client, path: str) -> None:
        super().__init__(source, client.clock)
        self._client, self._path = client, path

    async def _fetch(self, query: str) -> bytearray:
        request = Request("GET", f"{self._path}/api/v1/query?{urlencode({'query': query})}")
        try:
            response = await self._client.transport.send(request)
        except KubeError as error:
            raise SourceError(str(error)) from None
        if response.status != 200:
            problem = f"a GET of its Service's proxy was answered with status {response.status}"
            cause = cause_in(response.body)
            raise SourceError(f"{problem}: {cause}" if cause else problem)
        return bytearray(response.body)


async def read_shares(
    needs: LoadNeeds, client: Client, node_at: Mapping[str, str], *, is_users_own: bool
) -> dict[str, dict[str, float]]:
    """By metric and node. `node_at` gives a node's name for that name or an address. Raises SourceError."""
    source = open_prometheus(needs.source, client, is_users_own=is_users_own)
    try:
        async with asyncio.timeout(needs.source.timeout * len(needs.metrics)):
            report = await source.nodes(list(needs.metrics))
    except TimeoutError:
        raise SourceError("it gave no answer in time") from None
    shares = {
        metric: {node_at[key]: reading.value for key, reading in readings.items() if key in node_at}
        for metric, readings in report.nodes.items()
    }
    if not any(shares.values()):
        raise SourceError("it has no fresh figure for any node")
    return shares


def open_prometheus(source: LoadSource, client: Client, *, is_users_own: bool) -> Prometheus:
    assert source.prometheus
    url = URL(source.prometheus.url)
    service = _SERVICE.fullmatch(url.host or "")
    if service and (service[3] or not is_users_own):
        proxy = f"/api/v1/namespaces/{service[2]}/services/{url.scheme}:{service[1]}:{url.port}/proxy"
        return _BehindApiServer(source, client, proxy + url.raw_path.rstrip("/"))
    # Whoever can edit a ConfigMap must not get to choose a file of this machine's and where it is sent.
    if not is_users_own:
        raise SourceError("an address that is not a Service's is used only if --config gives it")
    return Prometheus(source, client.clock)
