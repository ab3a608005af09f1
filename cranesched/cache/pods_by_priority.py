"""Every node's pods in one table, by importance, for the kernels that size up preemption."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.resources import ResourceTracker
from cranesched.cache.tracker import Tracker
from cranesched.kernels.arrays import Ints, Table
from cranesched.kernels.victims import AMOUNTS, NEVER


class RankedPod(NamedTuple):
    """Sorts the most important first."""

    negated_priority: int
    started_at_s: int
    uid: str
    pod: Pod
    # From then on it is about to leave anyway, so its room can be had without an eviction.
    free_from_s: int = NEVER
    # From then on it is overdue to leave, and deleting it once more would not help.
    stuck_from_s: int = NEVER
    is_nominee: bool = False


class PodsByPriority(Tracker):
    """A change only marks its node, and the table catches up when a pod next needs to preempt."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._priorities: Counter[int] = Counter()
        self._stale_rows: set[int] = set()
        self._start_over(0)

    def add(self, pod: Pod, row: int) -> None:
        self._priorities[pod.shape.priority] += 1
        self._stale_rows.add(row)

    def remove(self, pod: Pod, row: int) -> None:
        self._priorities[pod.shape.priority] -= 1
        if not self._priorities[pod.shape.priority]:
            del self._priorities[pod.shape.priority]
        self._stale_rows.add(row)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if old is None:
            self._stale_rows.add(row)
        elif new is None:
            self._stale_rows.discard(row)

    def grow(self) -> None:
        self._start_over(0)

    def touch(self, node_name: str) -> None:
        if node_name in self.nodes.row_of:
            self._stale_rows.add(self.nodes.row_of[node_name])

    def any_below(self, priority: int) -> bool:
        return min(self._priorities, default=priority) < priority

    def refresh(self, resources: ResourceTracker, residents_of: Callable[[str], Iterable[RankedPod]]) -> None:
        width = AMOUNTS + len(resources.requested)
        # Moved blocks and departed shapes leave waste behind.
        if width != self.slots.shape[1] or max(self._used, len(self.shape_ids)) > self._waste_limit():
            self._start_over(width)
        for row in self._stale_rows:
            self._store(row, [self._line(one, resources) for one in residents_of(self.nodes[row].name)])
        self._stale_rows.clear()

    def _waste_limit(self) -> int:
        return 4 * (self._priorities.total() + len(self.nodes)) + 4096

    def _start_over(self, width: int) -> None:
        self.slots: Table = np.zeros((0, width), np.int64)
        self.starts: Ints = np.zeros(self.nodes.capacity, np.int64)
        self.ends: Ints = np.zeros_like(self.starts)
        # A new dict each time that the ids start afresh.
        self.shape_ids: dict[Shape, int] = {}
        self._limits: Ints = np.zeros_like(self.starts)
        self._used = 0
        self._stale_rows = set(self.nodes.row_of.values())

    def _line(self, resident: RankedPod, resources: ResourceTracker) -> list[int]:
        pod = resident.pod
        line = [
            pod.shape.priority,
            resident.started_at_s,
            resident.free_from_s,
            resident.stuck_from_s,
            resident.is_nominee,
            self.shape_ids.setdefault(pod.shape, len(self.shape_ids)),
        ] + [0] * len(resources.requested)
        for resource, amount in pod.requests.items():
            line[AMOUNTS + resources.column(resource)] = amount
        return line

    def _store(self, row: int, lines: list[list[int]]) -> None:
        if self.starts[row] + len(lines) > self._limits[row]:
            self.starts[row] = self._used
            self._used = self._limits[row] = self._used + len(lines) + len(lines) // 4 + 1
            if self._used > len(self.slots):
                self.slots = np.pad(self.slots, ((0, self._used * 3 // 2 - len(self.slots)), (0, 0)))
        self.ends[row] = self.starts[row] + len(lines)
        if lines:
            self.slots[self.starts[row] : self.ends[row]] = lines
