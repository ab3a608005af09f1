"""The kinds of API object that scheduling reads, and how each becomes a model value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cranesched.model import selectors, wire
from cranesched.model.budget import budget_from_wire
from cranesched.model.node import node_from_wire
from cranesched.model.pod import pod_from_wire
from cranesched.model.selectors import Selector


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    api_version: str
    plural: str
    wire_type: type[wire.Object]
    convert: Callable[[Any], Any]
    namespaced: bool = True
    field_selector: str = ""

    def path(self, namespace: str = "") -> str:
        root = f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        return f"{root}/namespaces/{namespace}/{self.plural}" if namespace else f"{root}/{self.plural}"


class Ref(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str


def _labels(namespace: wire.Object) -> wire.Labels:
    return namespace.metadata.labels


def _map_selector(owner: wire.MapSelecting) -> Selector:
    return selectors.from_labels(owner.spec.selector)


def _label_selector(owner: wire.Selecting) -> Selector:
    return selectors.from_label_selector(owner.spec.selector)


POD = Kind(
    "Pod",
    "v1",
    "pods",
    wire.Pod,
    pod_from_wire,
    field_selector="status.phase!=Succeeded,status.phase!=Failed",
)
NODE = Kind("Node", "v1", "nodes", wire.Node, node_from_wire, namespaced=False)
NAMESPACE = Kind("Namespace", "v1", "namespaces", wire.Object, _labels, namespaced=False)
SERVICE = Kind("Service", "v1", "services", wire.MapSelecting, _map_selector)
REPLICATION_CONTROLLER = Kind(
    "ReplicationController", "v1", "replicationcontrollers", wire.MapSelecting, _map_selector
)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", wire.Selecting, _label_selector)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets", wire.Selecting, _label_selector)
BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", wire.Budget, budget_from_wire)

CONTROLLER_KINDS = (REPLICATION_CONTROLLER, REPLICA_SET, STATEFUL_SET)
# The rest are watched only for a plugin that reads them.
ALWAYS_WATCHED = (NODE, NAMESPACE, SERVICE, *CONTROLLER_KINDS, POD)
KINDS = (*ALWAYS_WATCHED, BUDGET)
