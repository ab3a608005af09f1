"""The ConfigMap that holds the checkpoint."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from cranesched.api import wire
from cranesched.api.kinds import Ref
from cranesched.config.scheduler import Config
from cranesched.kube.client import Client
from cranesched.kube.transport import APPLY_PATCH, Request

_TIMEOUT_S = 10.0


class _List(msgspec.Struct):
    items: list[wire.ConfigMap] | None = None


class CheckpointMap(NamedTuple):
    """Names the ConfigMap, and makes the requests for it. RBAC can limit each of them to this one name."""

    namespace: str
    name: str

    @staticmethod
    def of(config: Config) -> "CheckpointMap":
        lease = config.lease()
        return CheckpointMap(lease.resource_namespace, f"{lease.resource_name}-checkpoint")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def is_named_by(self, ref: Ref) -> bool:
        return ref.name == self.name and ref.namespace == self.namespace and ref.kind.plural == "configmaps"

    async def read(self, client: Client) -> dict[str, str]:
        """Empty if there is none. It lists, since read-only commands need no other verb. Raises KubeError."""
        query = urlencode({"fieldSelector": f"metadata.name={self.name}"})
        request = Request("GET", f"{self._collection}?{query}", timeout_s=_TIMEOUT_S, may_repeat=False)
        return next((found.data for found in (await client.fetch(request, _List)).items or ()), {})

    def write_request(self, data: Mapping[str, str]) -> Request:
        """A server-side apply. Unlike a POST, it has the name in its path even when it creates the object."""
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": self._asdict(), "data": data}
        path = f"{self._collection}/{quote(self.name, safe='')}?fieldManager=cranesched&force=true"
        return Request("PATCH", path, msgspec.json.encode(body), APPLY_PATCH, may_repeat=False)

    @property
    def _collection(self) -> str:
        return f"/api/v1/namespaces/{quote(self.namespace, safe='')}/configmaps"
