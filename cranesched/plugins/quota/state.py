"""What each quota uses."""

from collections import Counter, defaultdict
from collections.abc import Callable

from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker
from cranesched.plugins.quota.tree import Quota


class QuotaTracker(Tracker):
    """A pod is charged to its leaf and every ancestor, for the resources that the tree names."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.reset(lambda shape: None, [])

    def reset(self, leaf_of: Callable[[Shape], Quota | None], resources: list[str]) -> None:
        """The caller then adds every pod again.

        `leaf_of` must not change its answers until the next reset.
        """
        self._leaf_of = leaf_of
        self._resources = resources
        self.used: Counter[tuple[Quota, str]] = Counter()
        # The part of that which is of terminating pods.
        self.leaving: Counter[tuple[Quota, str]] = Counter()
        self.pods: dict[Quota, dict[str, Pod]] = defaultdict(dict)
        self.terminating: dict[str, Pod] = {}

    def add(self, pod: Pod, row: int) -> None:
        if self._resources and (leaf := self._leaf_of(pod.shape)):
            (self.terminating if pod.terminating else self.pods[leaf])[pod.uid] = pod
            self._charge(pod, leaf, 1)

    def remove(self, pod: Pod, row: int) -> None:
        if self._resources and (leaf := self._leaf_of(pod.shape)):
            del (self.terminating if pod.terminating else self.pods[leaf])[pod.uid]
            self._charge(pod, leaf, -1)

    def _charge(self, pod: Pod, leaf: Quota, sign: int) -> None:
        for resource in self._resources:
            if amount := pod.requests.get(resource):
                for quota in leaf.path:
                    self.used[quota, resource] += sign * amount
                    if pod.terminating:
                        self.leaving[quota, resource] += sign * amount
