"""What a pod asks of its node's CPUs and NUMA nodes."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Literal

from cranesched.api import wire
from cranesched.api.embedded import read_embedded
from cranesched.api.errors import InputError, quote
from cranesched.api.quantity import CPU, format_amount, nanos_or_zero, to_amount
from cranesched.api.requests import Amounts, lasting_containers
from cranesched.api.selectors import Value

_SWITCH, _BURST = "cpuset-scheduler", "cpu-policy"
_RESOURCE_SPEC = "scheduling.koordinator.sh/resource-spec"
_NUMA_SPECS = (
    "scheduling.alibabacloud.com/numa-topology-spec",
    "scheduling.koordinator.sh/numa-topology-spec",
)
_QOS_LABEL, _CLASS_LABEL = "koordinator.sh/qosClass", "koordinator.sh/priority-class"
ANNOTATIONS = (_SWITCH, _BURST, _RESOURCE_SPEC, *_NUMA_SPECS)
# The annotations and labels by which a pod may ask for pinning.
MARKS = (*ANNOTATIONS, _QOS_LABEL)
# Of Koordinator's free, batch and mid classes.
_LESSER_PRIORITIES = (range(3000, 4000), range(5000, 6000), range(7000, 8000))

_Binding = Literal["", "Default", "FullPCPUs", "SpreadByPCPUs", "ConstrainedBurst"]


class Cores(StrEnum):
    """Whether a pod gets whole physical cores, or CPUs spread over cores."""

    WHOLE = "FullPCPUs"
    SPREAD = "SpreadByPCPUs"


class NumaPolicy(StrEnum):
    """How strictly a pod's CPUs and GPUs must share NUMA nodes."""

    SINGLE = "SingleNUMANode"
    RESTRICTED = "Restricted"
    BEST_EFFORT = "BestEffort"


class CpuDemand(Value):
    """How many CPUs a pod wants pinned, and how they must be placed."""

    count: int
    # In ACK's form: each container's name and number of CPUs.
    containers: tuple[tuple[str, int], ...] = ()
    is_koordinator: bool = False
    cores: Cores = Cores.WHOLE
    insists_on_cores: bool = False
    # Prefers cores or NUMA nodes where no pod that asks the same is pinned.
    apart: str = ""
    # Takes a whole L3 group, if one is free.
    bursts: bool = False
    numa_policy: NumaPolicy | None = None
    # Pods within one NUMA node and pods across several do not mix.
    keeps_numa_apart: bool = False


class _ResourceSpec(
    wire.Wire,
    rename={
        "required": "requiredCPUBindPolicy",
        "preferred": "preferredCPUBindPolicy",
        "exclusive": "preferredCPUExclusivePolicy",
    },
):
    required: _Binding = ""
    preferred: _Binding = ""
    exclusive: Literal["", "None", "PCPULevel", "NUMANodeLevel"] = ""


class _NumaSpec(wire.Wire, rename={"policy": "numaTopologyPolicy", "exclusive": "singleNUMANodeExclusive"}):
    policy: Literal["", "SingleNUMANode", "Restricted", "BestEffort"] = ""
    exclusive: Literal["", "Required", "Preferred"] = ""


def cpu_demand(
    spec: wire.PodSpec, requests: Amounts, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> CpuDemand | None:
    if not annotations and _SWITCH not in labels and _QOS_LABEL not in labels:
        return None
    switch = (annotations.get(_SWITCH) or labels.get(_SWITCH) or "false").strip().lower()
    if switch not in ("true", "false", "required"):
        raise InputError(f"{_SWITCH}: must be true, false or required, not {quote(switch)}")
    key = next((key for key in _NUMA_SPECS if key in annotations), "")
    numa = read_embedded(_NumaSpec, annotations.get(key, ""), field=key, closed=True) or _NumaSpec()
    binding = read_embedded(
        _ResourceSpec, annotations.get(_RESOURCE_SPEC, ""), field=_RESOURCE_SPEC, closed=True
    )
    binding = binding or _ResourceSpec()
    is_koordinator = bool(numa.policy) or switch == "required" or _is_reserved_class(spec, labels)
    if switch == "false" and not is_koordinator:
        if binding.required:
            raise InputError(
                f"{_RESOURCE_SPEC}: requiredCPUBindPolicy needs the label {_QOS_LABEL}: LSE or LSR"
            )
        return None
    containers = () if switch == "false" else _containers(spec)
    policy = binding.required or binding.preferred
    return CpuDemand(
        sum(count for _, count in containers) or _whole(requests.get(CPU, 0), "the pod's requests.cpu"),
        containers,
        is_koordinator,
        Cores.SPREAD if policy == Cores.SPREAD else Cores.WHOLE,
        insists_on_cores=binding.required in ("Default", *Cores),
        apart="" if binding.exclusive == "None" else binding.exclusive,
        bursts=switch == "true" and annotations.get(_BURST) == "static-burst",
        numa_policy=NumaPolicy(numa.policy) if numa.policy else None,
        keeps_numa_apart=bool(numa.policy) and numa.exclusive != "Preferred",
    )


def _is_reserved_class(spec: wire.PodSpec, labels: Mapping[str, str]) -> bool:
    if labels.get(_QOS_LABEL) not in ("LSE", "LSR"):
        return False
    if _CLASS_LABEL in labels:
        return labels[_CLASS_LABEL] == "koord-prod"
    return not any((spec.priority or 0) in lesser for lesser in _LESSER_PRIORITIES)


def _containers(spec: wire.PodSpec) -> tuple[tuple[str, int], ...]:
    """A container with no CPU limit, such as an injected proxy, is left unpinned."""
    limited = [
        (container.name, to_amount(CPU, nanos_or_zero(container.resources.limits.get(CPU, "0"))))
        for container in lasting_containers(spec)
    ]
    if not any(milli for _, milli in limited):
        raise InputError(f"{_SWITCH}: a container must have limits.cpu, to say how many CPUs to pin")
    return tuple((name, _whole(milli, f"limits.cpu of container {name}")) for name, milli in limited if milli)


def _whole(cpu_milli: int, what: str) -> int:
    if not cpu_milli or cpu_milli % 1000:
        raise InputError(
            f"to pin CPUs, {what} must be a whole number above 0, not {format_amount(CPU, cpu_milli)}"
        )
    return cpu_milli // 1000
