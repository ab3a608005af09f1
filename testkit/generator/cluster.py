"""What the generator needs of an API server."""

from collections.abc import Mapping
from typing import Protocol

from testkit.checker.pods import Json
from testkit.checker.record import Key


class Cluster(Protocol):
    """A write that comes too late, to an object that has gone or exists already, does nothing."""

    def now_s(self) -> float: ...

    def objects(self, kind: str) -> Mapping[Key, Json]:
        """A copy, in a repeatable order."""

    def create(self, manifest: Json) -> None: ...

    def merge(self, manifest: Json, patch: Json) -> None:
        """A patch of a pod's or node's `status` goes to that subresource."""

    def delete(self, manifest: Json, *, at_once: bool = False) -> None: ...


def put(cluster: Cluster, manifest: Json) -> None:
    metadata = manifest["metadata"]
    if (metadata.get("namespace", ""), metadata["name"]) in cluster.objects(manifest["kind"]):
        cluster.merge(manifest, manifest)
    else:
        cluster.create(manifest)
