"""Which pods a preemptor may evict when there are quotas."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.quantity import MAX_AMOUNT
from cranesched.api.requests import Amounts
from cranesched.api.shape import Shape
from cranesched.framework.victim_rules import VictimRules
from cranesched.kernels.arrays import Ints, Rows
from cranesched.kernels.victims import EVICTABLE, IF_TERMINATING, PROTECTED
from cranesched.plugins.quota.api import Quota
from cranesched.plugins.quota.state import QuotaManager


class QuotaVictimRules(VictimRules):
    """Who may be evicted: by priority within a quota or with none, and by min between quotas.

    Min applies to the resources that the tree names and the preemptor lacks. The quotas' use is read
    once, with earlier victims counted as gone and other nominated pods as present.
    """

    go_by_priority = False

    def __init__(self, manager: QuotaManager, pod: Pod, demand: Amounts, rows: Rows | None = None) -> None:
        """With rows, only the resources that some of those nodes lack are worth reclaiming."""
        super().__init__(pod.shape.priority)
        cluster, reservations = manager.cluster, manager.cluster.reservations
        assert manager.tree
        self.leaf = manager.leaf_of(pod.shape)
        self._cluster = cluster
        self._manager = manager
        self._pod = pod
        self._demand = demand
        self._named = [resource for resource in manager.tree.resources if resource in pod.requests]
        self._wanted = self._named if rows is None else self._short_on(rows)
        marked = (cluster.pods.get(uid) for uid in cluster.victims)
        self._staying = Counter(manager.used)
        self._staying.subtract(manager.leaving)
        self._staying.subtract(self._charges(one for one in marked if one and not one.terminating))
        self._reserved = self._charges(
            one for one in reservations.pods.values() if reservations.is_for_another(one, pod)
        )
        self._entitled: dict[Quota, list[str]] = {}

    def reclaimable_from(self, other: Quota) -> list[str]:
        """Where the preemptor would stay within min, at every level below their common parent."""
        if other not in self._entitled:
            path = self.leaf.apart_from(other) if self.leaf else []
            self._entitled[other] = [
                resource
                for resource in self._wanted
                if all(
                    self._staying[quota, resource]
                    + self._reserved[quota, resource]
                    + self._demand.get(resource, 0)
                    <= quota.min.get(resource, 0)
                    for quota in path
                )
            ]
        return self._entitled[other]

    def entitlements(self, leaves: Iterable[Quota | None]) -> set[tuple[str, str]]:
        return {(leaf.name, resource) for leaf in leaves if leaf for resource in self.reclaimable_from(leaf)}

    def evictability(self, shape: Shape) -> int:
        other = self._other(shape)
        if other is None:
            return super().evictability(shape)
        if self.leaf is None and shape.priority >= self.priority:
            return PROTECTED
        if not (reclaimable := self.reclaimable_from(other)):
            return IF_TERMINATING if shape.priority < self.priority else PROTECTED
        has_surplus = any(
            0 < shape.requests.get(resource, 0) <= self._surplus(other, resource) for resource in reclaimable
        )
        return EVICTABLE if has_surplus else IF_TERMINATING

    def evictabilities(self, shapes: Iterable[Shape], priorities: Ints) -> tuple[Ints, Ints]:
        both = np.array(
            [(self.evictability(shape), self.excess(shape)) for shape in shapes], np.int64
        ).reshape(-1, 2)
        return both[:, 0].copy(), both[:, 1].copy()

    def excess(self, shape: Shape) -> int:
        other = self._other(shape)
        return 0 if other is None else max(self._excess(other, self.reclaimable_from(other), Counter()), 0)

    def selections(self, pods: list[Pod], row: int) -> Iterator[list[Pod]]:
        short = self._short_on(np.array([row], np.uint32))
        own = [pod for pod in pods if self._other(pod.shape) is None]
        borrowed = [pod for pod in reversed(pods) if self._other(pod.shape)]
        yield own + self._take(borrowed, short)[::-1]
        if len(borrowed) > 1:  # A small pod may have used up the surplus that a large one needed.
            borrowed.sort(key=lambda pod: [-pod.requests.get(resource, 0) for resource in short])
            yield own + self._take(borrowed, short)[::-1]

    def allows(self, victims: Sequence[Pod], row: int) -> bool:
        return self.may_evict(victims, self._short_on(np.array([row], np.uint32)))

    def may_evict(self, victims: Sequence[Pod], short: Collection[str]) -> bool:
        taken = self._charges(victims)
        for victim in victims:
            other = self._other(victim.shape)
            if (other is None or self.leaf is None) and victim.shape.priority >= self.priority:
                return False
            if other is None:
                continue
            if not short or any(resource not in self.reclaimable_from(other) for resource in short):
                return False
            path = self._losing_quotas(other)
            for quota, resource in ((quota, resource) for quota in path for resource in short):
                if taken[quota, resource] and taken[quota, resource] > self.above_min(quota, resource):
                    return False
            # A pod that reclaimed one resource is not evicted by the same quota for another.
            leaves, resources = self._manager.reclaimers.get(victim.uid, ((), frozenset()))
            if self.leaf and self.leaf.name in leaves and not resources.issuperset(short):
                return False
        return True

    def _take(self, borrowed: list[Pod], short: list[str]) -> list[Pod]:
        """As many as the rules allow, each from the quota that is then furthest above its min."""
        left = [pod for pod in borrowed if any(resource in pod.requests for resource in short)]
        taken: list[Pod] = []
        while left:
            charges = self._charges(taken)
            pod = max(left, key=lambda pod: self._excess(self._other(pod.shape), short, charges))
            left.remove(pod)
            if self.may_evict([*taken, pod], short):
                taken.append(pod)
        return taken

    def _short_on(self, rows: Rows) -> list[str]:
        """The resources that some of the nodes lack, counting what is reserved for other pods."""
        tracker, short = self._cluster.resources, []
        held = self._cluster.reservations.pods_against(
            self._pod, self._cluster.nodes[rows[0]].name if len(rows) == 1 else None
        )
        for resource in self._named:
            needed = sum(pod.requests.get(resource, 0) for pod in (self._pod, *held))
            if (tracker.free(tracker.column(resource), rows) < min(needed, MAX_AMOUNT + 1)).any():
                short.append(resource)
        return short

    def _other(self, shape: Shape) -> Quota | None:
        leaf = self._manager.leaf_of(shape)
        return None if leaf is self.leaf else leaf

    def _losing_quotas(self, other: Quota) -> Sequence[Quota]:
        """The quotas that end up with less when a pod of this leaf makes way. The root lends to nobody."""
        return other.apart_from(self.leaf) if self.leaf else other.path[:-1] or other.path

    def above_min(self, quota: Quota, resource: str) -> int:
        return self._staying[quota, resource] - quota.min.get(resource, 0)

    def _surplus(self, other: Quota, resource: str) -> int:
        path = self._losing_quotas(other)
        return min(self.above_min(quota, resource) for quota in path)

    def _excess(
        self, other: Quota | None, resources: Collection[str], taken: Counter[tuple[Quota, str]]
    ) -> int:
        assert other
        return max(
            (self.above_min(other, resource) - taken[other, resource] for resource in resources), default=0
        )

    def _charges(self, pods: Iterable[Pod]) -> Counter[tuple[Quota, str]]:
        charges: Counter[tuple[Quota, str]] = Counter()
        for pod in pods:
            leaf = self._manager.leaf_of(pod.shape)
            for quota in leaf.path if leaf else ():
                for resource in self._named:
                    charges[quota, resource] += pod.requests.get(resource, 0)
        return charges
