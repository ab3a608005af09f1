"""What the descheduler's moves mean for where pods go."""

from collections import Counter
from typing import NamedTuple

from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.api.shape import WorkloadKey
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker


class Expected(NamedTuple):
    node_name: str
    # The workload's pods at the eviction. Any other is the replacement.
    known: frozenset[str]


class RelocationTracker(Tracker):
    """Workloads are top-level ones, so that a Deployment's ReplicaSets count as one. Nodes go by name."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.replicas: dict[WorkloadKey, set[str]] = {}
        # By row: the pods that would have to move for the node to be empty.
        self.workload_pods: Counter[int] = Counter()
        self.relieved: set[str] = set()
        # Being emptied, or emptied and not used since.
        self.emptied: set[str] = set()
        # The nodes that a workload's pods do not return to.
        self.sources: dict[WorkloadKey, dict[str, float]] = {}
        self.expected: dict[WorkloadKey, Expected] = {}

    def awaited_on(self, workload: WorkloadKey) -> str | None:
        """The node where the workload's next pod is expected, unless that pod has been placed."""
        expected = self.expected.get(workload)
        return (
            expected.node_name if expected and self.replicas.get(workload, set()) <= expected.known else None
        )

    def add(self, pod: Pod, row: int) -> None:
        if not pod.shape.is_daemon:
            self.workload_pods[row] += 1
            self.replicas.setdefault(pod.shape.top_workload, set()).add(pod.uid)

    def remove(self, pod: Pod, row: int) -> None:
        if not pod.shape.is_daemon:
            self.workload_pods[row] -= 1
            self.replicas[workload := pod.shape.top_workload].remove(pod.uid)
            if not self.replicas[workload]:
                del self.replicas[workload]

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if old and new is None:
            self.emptied.discard(old.name)
