"""The kinds of API object that scheduling reads."""

from typing import Any, NamedTuple

from cranesched.api import selectors, wire
from cranesched.api.budget import budget_from_wire
from cranesched.api.crds.base import Definition
from cranesched.api.dra import kinds as dra
from cranesched.api.eviction import opts_in
from cranesched.api.kind import Kind
from cranesched.api.node import node_from_wire
from cranesched.api.pod import Pod, pod_from_wire
from cranesched.api.selectors import Selector
from cranesched.api.storage import kinds as storage
from cranesched.plugins.gang import api as gang
from cranesched.plugins.gang import pod_group
from cranesched.plugins.hardware.api import kinds as hardware
from cranesched.plugins.load.api import node_resource_policy
from cranesched.plugins.load.api import objects as load
from cranesched.plugins.pools.api import placement_policy, resource_policy
from cranesched.plugins.quota import api as quota_tree


class Ref(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str


LOAD_REF = Ref(load.LOAD, "", "", "")
# No API server has this kind. It has an object for each kind that we may not read, holding the missing right.
FORBIDDEN = Kind("Forbidden", "", "", wire.Object, str, namespaced=False)


def forbidden_ref(kind: Kind) -> Ref:
    return Ref(FORBIDDEN, "", kind.label, "")


class Controller(NamedTuple):
    selector: Selector
    replicas: int
    is_evictable: bool
    # Its pods name their node themselves.
    is_pinned: bool = False


class Deployment(NamedTuple):
    labels: wire.Labels
    is_evictable: bool


def _labels(found: wire.Object) -> wire.Labels:
    return found.metadata.labels


def _service(service: wire.MapSelecting) -> Selector:
    return selectors.from_labels(service.spec.selector)


def _replication_controller(owner: wire.MapSelecting) -> Controller:
    return _owning(owner, selectors.from_labels(owner.spec.selector))


def _controller(owner: wire.Selecting) -> Controller:
    return _owning(owner, selectors.from_label_selector(owner.spec.selector))


def _owning(owner: wire.MapSelecting | wire.Selecting, selector: Selector) -> Controller:
    is_pinned = bool(owner.spec.template.spec.node_name)
    return Controller(selector, owner.spec.replicas, opts_in(owner.metadata.annotations), is_pinned)


def _deployment(found: wire.Object) -> Deployment:
    return Deployment(found.metadata.labels, opts_in(found.metadata.annotations))


def _consumer(unit: wire.QueueUnit) -> tuple[str, str, str]:
    return unit.metadata.namespace, unit.spec.consumer_ref.kind, unit.spec.consumer_ref.name


DEFINITIONS: dict[Kind, Definition[Any]] = {}


def _custom(crd: Definition[Any]) -> Kind:
    api_version = f"{crd.group}/{crd.version}"
    kind = Kind(crd.kind, api_version, crd.plural, wire.Custom, crd.convert, crd.namespaced, is_optional=True)
    DEFINITIONS[kind] = crd
    return kind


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
SERVICE = Kind("Service", "v1", "services", wire.MapSelecting, _service)
REPLICATION_CONTROLLER = Kind(
    "ReplicationController", "v1", "replicationcontrollers", wire.MapSelecting, _replication_controller
)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", wire.Selecting, _controller)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets", wire.Selecting, _controller)
BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", wire.Budget, budget_from_wire)
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", wire.Object, _deployment, is_optional=True)
PLACEMENT_POLICY = _custom(placement_policy.PLACEMENT_POLICY)
RESOURCE_POLICY = _custom(resource_policy.RESOURCE_POLICY)
POD_GROUP, OLD_POD_GROUP = POD_GROUPS = _custom(pod_group.POD_GROUP), _custom(pod_group.OLD_POD_GROUP)
QUOTA_TREE = _custom(quota_tree.QUOTA_TREE)
NODE_RESOURCE_POLICY = _custom(node_resource_policy.NODE_RESOURCE_POLICY)
QUEUE_UNIT = Kind(
    "QueueUnit", "scheduling.x-k8s.io/v1alpha1", "queueunits", wire.QueueUnit, _consumer, is_optional=True
)
FINISHED_POD = Kind(
    "FinishedPod",
    "v1",
    "pods",
    wire.PodOutcome,
    gang.finished_member,
    field_selector="status.phase!=Pending,status.phase!=Running,status.phase!=Unknown",
)

CONTROLLER_KINDS = (REPLICATION_CONTROLLER, REPLICA_SET, STATEFUL_SET)
# The rest are watched only for a plugin that reads them.
ALWAYS_WATCHED = (NODE, NAMESPACE, SERVICE, *CONTROLLER_KINDS, POD)
KINDS = (
    *ALWAYS_WATCHED,
    BUDGET,
    DEPLOYMENT,
    QUEUE_UNIT,
    FINISHED_POD,
    *DEFINITIONS,
    *hardware.KINDS,
    *storage.KINDS,
    *dra.KINDS,
    load.RECOMMENDATION,
    *load.REPORTING_KINDS,
)


def kind_of(name: str, api_version: str) -> Kind | None:
    """The version matters only where two API groups have a kind of that name."""
    named = [kind for kind in KINDS if kind.name == name]
    return next((kind for kind in named if kind.api_version == api_version), named[0] if named else None)


def ref_of(pod: Pod) -> Ref:
    return Ref(POD, pod.namespace, pod.name, pod.uid)
