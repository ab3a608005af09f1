"""The kinds that `simulate` reads beyond those that the scheduler watches."""

from collections.abc import Iterator
from typing import Literal

from cranesched.api import kinds, wire
from cranesched.api.kind import Kind
from cranesched.api.storage.wire import Claim
from cranesched.api.wire import Wire


class Template(Wire):
    metadata: wire.Metadata = wire.Metadata()
    spec: wire.PodSpec = wire.PodSpec()


class Ordinals(Wire):
    start: int = 0


class WorkloadSpec(Wire):
    template: Template
    replicas: int = 1
    selector: wire.LabelSelector | None = None
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[Claim, ...] = ()
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class WorkloadStatus(Wire):
    succeeded: int = 0
    conditions: tuple[wire.Condition, ...] = ()


class Workload(wire.Object, kw_only=True):
    spec: WorkloadSpec
    status: WorkloadStatus = WorkloadStatus()


class ReplicationControllerSpec(Wire):
    template: Template
    replicas: int = 1
    selector: wire.Labels = {}


class ReplicationController(wire.Object, kw_only=True):
    spec: ReplicationControllerSpec


class PriorityClass(wire.Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: Literal["PreemptLowerPriority", "Never"] | None = None


class Overhead(Wire):
    pod_fixed: wire.Quantities = {}


class RuntimeScheduling(Wire):
    node_selector: wire.Labels = {}
    tolerations: tuple[wire.Toleration, ...] = ()


class RuntimeClass(wire.Object):
    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class Limit(Wire):
    type: str = ""
    min: wire.Quantities = {}
    max: wire.Quantities = {}
    default: wire.Quantities = {}
    default_request: wire.Quantities = {}


class LimitRangeSpec(Wire):
    limits: tuple[Limit, ...] = ()


class LimitRange(wire.Object):
    spec: LimitRangeSpec = LimitRangeSpec()


def _group(kind: Kind) -> str:
    return kind.api_version.rpartition("/")[0]


_WATCHED = [kind for kind in kinds.KINDS if kind is not kinds.FINISHED_POD]
# Each kind's API group and struct.
KINDS: dict[str, tuple[str, type[wire.Object]]] = {
    **{kind.name: (_group(kind), kind.wire_type) for kind in _WATCHED},
    "LimitRange": ("", LimitRange),
    "ReplicationController": ("", ReplicationController),
    "Deployment": ("apps", Workload),
    "ReplicaSet": ("apps", Workload),
    "StatefulSet": ("apps", Workload),
    "DaemonSet": ("apps", Workload),
    "Job": ("batch", Workload),
    "PriorityClass": ("scheduling.k8s.io", PriorityClass),
    "RuntimeClass": ("node.k8s.io", RuntimeClass),
}
# Kinds and groups beyond those above: a PodGroup has two.
CUSTOM = {(kind.name, _group(kind)) for kind in _WATCHED}
CLUSTER_SCOPED = {"PriorityClass", "RuntimeClass"} | {kind.name for kind in _WATCHED if not kind.namespaced}


def _unwatched(name: str, api_version: str, plural: str) -> Kind:
    return Kind(name, api_version, plural, KINDS[name][1], lambda found: found, name not in CLUSTER_SCOPED)


def _listed() -> Iterator[Kind]:
    # Policies say which of a pod's annotations count, and a new node gets its DaemonSets' pods first.
    first = (kinds.RESOURCE_POLICY, kinds.NODE)
    yield from first
    yield _unwatched("DaemonSet", "apps/v1", "daemonsets")
    yield _unwatched("Job", "batch/v1", "jobs")
    yield _unwatched("LimitRange", "v1", "limitranges")
    yield _unwatched("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses")
    yield _unwatched("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
    yield from (kind for kind in _WATCHED if kind not in first)


# What is read of a cluster, in order.
LISTED = tuple(_listed())
