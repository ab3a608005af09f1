"""Which CPUs of each node are pinned."""

from typing import Any, NamedTuple

import numpy as np

from cranesched.api.kind import Kind
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker
from cranesched.kernels.arrays import Table
from cranesched.plugins.hardware.api.cpu_allocation import CpuAllocation
from cranesched.plugins.hardware.api.cpu_topology import CpuTopology
from cranesched.plugins.hardware.api.kinds import CPU_TOPOLOGY

# Lines of `CpuTracker.counts`: CPUs that can be pinned, those free, and the most free in one NUMA node.
USABLE, FREE, MOST_FREE = range(3)
_UNKNOWN = CpuTopology()


class PinnedPod(NamedTuple):
    """A pod and the bit mask of its pinned CPUs."""

    pod: Pod
    cpus: int


class CpuTracker(Tracker):
    """Tracks each node's CPU topology and which of its CPUs are free."""

    reads = (CPU_TOPOLOGY,)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.counts: Table = np.zeros((3, nodes.capacity), np.int64)
        # A line for each node and a column for each NUMA node. They are replaced when they grow.
        self.numa_ids: Table = np.zeros((nodes.capacity, 1), np.int64)
        self.free_by_numa: Table = np.zeros_like(self.numa_ids)
        self._reported: dict[str, CpuTopology] = {}
        self._topologies: dict[int, CpuTopology] = {}
        self._pinned: dict[int, dict[str, PinnedPod]] = {}

    def topology(self, row: int) -> CpuTopology:
        return self._topologies.get(row, _UNKNOWN)

    def pinned(self, row: int) -> list[PinnedPod]:
        return list(self._pinned.get(row, {}).values())

    def free(self, row: int) -> int:
        topology = self.topology(row)
        free = sum(numa.cpus for numa in topology.numa_nodes) & ~topology.withheld
        for _, cpus in self.pinned(row):
            free &= ~cpus
        return free

    def add(self, pod: Pod, row: int) -> None:
        if pod.allocations and (pinning := pod.allocation(CpuAllocation)):
            self._pinned.setdefault(row, {})[pod.uid] = PinnedPod(pod, pinning.cpus)
            self._recount(row)

    def remove(self, pod: Pod, row: int) -> None:
        if pod.allocations and pod.allocation(CpuAllocation):
            del self._pinned[row][pod.uid]
            self._recount(row)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        topology = self._reported.get(new.name, _UNKNOWN) if new else _UNKNOWN
        if topology is not self.topology(row):
            self._topologies[row] = topology
            ids = [numa.id for numa in topology.numa_nodes]
            if (missing := len(ids) - self.numa_ids.shape[1]) > 0:
                self._pad(0, missing)
            self.numa_ids[row, : len(ids)], self.free_by_numa[row] = ids, 0
            self._recount(row)

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        self._reported.pop(name := key[1], None)
        if value is not None:
            self._reported[name] = value
        if (row := self.nodes.row_of.get(name)) is not None:
            self.node_changed(row, self.nodes[row], self.nodes[row])

    def grow(self) -> None:
        self._pad(self.nodes.capacity - len(self.numa_ids), 0)

    def _pad(self, rows: int, numa_nodes: int) -> None:
        added = ((0, rows), (0, numa_nodes))
        self.counts = np.pad(self.counts, ((0, 0), (0, rows)))
        self.numa_ids, self.free_by_numa = np.pad(self.numa_ids, added), np.pad(self.free_by_numa, added)

    def _recount(self, row: int) -> None:
        topology, free = self.topology(row), self.free(row)
        rooms = [(numa.cpus & free).bit_count() for numa in topology.numa_nodes]
        self.free_by_numa[row, : len(rooms)] = rooms
        self.counts[:, row] = (
            sum((numa.cpus & ~topology.withheld).bit_count() for numa in topology.numa_nodes),
            free.bit_count(),
            max(rooms, default=0),
        )
