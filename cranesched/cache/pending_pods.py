"""The pods that have no node, whichever scheduler they name."""

from collections import Counter
from typing import TypeVar

from cranesched.api.pod import Pod
from cranesched.api.shape import Shape, WorkloadKey

_Key = TypeVar("_Key")


class PendingPods:
    def __init__(self) -> None:
        self.by_shape: Counter[Shape] = Counter()
        self.by_workload: Counter[WorkloadKey] = Counter()
        self.by_top_workload: Counter[WorkloadKey] = Counter()
        self._shapes: dict[str, Shape] = {}
        # Those that a trial has put on a node.
        self._seated: set[str] = set()
        self._seated_by_workload: Counter[WorkloadKey] = Counter()

    def unseated(self, workload: WorkloadKey) -> int:
        """Leaves out those that the ledgers count just now."""
        return self.by_workload[workload] - self._seated_by_workload[workload]

    def seat(self, uid: str) -> None:
        if shape := self._shapes.get(uid):
            self._seated.add(uid)
            self._seated_by_workload[shape.workload] += 1

    def unseat(self, uid: str) -> None:
        if uid in self._seated:
            self._seated.remove(uid)
            _take_one(self._seated_by_workload, self._shapes[uid].workload)

    def put(self, pod: Pod) -> bool:
        """Returns whether the pod is new here."""
        is_new = not self.discard(pod.uid)
        if not pod.terminating:
            self._shapes[pod.uid] = pod.shape
            self.by_shape[pod.shape] += 1
            self.by_workload[pod.shape.workload] += 1
            self.by_top_workload[pod.shape.top_workload] += 1
        return is_new

    def discard(self, uid: str) -> bool:
        self.unseat(uid)
        shape = self._shapes.pop(uid, None)
        if shape is None:
            return False
        _take_one(self.by_shape, shape)
        _take_one(self.by_workload, shape.workload)
        _take_one(self.by_top_workload, shape.top_workload)
        return True


def _take_one(counts: Counter[_Key], key: _Key) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
