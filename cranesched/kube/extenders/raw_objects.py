"""Whole objects, as the API server sent them. Extenders may read any field, and the model keeps few."""

import asyncio
from collections.abc import Iterable

from msgspec import Raw

from cranesched.api.kind import Kind
from cranesched.api.kinds import NODE, POD, Ref
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.kube.client import Client, pod_path
from cranesched.kube.informer import Tap
from cranesched.kube.transport import Request, StatusError
from cranesched.scheduler.engine import Engine

_READS_AT_ONCE = 8


class RawObjectCache:
    """The JSON of the nodes and pending pods that extenders are sent."""

    def __init__(self, engine: Engine, client: Client) -> None:
        # By UID, those that wait for us and that an extender wants.
        self.pods: dict[str, Raw] = {}
        self.nodes: dict[str, Raw] = {}
        self._engine = engine
        self._client = client
        self._readers = [one for one in engine.config.extenders if one.judges_nodes or one.preempt_verb]
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)

    def taps(self) -> dict[Kind, Tap]:
        """For the informers. Nothing is kept that no extender would be sent."""
        taps: dict[Kind, Tap] = {POD: self._pod_seen} if self._readers else {}
        if any(one.judges_nodes and not one.node_cache_capable for one in self._readers):
            taps[NODE] = self._node_seen
        return taps

    async def fetch(self, pods: Iterable[Pod]) -> dict[str, Raw]:
        """By UID, less those that have gone. Running pods are too many to keep. Raises KubeError."""
        by_uid = {pod.uid: pod for pod in pods}
        found = await asyncio.gather(*map(self._fetch, by_uid.values()), return_exceptions=True)
        fetched = {}
        for uid, result in zip(by_uid, found, strict=True):
            if not isinstance(result, BaseException):
                fetched[uid] = result
            elif not (isinstance(result, StatusError) and result.response.status == 404):
                raise result
        return fetched

    async def _fetch(self, pod: Pod) -> Raw:
        async with self._reads:
            return await self._client.fetch(Request("GET", pod_path(pod), timeout_s=10), Raw)

    def _pod_seen(self, ref: Ref, pod: Pod | None, raw: Raw) -> None:
        is_waiting = pod and not pod.node_name and self._engine.profile_of(pod.shape)
        if pod and is_waiting and any(one.wants(pod.shape.spec) for one in self._readers):
            self.pods[ref.uid] = raw.copy()  # Or it would keep alive the whole page that it came in.
        else:
            self.pods.pop(ref.uid, None)

    def _node_seen(self, ref: Ref, node: Node | None, raw: Raw) -> None:
        if node:
            self.nodes[ref.name] = raw.copy()
        else:
            self.nodes.pop(ref.name, None)
