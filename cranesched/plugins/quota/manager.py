"""Holds pods to every max above them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount
from cranesched.api.requests import Amounts
from cranesched.api.shape import SYSTEM_PRIORITY, Shape
from cranesched.cache.cluster import Cluster
from cranesched.cache.reservations import Nominations
from cranesched.framework.plugin import Diagnosis
from cranesched.plugins.quota.resolver import QuotaResolver
from cranesched.plugins.quota.state import QuotaTracker
from cranesched.plugins.quota.tree import Quota, QuotaTree
from cranesched.scheduler.profiles import Profile

QUOTA_EXCEEDED = "QuotaExceeded"


class MaxViolation(NamedTuple):
    quota: Quota
    resource: str
    # What is left under the max.
    room: int


class QuotaManager:
    """A cluster has one tree, so the first profile that has quotas on says how pods are charged."""

    def __init__(self, cluster: Cluster, profiles: Mapping[str, Profile], nominations: Nominations) -> None:
        self.plugin = next((p.quotas for p in profiles.values() if p.quotas), None)
        self.tree: QuotaTree | None = None
        self.tracker = cluster.tracker(QuotaTracker)
        # By UID: the leaves that a pod took its room from, and the resources that it was owed.
        self.reclaimers: dict[str, tuple[set[str], frozenset[str]]] = {}
        # What a starving gang has held of each max against a pod, and that gang's name.
        self.held_against: Callable[[Pod], tuple[Counter[tuple[Quota, str]], str] | None] = lambda pod: None
        self._cluster = cluster
        self._nominations = nominations
        self._charging: QuotaResolver | None = None
        self._leaves: WeakKeyDictionary[Shape, Quota | None] = WeakKeyDictionary()
        nominations.is_owed = self.is_owed

    def refresh(self) -> None:
        """Call it before reading anything else. A burst of changes then costs one recount."""
        if self.plugin is None or (charging := self.plugin.charging()) is self._charging:
            return
        self._charging, self.tree = charging, charging.tree
        self._leaves.clear()
        self.tracker.reset(self.leaf_of, self.tree.resources if self.tree else [])
        for name, row in self._cluster.nodes.row_of.items() if self.tree else ():
            for pod in self._cluster.pods_on(name):
                self.tracker.add(pod, row)

    def leaf_of(self, shape: Shape) -> Quota | None:
        if self.tree is None or self._charging is None:
            return None
        if shape not in self._leaves:
            self._leaves[shape] = self._charging.leaf_of(shape)
        return self._leaves[shape]

    def overdrafts(self, pod: Pod, demand: Amounts) -> list[MaxViolation]:
        """Each max that the demand would pass, the leaf's first.

        Terminating pods count until they have gone.
        """
        if (leaf := self.leaf_of(pod.shape)) is None:
            return []
        held, _ = self.held_against(pod) or (Counter[tuple[Quota, str]](), "")
        nominees = [
            (nominee, other.path)
            for nominee in self._nominations.nominees
            if self._nominations.must_respect(pod, nominee) and (other := self.leaf_of(nominee.shape))
        ]
        return [
            MaxViolation(quota, resource, room)
            for quota in leaf.path
            for resource, ceiling in quota.max.items()
            if demand.get(resource)
            and demand[resource]
            > (
                room := ceiling
                - self.tracker.used[quota, resource]
                - sum(nominee.requests.get(resource, 0) for nominee, path in nominees if quota in path)
                - held[quota, resource]
            )
        ]

    def refusal(self, pod: Pod, overdraft: MaxViolation, demand: Amounts) -> Diagnosis:
        """It leaves out the amount in use, or every change to that would rewrite every waiting pod."""
        quota, resource, room = overdraft
        wanted, ceiling = (
            format_amount(resource, amount) for amount in (demand[resource], quota.max[resource])
        )
        message = f"{wanted} more {resource} would take quota {quota.name} past its max of {ceiling}"
        if (held := self.held_against(pod)) and held[0][quota, resource]:
            message += (
                f", of which {format_amount(resource, held[0][quota, resource])} were held for {held[1]}"
            )
        return Diagnosis(
            message,
            reason=QUOTA_EXCEEDED,
            code="QuotaExceeded",
            subject=f"{quota.name} {resource}",
            facts=(quota, resource, demand[resource], room),
        )

    def note_reclaim(self, pod: Pod, victims: tuple[Pod, ...]) -> None:
        """Without this, two quotas that each borrow what the other is owed could evict back and forth."""
        leaf = self.leaf_of(pod.shape)
        others = {
            other.name for victim in victims if (other := self.leaf_of(victim.shape)) and other is not leaf
        }
        if leaf and others:
            earlier, _ = self.reclaimers.get(pod.uid, (set(), None))
            self.reclaimers[pod.uid] = earlier | others, frozenset(self._within_min(pod, leaf))

    def _within_min(self, pod: Pod, leaf: Quota) -> list[str]:
        used, leaving = self.tracker.used, self.tracker.leaving
        return [
            resource
            for resource, floor in leaf.min.items()
            if 0 < pod.requests.get(resource, 0) <= floor - used[leaf, resource] + leaving[leaf, resource]
        ]

    def is_owed(self, nominee: Pod, rival: Pod) -> bool:
        """A borrower of any priority keeps off reclaimed room, or it would only be evicted again."""
        leaf = self.leaf_of(nominee.shape)
        if leaf is None or self.leaf_of(rival.shape) is leaf or rival.shape.priority >= SYSTEM_PRIORITY:
            return False
        return bool(self._within_min(nominee, leaf))
