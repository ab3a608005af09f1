"""The sources that are read through the API server. None has a watch worth keeping, so each is listed."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

import msgspec
import structlog

from cranesched.api.errors import InputError
from cranesched.api.kind import Kind
from cranesched.api.node import Node
from cranesched.config.load_source import LoadSource
from cranesched.kube.client import Client
from cranesched.kube.pages import pages
from cranesched.kube.transport import KubeError
from cranesched.plugins.load.api import objects
from cranesched.plugins.load.api.annotations import annotated_load
from cranesched.plugins.load.api.report import (
    METRICS,
    NEWEST,
    PodUsage,
    Reading,
    Report,
    metrics_of,
    resource_of,
    statistic_of,
)
from cranesched.plugins.load.io.history import History
from cranesched.plugins.load.io.source import SourceError

# Objects converted between two turns of the event loop. metrics-server sends all in one page.
_SLICE = 500

_log = structlog.get_logger()


class _Listing:
    reads_singly = False

    def __init__(self, source: LoadSource, client: Client) -> None:
        self._source, self._client = source, client

    async def pods(self) -> PodUsage:
        return (await self._list(objects.POD_METRICS)).pods

    async def _list(self, kind: Kind) -> Report:
        if self._source.log_requests:
            _log.info("asking for load", path=kind.path())
        report, decode = Report(), msgspec.json.Decoder(kind.wire_type).decode
        try:
            async for page in pages(self._client, kind.path()):
                for count, item in enumerate(page.items or (), 1):
                    with suppress(msgspec.ValidationError, InputError):  # Only that node or pod has no data.
                        report.merge(kind.convert(decode(item)))
                    if count % _SLICE == 0:
                        await self._client.clock.sleep(0)
        except KubeError as error:
            raise SourceError(f"cannot list {kind.path()}: {error}") from None
        return report


class MetricsApi(_Listing):
    """Reads metrics.k8s.io, and computes averages and peaks from the samples."""

    def __init__(self, source: LoadSource, client: Client) -> None:
        super().__init__(source, client)
        # For each resource, by node.
        self._histories: list[dict[str, History]] = [{} for _ in metrics_of(NEWEST)]

    async def nodes(self, metrics: Sequence[str]) -> Report:
        newest, now_s = (await self._list(objects.NODE_METRICS)).nodes, self._client.clock.now_s()
        for index, metric in enumerate(metrics_of(NEWEST)):
            histories = self._histories[index]
            for name, (value, at_s) in newest.get(metric, {}).items():
                if at_s <= now_s + self._source.expiry:
                    histories.setdefault(name, History(self._source.window)).add(Reading(value, at_s))
            forgotten_s = now_s - self._source.expiry - self._source.window
            self._histories[index] = {
                n: h for n, h in histories.items() if h.reading(NEWEST).at_s > forgotten_s
            }
            await self._client.clock.sleep(0)
        report = Report()
        for metric in filter(METRICS.__contains__, metrics):
            histories, statistic = self._histories[resource_of(metric)], statistic_of(metric)
            report.nodes[metric] = {name: history.reading(statistic) for name, history in histories.items()}
            await self._client.clock.sleep(0)
        return report


class NodeMetrics(_Listing):
    """Reads Koordinator's NodeMetric objects, which include the usage of pods."""

    def __init__(self, source: LoadSource, client: Client) -> None:
        super().__init__(source, client)
        self._pods: PodUsage = {}

    async def nodes(self, metrics: Sequence[str]) -> Report:
        self._pods = {}
        report = await self._list(objects.NODE_METRIC)
        self._pods = report.pods
        return report

    async def pods(self) -> PodUsage:
        return self._pods


class CraneAnnotations(_Listing):
    """Reads node load from crane's annotations, and pod usage from metrics.k8s.io."""

    def __init__(
        self, source: LoadSource, client: Client, known: Callable[[], Awaitable[Iterable[Node]]]
    ) -> None:
        super().__init__(source, client)
        self._known = known

    async def nodes(self, metrics: Sequence[str]) -> Report:
        annotations = ((node.name, node.annotations) for node in await self._known())
        return annotated_load(annotations, metrics, self._source.zone)
