"""Pods that wait for room to come free on a node, and the victims on their way out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from cranesched.api.pod import Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.pods_by_priority import PodsByPriority, RankedPod
from cranesched.framework.plugin import UnschedulableError
from cranesched.kernels.arrays import Rows
from cranesched.kernels.victims import NEVER
from cranesched.scheduler.compiled_plugins import CompiledPlugins, FilterResult

# A terminating pod is worth waiting for from this long before its grace period ends until this long after.
TERMINATION_SLACK_S = 60
# Begins the UID of a nominee that holds the room of a gang's lost member.
STAND_IN = "stand-in for "


class Nominations:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._nominees: dict[str, Pod] = {}
        self._on: dict[str, dict[str, Pod]] = {}
        # The UID of each pod that we have chosen to evict, until it is gone, with its preemptor's.
        self.doomed: dict[str, str] = {}
        # Whether a nominee's room is to be respected by a pod of higher priority too.
        self.is_owed: Callable[[Pod, Pod], bool] = lambda nominee, pod: False

    def node_of(self, uid: str) -> str:
        return self._nominees[uid].node_name if uid in self._nominees else ""

    def on(self, node_name: str) -> Collection[Pod]:
        return self._on.get(node_name, {}).values()

    @property
    def nominees(self) -> Collection[Pod]:
        return self._nominees.values()

    def get(self, uid: str) -> Pod | None:
        return self._nominees.get(uid)

    def put(self, nominee: Pod) -> bool:
        """For the pod as it would be on its node. Returns whether room that was held may have come free."""
        known = self._nominees.get(nominee.uid)
        if known and known.occupies_like(nominee):
            return False
        self.drop(nominee.uid)
        self._nominees[nominee.uid] = self._on.setdefault(nominee.node_name, {})[nominee.uid] = nominee
        self._touch(nominee.node_name)
        return known is not None

    def drop(self, uid: str) -> bool:
        nominee = self._nominees.pop(uid, None)
        if nominee is None:
            return False
        del self._on[nominee.node_name][uid]
        if not self._on[nominee.node_name]:
            del self._on[nominee.node_name]
        self._touch(nominee.node_name)
        return True

    @contextmanager
    def suspended(self, uids: Iterable[str]) -> Iterator[None]:
        nominees = [nominee for uid in uids if (nominee := self._nominees.get(uid)) and self.drop(uid)]
        try:
            yield
        finally:
            for nominee in nominees:
                self.put(nominee)

    def awaiting(self, pod: Pod) -> list[Pod]:
        """The nominees that are others, as this pod sees it."""
        return [nominee for nominee in self._nominees.values() if self._is_another(nominee, pod)]

    def must_respect(self, pod: Pod, nominee: Pod) -> bool:
        return self._is_another(nominee, pod) and (
            nominee.shape.priority >= pod.shape.priority or self.is_owed(nominee, pod)
        )

    def leaving(self, nominees: Iterable[Pod], now_s: float) -> list[Pod]:
        """All our victims, and what else is terminating on these nominees' nodes and not stuck."""
        cluster, node_names = self._cluster, {nominee.node_name for nominee in nominees}
        pods = [cluster.pods[uid] for uid in self.doomed if uid in cluster.pods]
        pods += [pod for name in sorted(node_names) for pod in cluster.pods_on(name) if pod.terminating]
        return [pod for pod in pods if now_s < pod.gone_by_s + TERMINATION_SLACK_S]

    def doom(self, victim: Pod, preemptor: Pod) -> None:
        self.doomed[victim.uid] = preemptor.uid
        self._cluster.budgets.charge(victim)
        self._touch(victim.node_name)

    def spare(self, victim: Pod) -> None:
        self.doomed.pop(victim.uid, None)
        self._cluster.budgets.refund(victim)
        self._touch(victim.node_name)

    def forget(self, uid: str) -> bool:
        self.doomed.pop(uid, None)
        return self.drop(uid)

    def residents_of(self, node_name: str) -> list[RankedPod]:
        residents = [self._resident(pod) for pod in self._cluster.pods_on(node_name)]
        residents += [
            self._resident(pod)._replace(is_nominee=True)
            for pod in self.on(node_name)
            if pod.uid not in self._cluster.pods
        ]
        return sorted(residents)

    def run_filters(self, plan: CompiledPlugins, pod: Pod, row: int) -> FilterResult:
        """The pod must pass both with the nominees it must respect, and without: they may never come."""
        rows = np.array([row], np.uint32)
        screening = plan.run_filters(rows)
        rivals = self._rivals(pod, row)
        if not rivals or screening.rejections:
            return screening
        with self._cluster.transaction():
            for rival in rivals:
                self._cluster.add_pod(rival)
            return plan.run_filters(rows)

    def allows(self, plan: CompiledPlugins, pod: Pod, row: int) -> bool:
        """For a node that has passed the quick filters."""
        return (
            not (plan.searches or self._rivals(pod, row)) or not self.run_filters(plan, pod, row).rejections
        )

    def allocate(self, plan: CompiledPlugins, pod: Pod, gone: Iterable[Pod] = ()) -> Pod:
        """The pod with its parts of its node, as they will be once these pods go and the nominees come."""
        if not plan.allocators:
            return pod
        row = self._cluster.nodes.row_of[pod.node_name]
        with self._cluster.transaction():
            for victim in gone:
                self._cluster.remove_pod(victim.uid)
            for rival in self._rivals(pod, row):
                self._cluster.add_pod(rival)
            self._add_lesser_nominees(plan, pod, row)
            for allocator in plan.allocators:
                pod = allocator.choose(pod, row)
        return pod

    def without_held(self, plan: CompiledPlugins, pod: Pod, screening: FilterResult) -> FilterResult:
        """Takes out the feasible nodes whose room is held for a nominee."""
        row_of = self._cluster.nodes.row_of
        feasible: Rows = screening.feasible
        contested = feasible[np.isin(feasible, [row_of[name] for name in self._on if name in row_of])]
        held = [
            rejection
            for row in contested.tolist()
            for rejection in self.run_filters(plan, pod, row).rejections
        ]
        kept = np.isin(feasible, [rows[0] for _, rows, _ in held], invert=True)
        return FilterResult(feasible[kept], screening.rejections + held)

    def _add_lesser_nominees(self, plan: CompiledPlugins, pod: Pod, row: int) -> None:
        """Each that leaves the pod parts to choose from. One that lost its own would have to evict again.

        Only the filters that give out parts are asked: the others count a nominee and its victims both.
        """
        lesser = [one for one in self.on(pod.node_name) if one.allocations and self._is_another(one, pod)]
        for nominee in sorted(lesser, key=lambda one: -one.shape.priority):
            givers = [rule for rule in plan.filters if rule.allocator]
            with self._cluster.transaction() as transaction, suppress(UnschedulableError):
                self._cluster.add_pod(nominee)
                if not plan.run_filters(np.array([row], np.uint32), givers).rejections:
                    transaction.keep()

    def _rivals(self, pod: Pod, row: int) -> list[Pod]:
        if not self._on:
            return []
        return [
            nominee for nominee in self.on(self._cluster.nodes[row].name) if self.must_respect(pod, nominee)
        ]

    def _is_another(self, nominee: Pod, pod: Pod) -> bool:
        """Not the pod itself, one that a trial has placed, or a stand-in for a member of its gang."""
        if nominee.uid == pod.uid or nominee.uid in self._cluster.pods:
            return False
        theirs, own = nominee.shape.gang, pod.shape.gang
        return not (theirs and own and theirs.key == own.key and nominee.uid.startswith(STAND_IN))

    def _resident(self, pod: Pod) -> RankedPod:
        free_from_s = stuck_from_s = NEVER
        if pod.terminating:
            free_from_s, stuck_from_s = (
                int(pod.gone_by_s) - TERMINATION_SLACK_S,
                int(pod.gone_by_s) + TERMINATION_SLACK_S,
            )
        if pod.uid in self.doomed:
            free_from_s = -NEVER
        started_at_s = int(min(pod.started_at_s, NEVER))
        return RankedPod(-pod.shape.priority, started_at_s, pod.uid, pod, free_from_s, stuck_from_s)

    def _touch(self, node_name: str) -> None:
        self._cluster.tracker(PodsByPriority).touch(node_name)
