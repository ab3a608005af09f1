"""The CPUs that a pod is pinned to, and the annotations that tell the node's agents of them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cranesched.api import wire
from cranesched.api.allocation import Allocation
from cranesched.api.embedded import compact_json, read_embedded
from cranesched.api.errors import InputError
from cranesched.plugins.hardware.api.cpu_demand import CpuDemand
from cranesched.plugins.hardware.api.cpu_topology import CpuTopology
from cranesched.plugins.hardware.api.index_lists import bits_of, format_indexes, indexes_of, parse_indexes

_CPUSET = "cpuset"
_STATUS = "scheduling.koordinator.sh/resource-status"
ANNOTATIONS = (_CPUSET, _STATUS)


class CpuAllocation(Allocation):
    """The CPUs that a pod is pinned to."""

    # A bit for each.
    cpus: int


class _Elements(wire.Wire):
    elems: dict[str, Any] = {}  # noqa: RUF012


class _Status(wire.Wire):
    cpuset: str = ""


def pinning_annotations(demand: CpuDemand, cpus: int, topology: CpuTopology) -> dict[str, str]:
    """A form that is not used is written empty, since the pod may be a copy of one that had it."""
    annotations = {_CPUSET: "{}", _STATUS: "{}"}
    if demand.containers:
        annotations[_CPUSET] = compact_json(
            {
                name: {
                    numa: {"elems": {cpu: {} for cpu in ids}}
                    for numa, ids in topology.by_numa_node(own).items()
                }
                for name, own in _by_container(demand, cpus, topology).items()
            }
        )
    if demand.is_koordinator:
        shares = [
            {"node": numa, "resources": {"cpu": str(len(ids))}}
            for numa, ids in topology.by_numa_node(cpus).items()
        ]
        annotations[_STATUS] = compact_json(
            {"cpuset": format_indexes(indexes_of(cpus)), "numaNodeResources": shares}
        )
    return annotations


def _by_container(demand: CpuDemand, cpus: int, topology: CpuTopology) -> dict[str, int]:
    """Neighbours stay together.

    The largest container goes first, and gets any that were taken to burst into.
    """
    ordered = [
        cpu
        for numa in sorted(topology.numa_nodes, key=lambda numa: -(numa.cpus & cpus).bit_count())
        for group in numa.l3_groups
        for core in numa.cores
        for cpu in indexes_of(core & group & cpus)
    ]
    spare, shares = len(ordered) - demand.count, {}
    for name, count in sorted(demand.containers, key=lambda container: -container[1]):
        shares[name], ordered, spare = bits_of(ordered[: count + spare]), ordered[count + spare :], 0
    return shares


def read_pinning(annotations: Mapping[str, str]) -> CpuAllocation | None:
    """What cannot be read here is no use to the agents either, so it pins nothing."""
    cpus = 0
    if _STATUS in annotations:
        with suppress(InputError):
            status = read_embedded(_Status, annotations[_STATUS], field=_STATUS) or _Status()
            cpus = bits_of(parse_indexes(status.cpuset))
    if _CPUSET in annotations:
        with suppress(InputError):
            found = read_embedded(dict[str, dict[str, _Elements]], annotations[_CPUSET], field=_CPUSET) or {}
            names = (name for by_numa in found.values() for part in by_numa.values() for name in part.elems)
            cpus |= bits_of(parse_indexes(",".join(names)))
    return CpuAllocation(cpus) if cpus else None
