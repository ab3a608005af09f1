"""A shape is all that scheduling reads from a pod. Pods of one shape share one Shape object."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec

from cranesched.api import constraints, eviction, requests, wire
from cranesched.api.errors import InputError
from cranesched.api.node_set import NodeSet
from cranesched.plugins.gang import api as gang
from cranesched.plugins.hardware.api import cpu_demand, gpu_demand

_Part = TypeVar("_Part")
# The namespace, and the kind and name of the controller. Pods with none count as one workload.
WorkloadKey = tuple[str, str, str]

# The lower of the two system priority classes, whose pods answer to no quota's min.
SYSTEM_PRIORITY = 2_000_000_000
HASH_LABEL = "pod-template-hash"
BURST = "alibabacloud.com/burst-resource"
QUEUE_UNIT_ANNOTATION = "koord-queue/related-queueunit"
# Other annotations often differ from pod to pod, and would split a shape for nothing.
SCHEDULING_ANNOTATIONS = (
    BURST,
    gang.TOPOLOGY,
    *cpu_demand.ANNOTATIONS,
    gang.BATCH,
    gang.ACK,
    QUEUE_UNIT_ANNOTATION,
    gang.KOORDINATOR,
    *gang.UNSUPPORTED_FORMS,
    *eviction.ANNOTATIONS,
)


class ClaimOwner(wire.Wire):
    """A pod that owns or reserves claims has a shape of its own, which knows whose it is."""

    name: str
    uid: str
    claim_statuses: tuple[wire.PodClaim, ...]


class Shape:
    """Immutable, and compared by identity."""

    __slots__ = (
        "__weakref__",
        "allowed_nodes",
        "annotations",
        "claim_owner",
        "controller",
        "cpus",
        "gang",
        "gpus",
        "labels",
        "namespace",
        "node_affinity",
        "pod_affinity",
        "priority",
        "requests",
        "spec",
        "spreads",
        "top_workload",
        "validation_error",
        "workload",
    )

    def __init__(
        self,
        namespace: str,
        labels: wire.Labels,
        annotations: wire.Labels,
        controller: wire.OwnerReference | None,
        spec: wire.PodSpec,
        claim_owner: ClaimOwner | None,
    ) -> None:
        self.claim_owner = claim_owner
        self.namespace = namespace
        self.labels = labels
        self.annotations = annotations
        self.controller = controller
        self.workload: WorkloadKey = (
            (namespace, controller.kind, controller.name) if controller else (namespace, "", "")
        )
        top = self.owners[-1] if controller else None
        self.top_workload: WorkloadKey = (namespace, top.kind, top.name) if top else self.workload
        self.spec = spec
        # Set on a copy: the only nodes that a policy lets such a pod use.
        self.allowed_nodes: tuple[NodeSet, ...] = ()
        self.priority = spec.priority or 0
        # Why such a pod cannot be scheduled at all. Its sound parts still count once it is on a node.
        self.validation_error: str | None = None
        self._part(lambda: requests.check_quantities(spec), None)
        self.requests = requests.pod_requests(spec)
        self.gang = self._part(lambda: gang.membership(namespace, labels, annotations), None)
        self.gpus = self._part(lambda: gpu_demand.gpu_demand(spec, self.requests, labels), None)
        self.cpus = self._part(lambda: cpu_demand.cpu_demand(spec, self.requests, labels, annotations), None)
        self.node_affinity = self._part(
            lambda: constraints.node_affinity(
                spec.affinity.node_affinity, spec.node_selector, path="spec.affinity.nodeAffinity"
            ),
            constraints.ANY_NODE,
        )
        self.pod_affinity = self._part(
            lambda: constraints.pod_affinity(spec.affinity, namespace), constraints.NO_POD_AFFINITY
        )
        self.spreads: tuple[constraints.Spread, ...] = self._part(
            lambda: constraints.spreads(
                spec.topology_spread_constraints, labels, path="spec.topologySpreadConstraints"
            ),
            (),
        )

    @property
    def is_daemon(self) -> bool:
        """A DaemonSet's pod or a mirror pod, which belongs on its node."""
        return self.workload[1] in ("DaemonSet", "Node")

    @property
    def owners(self) -> list[wire.OwnerReference]:
        """Its controller, and that one's own, which its name gives away before either has been seen."""
        owner = self.controller
        if owner is None:
            return []
        suffix = f"-{self.labels.get(HASH_LABEL)}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return [owner, wire.OwnerReference("Deployment", owner.name.removesuffix(suffix), "apps/v1")]
        if owner.kind == "Job" and (scheduled := re.fullmatch(r"(.+)-[0-9]{8}", owner.name)):
            return [owner, wire.OwnerReference("CronJob", scheduled[1], "batch/v1")]
        return [owner]

    def copy(
        self, *, tolerations: tuple[wire.Toleration, ...] = (), labels: Mapping[str, str] | None = None
    ) -> "Shape":
        """With these added. No pod has the copy, and it is not shared."""
        spec = msgspec.structs.replace(self.spec, tolerations=self.spec.tolerations + tolerations)
        return Shape(
            self.namespace,
            {**self.labels, **(labels or {})},
            self.annotations,
            self.controller,
            spec,
            self.claim_owner,
        )

    def _part(self, build: Callable[[], _Part], fallback: _Part) -> _Part:
        try:
            return build()
        except InputError as error:
            self.validation_error = self.validation_error or str(error)
            return fallback


_shapes: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
_encode = msgspec.msgpack.Encoder().encode


def controller_of(metadata: wire.Metadata) -> wire.OwnerReference | None:
    for owner in metadata.owner_references:
        if owner.controller:
            return owner
    return None


def shape_of(pod: wire.Pod) -> Shape:
    metadata, spec = pod.metadata, pod.spec
    if spec.node_name or spec.volumes:
        # The token volume's name is random, and would give every pod a shape of its own.
        volumes = tuple([volume for volume in spec.volumes if volume.bears_on_scheduling])
        spec = msgspec.structs.replace(spec, node_name="", volumes=volumes)
    claim_owner = None
    if spec.resource_claims or (spec.volumes and any(volume.ephemeral for volume in spec.volumes)):
        claim_owner = ClaimOwner(metadata.name, metadata.uid, pod.status.resource_claim_statuses)
    annotations = {
        key: value for key, value in metadata.annotations.items() if key.startswith(SCHEDULING_ANNOTATIONS)
    }
    parts = (metadata.namespace, metadata.labels, annotations, controller_of(metadata), spec, claim_owner)
    key = _encode(parts)
    shape = _shapes.get(key)
    if shape is None:
        shape = _shapes[key] = Shape(*parts)
    return shape
