"""What each quota uses, and which pods it would take past a max."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cranesched.api.crds.base import Resource
from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount
from cranesched.api.requests import Amounts
from cranesched.api.shape import Shape, WorkloadKey
from cranesched.cache.tracker import Tracker
from cranesched.framework.diagnosis import Diagnosis
from cranesched.framework.handle import Handle
from cranesched.plugins.quota.api import Quota, QuotaTree, QuotaTreeSpec
from cranesched.plugins.quota.resolver import ElasticQuotaArgs, QuotaResolver

QUOTA_EXCEEDED = "QuotaExceeded"
# Amounts by quota and resource.
Charges = Counter[tuple[Quota, str]]


class MaxViolation(NamedTuple):
    """A quota's max that a request would exceed."""

    quota: Quota
    resource: str
    wanted: int
    # What is left under the max.
    room: int


class QuotaManager(Tracker):
    """Tracks each quota's use. A pod counts in its leaf and every ancestor."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle.cluster.nodes)
        self.cluster = handle.cluster
        # The ElasticQuotaTree that is in force, and the same compiled.
        self.source: Resource[QuotaTreeSpec] | None = None
        self.tree: QuotaTree | None = None
        # By UID: the leaves that a pod reclaimed from, and the resources that it was guaranteed.
        self.reclaimers: dict[str, tuple[set[str], frozenset[str]]] = {}
        self._reset(QuotaResolver(None, ElasticQuotaArgs(), frozenset()))
        self.cluster.register(self)

    def use(
        self, source: Resource[QuotaTreeSpec] | None, args: ElasticQuotaArgs, queued: frozenset[WorkloadKey]
    ) -> None:
        """Counts every pod again."""
        if source is not self.source:
            self.source, self.tree = source, QuotaTree(source.spec.root) if source else None
        self._reset(QuotaResolver(self.tree, args, queued))
        for name, row in self.nodes.row_of.items() if self.tree else ():
            for pod in self.cluster.pods_on(name):
                self.add(pod, row)

    def leaf_of(self, shape: Shape) -> Quota | None:
        if self.tree is None:
            return None
        if shape not in self._leaves:
            self._leaves[shape] = self.resolver.leaf_of(shape)
        return self._leaves[shape]

    def add(self, pod: Pod, row: int) -> None:
        if self.tree and (leaf := self.leaf_of(pod.shape)):
            (self.terminating if pod.terminating else self.pods[leaf])[pod.uid] = pod
            self._charge(pod, leaf, 1)

    def remove(self, pod: Pod, row: int) -> None:
        if self.tree and (leaf := self.leaf_of(pod.shape)):
            del (self.terminating if pod.terminating else self.pods[leaf])[pod.uid]
            self._charge(pod, leaf, -1)

    def violations(self, pod: Pod, demand: Amounts) -> list[MaxViolation]:
        """Each max that the demand would exceed, the leaf's first. Terminating pods still count."""
        if (leaf := self.leaf_of(pod.shape)) is None:
            return []
        reservations = self.cluster.reservations
        reserved = [(other.shape, other.requests) for other in reservations.pods_against(pod)]
        reserved += [demand for hold in reservations.holds_against(pod) for demand in hold.demands]
        taken: Mapping[tuple[Quota, str], int] = self.under_max(reserved) if reserved else {}
        return [
            MaxViolation(quota, resource, demand[resource], room)
            for quota in leaf.path
            for resource, ceiling in quota.max.items()
            if demand.get(resource)
            and demand[resource]
            > (room := ceiling - self.used[quota, resource] - taken.get((quota, resource), 0))
        ]

    def under_max(self, demands: Iterable[tuple[Shape, Amounts]]) -> Charges:
        """What the demands take of each max."""
        charges: Charges = Counter()
        for shape, amounts in demands:
            for quota in leaf.path if (leaf := self.leaf_of(shape)) else ():
                charges.update({(quota, name): amounts[name] for name in quota.max if amounts.get(name)})
        return charges

    def diagnosis(self, pod: Pod, violation: MaxViolation) -> Diagnosis:
        """Its text leaves out the amount in use, or every change to that would rewrite every waiting pod."""
        quota, resource = violation.quota, violation.resource
        wanted, ceiling = (format_amount(resource, one) for one in (violation.wanted, quota.max[resource]))
        text = f"{wanted} more {resource} would take quota {quota.name} past its max of {ceiling}"
        for reservation in self.cluster.reservations.holds_against(pod):
            if held := self.under_max(reservation.demands)[quota, resource]:
                text += f", of which {format_amount(resource, held)} were held for {reservation.owner_name}"
        subject = f"{quota.name} {resource}"
        return Diagnosis(text, reason=QUOTA_EXCEEDED, code=QUOTA_EXCEEDED, subject=subject, figures=violation)

    def note_reclaim(self, pods: Iterable[Pod], victims: Iterable[Pod]) -> None:
        """Without this, two quotas that each borrow the other's guarantee could evict back and forth."""
        leaves = {self.leaf_of(victim.shape) for victim in victims}
        for pod in pods:
            leaf = self.leaf_of(pod.shape)
            if leaf and (others := {other.name for other in leaves if other and other is not leaf}):
                earlier, _ = self.reclaimers.get(pod.uid, (set(), None))
                self.reclaimers[pod.uid] = earlier | others, frozenset(self.within_min(pod, leaf))

    def may_reclaim(self, pod: Pod) -> bool:
        """Victims that are still running may be all that keeps its quota above the min."""
        leaf = self.leaf_of(pod.shape)
        return leaf is not None and bool(self.cluster.victims or self.within_min(pod, leaf))

    def within_min(self, pod: Pod, leaf: Quota) -> list[str]:
        """The resources for which the pod would leave its quota within its min."""
        return [
            resource
            for resource, floor in leaf.min.items()
            if 0
            < pod.requests.get(resource, 0)
            <= floor - self.used[leaf, resource] + self.leaving[leaf, resource]
        ]

    def _reset(self, resolver: QuotaResolver) -> None:
        self.resolver = resolver
        self.used: Charges = Counter()
        # The part of that which is of terminating pods.
        self.leaving: Charges = Counter()
        self.pods: dict[Quota, dict[str, Pod]] = defaultdict(dict)
        self.terminating: dict[str, Pod] = {}
        self._leaves: WeakKeyDictionary[Shape, Quota | None] = WeakKeyDictionary()

    def _charge(self, pod: Pod, leaf: Quota, sign: int) -> None:
        for resource in self.tree.resources if self.tree else ():
            if amount := pod.requests.get(resource):
                for quota in leaf.path:
                    self.used[quota, resource] += sign * amount
                    if pod.terminating:
                        self.leaving[quota, resource] += sign * amount
