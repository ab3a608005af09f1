"""What the hardware plugins read. The kinds' CRDs come with the agents that write them."""

import msgspec

from cranesched.api import wire
from cranesched.api.kind import Kind
from cranesched.api.quantity import CPU
from cranesched.api.scheme import Inputs
from cranesched.api.shape import Shape
from cranesched.plugins.hardware.api import (
    cpu_allocation,
    cpu_demand,
    cpu_topology,
    gpu_allocation,
    gpu_reports,
)
from cranesched.plugins.hardware.api.gpu_demand import GPU_CORE, GPU_MEMORY, gpu_demand


def _redact_config_map(found: wire.ConfigMap) -> wire.ConfigMap | None:
    data = {key: found.data[key] for key in gpu_reports.DATA_KEYS if key in found.data}
    return msgspec.structs.replace(found, data=data) if gpu_reports.gpu_config_map(found).node else None


def _read_gpus(shape: Shape) -> None:
    if demand := gpu_demand(shape.spec, shape.requests, shape.labels):
        shape.parts += (demand,)
        shape.request_steps += ((GPU_MEMORY, demand.count), (GPU_CORE, 5 * demand.count))


def _read_cpus(shape: Shape) -> None:
    if shape.is_placeholder:
        return
    if demand := cpu_demand.cpu_demand(shape.spec, shape.requests, shape.labels, shape.annotations):
        shape.parts += (demand,)
        shape.request_steps += ((CPU, 1000),)


DEVICE = Kind(
    "Device",
    "scheduling.koordinator.sh/v1alpha1",
    "devices",
    gpu_reports.Device,
    gpu_reports.device_gpus,
    namespaced=False,
    is_optional=True,
    is_per_node=True,
)
CONFIG_MAP = Kind(
    "ConfigMap",
    "v1",
    "configmaps",
    wire.ConfigMap,
    gpu_reports.gpu_config_map,
    is_optional=True,
    only_namespace="kube-system",
    redact=_redact_config_map,
)
CPU_TOPOLOGY = Kind(
    "NodeResourceTopology",
    "topology.node.k8s.io/v1alpha1",
    "noderesourcetopologies",
    cpu_topology.NodeResourceTopology,
    cpu_topology.cpu_topology,
    namespaced=False,
    is_optional=True,
    is_per_node=True,
)
INPUTS = Inputs(
    kinds=(DEVICE, CONFIG_MAP),
    annotations=cpu_demand.ANNOTATIONS,
    object_annotations=cpu_topology.ANNOTATIONS,
    binding_annotations=(*gpu_allocation.ANNOTATIONS, *cpu_allocation.ANNOTATIONS),
    transient_annotations=(cpu_topology.KUBELET_PODS,),
    shape_readers=(_read_gpus, _read_cpus),
    allocation_readers=(
        lambda annotations, shape: gpu_allocation.read_gpu_allocation(annotations, shape.requests),
        lambda annotations, _: cpu_allocation.read_pinning(annotations),
    ),
)
