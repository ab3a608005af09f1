"""All pods without a node, other schedulers' too, counted by shape and workload. It is not the queue."""

from collections import Counter
from typing import TypeVar

from cranesched.api.pod import Pod
from cranesched.api.shape import Shape, WorkloadKey

_Key = TypeVar("_Key")


class PendingPods:
    """The latest version of each that is not being deleted, and counts of them."""

    def __init__(self) -> None:
        self.by_shape: Counter[Shape] = Counter()
        self.by_workload: Counter[WorkloadKey] = Counter()
        self.by_top_workload: Counter[WorkloadKey] = Counter()
        self.pods: dict[str, Pod] = {}
        # Those that the open transaction has put on a node.
        self._placed: set[str] = set()
        self._placed_by_workload: Counter[WorkloadKey] = Counter()

    def count_unplaced(self, workload: WorkloadKey) -> int:
        """The workload's pending pods, less those that the open transaction has placed."""
        return self.by_workload[workload] - self._placed_by_workload[workload]

    def placed(self, uid: str) -> None:
        if pod := self.pods.get(uid):
            self._placed.add(uid)
            counts, workload = self._placed_by_workload, pod.shape.workload
            counts[workload] = counts.get(workload, 0) + 1

    def unplaced(self, uid: str) -> None:
        if uid in self._placed:
            self._placed.remove(uid)
            _take_one(self._placed_by_workload, self.pods[uid].shape.workload)

    def put(self, pod: Pod) -> bool:
        """Returns whether the pod is new here."""
        is_new = not self.discard(pod.uid)
        if not pod.terminating:
            self.pods[pod.uid] = pod
            self.by_shape[pod.shape] += 1
            self.by_workload[pod.shape.workload] += 1
            self.by_top_workload[pod.shape.top_workload] += 1
        return is_new

    def discard(self, uid: str) -> bool:
        self.unplaced(uid)
        if (pod := self.pods.pop(uid, None)) is None:
            return False
        _take_one(self.by_shape, pod.shape)
        _take_one(self.by_workload, pod.shape.workload)
        _take_one(self.by_top_workload, pod.shape.top_workload)
        return True


def _take_one(counts: Counter[_Key], key: _Key) -> None:
    if left := counts[key] - 1:
        counts[key] = left
    else:
        counts.pop(key)  # Counter's own `del` is written in Python, and this is on every pod's path.
