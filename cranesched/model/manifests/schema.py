"""The kinds that `simulate` reads beyond those that the scheduler watches."""

from typing import Literal

from cranesched.model import wire
from cranesched.model.kinds import DEFINITIONS
from cranesched.model.wire import Wire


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
    volume_claim_templates: tuple[wire.Object, ...] = ()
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


# Each kind's API group and struct.
KINDS: dict[str, tuple[str, type[wire.Object]]] = {
    "Node": ("", wire.Node),
    "Pod": ("", wire.Pod),
    "Namespace": ("", wire.Object),
    "Service": ("", wire.MapSelecting),
    "LimitRange": ("", LimitRange),
    "ReplicationController": ("", ReplicationController),
    "Deployment": ("apps", Workload),
    "ReplicaSet": ("apps", Workload),
    "StatefulSet": ("apps", Workload),
    "DaemonSet": ("apps", Workload),
    "Job": ("batch", Workload),
    "PodDisruptionBudget": ("policy", wire.Budget),
    "PriorityClass": ("scheduling.k8s.io", PriorityClass),
    "RuntimeClass": ("node.k8s.io", RuntimeClass),
    "QueueUnit": ("scheduling.x-k8s.io", wire.QueueUnit),
    **{crd.kind: (crd.group, wire.Custom) for crd in DEFINITIONS.values()},
}
# Kinds and groups beyond those above: a PodGroup has two.
CUSTOM = {(crd.kind, crd.group) for crd in DEFINITIONS.values()}
CLUSTER_SCOPED = {"Node", "Namespace", "PriorityClass", "RuntimeClass"} | {
    crd.kind for crd in DEFINITIONS.values() if not crd.namespaced
}
