"""A node's CPUs, from its NodeResourceTopology."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from cranesched.api import wire
from cranesched.api.embedded import read_embedded
from cranesched.api.errors import InputError, error_context
from cranesched.api.selectors import Value
from cranesched.plugins.hardware.api.cpu_demand import NumaPolicy
from cranesched.plugins.hardware.api.index_lists import MAX_INDEX, bits_of, indexes_of, parse_indexes

_DETAIL = "node.koordinator.sh/cpu-topology"
KUBELET_PODS = "node.koordinator.sh/pod-cpu-allocs"
_RESERVATIONS = ("kubelet.koordinator.sh/cpu-manager-policy", "node.koordinator.sh/reservation")
_SYSTEM_QOS = "node.koordinator.sh/system-qos-resource"
ANNOTATIONS = (_DETAIL, KUBELET_PODS, *_RESERVATIONS, _SYSTEM_QOS)


class NumaNode(Value):
    """One NUMA node's CPUs, cores and L3 groups. Each set of CPUs is a bit mask."""

    id: int
    socket: int
    cpus: int
    cores: tuple[int, ...]
    l3_groups: tuple[int, ...]


class CpuTopology(Value):
    """A node's NUMA nodes, the CPUs that cannot be pinned, and its NUMA policy."""

    # Empty if the object says nothing of single CPUs.
    numa_nodes: tuple[NumaNode, ...] = ()
    # Reserved, or pinned by the kubelet.
    withheld: int = 0
    policy: NumaPolicy | None = None

    def by_numa_node(self, cpus: int) -> dict[int, list[int]]:
        return {numa.id: indexes_of(numa.cpus & cpus) for numa in self.numa_nodes if numa.cpus & cpus}


class NodeResourceTopology(wire.Object):
    """The object in which a node's agent reports its CPUs."""

    topology_policies: tuple[str, ...] | None = None


class _Cpu(wire.Wire):
    id: int = 0
    core: int = 0
    socket: int = 0
    node: int = 0
    # Our own extension.
    l3: int | None = None


class _Detail(wire.Wire):
    detail: tuple[_Cpu, ...] = ()


class _Held(wire.Wire, rename={"reserved": "reservedCPUs", "is_exclusive": "cpusetExclusive"}):
    cpuset: str = ""
    reserved: str = ""
    is_exclusive: bool = True


def cpu_topology(found: NodeResourceTopology) -> CpuTopology:
    annotations = found.metadata.annotations
    cpus = (_annotation(annotations, _DETAIL, _Detail) or _Detail()).detail
    if len({cpu.id for cpu in cpus if 0 <= cpu.id <= MAX_INDEX}) < len(cpus):
        raise InputError(f"{_DETAIL}: each CPU's id must be unique and in 0..{MAX_INDEX}")
    if not all(0 <= cpu.node <= MAX_INDEX for cpu in cpus):
        raise InputError(f"{_DETAIL}: each CPU's node must be in 0..{MAX_INDEX}")
    withheld = 0
    for key in (KUBELET_PODS, *_RESERVATIONS, _SYSTEM_QOS):
        entries = _annotation(annotations, key, tuple[_Held, ...] if key == KUBELET_PODS else _Held) or ()
        for held in [entries] if isinstance(entries, _Held) else entries:
            with error_context(key):
                withheld |= bits_of(parse_indexes(f"{held.reserved},{held.cpuset * held.is_exclusive}"))
    numa_nodes = tuple(
        NumaNode(
            own[0].node,
            own[0].socket,
            _bits(own),
            tuple(map(_bits, _grouped(own, lambda cpu: (cpu.socket, cpu.core)))),
            tuple(map(_bits, _grouped(own, lambda cpu: (cpu.socket, cpu.l3)))),
        )
        for own in _grouped(sorted(cpus, key=lambda cpu: (cpu.node, cpu.id)), lambda cpu: cpu.node)
    )
    names = found.topology_policies or ()
    policy = next((policy for policy in NumaPolicy if any(name.startswith(policy) for name in names)), None)
    return CpuTopology(numa_nodes, withheld, policy)


def _annotation(annotations: Mapping[str, str], key: str, annotation: Any) -> Any:
    return read_embedded(annotation, annotations.get(key, ""), field=key)


def _grouped(cpus: Sequence[_Cpu], key: Callable[[_Cpu], Hashable]) -> list[list[_Cpu]]:
    groups: dict[Hashable, list[_Cpu]] = {}
    for cpu in cpus:
        groups.setdefault(key(cpu), []).append(cpu)
    return list(groups.values())


def _bits(cpus: Sequence[_Cpu]) -> int:
    return bits_of(cpu.id for cpu in cpus)
