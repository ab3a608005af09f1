"""The pods that have no node, whichever scheduler they name."""

from collections import Counter

from cranesched.model.pod import Pod
from cranesched.model.shape import Shape, WorkloadKey


class Backlog:
    def __init__(self) -> None:
        self.by_shape: Counter[Shape] = Counter()
        self.by_workload: Counter[WorkloadKey] = Counter()
        self._shapes: dict[str, Shape] = {}

    def put(self, pod: Pod) -> bool:
        """Returns whether the pod is new here."""
        is_new = not self.discard(pod.uid)
        if not pod.terminating:
            self._shapes[pod.uid] = pod.shape
            self.by_shape[pod.shape] += 1
            self.by_workload[pod.shape.workload] += 1
        return is_new

    def discard(self, uid: str) -> bool:
        shape = self._shapes.pop(uid, None)
        if shape is None:
            return False
        self.by_shape[shape] -= 1
        if not self.by_shape[shape]:
            del self.by_shape[shape]
        self.by_workload[shape.workload] -= 1
        if not self.by_workload[shape.workload]:
            del self.by_workload[shape.workload]
        return True
