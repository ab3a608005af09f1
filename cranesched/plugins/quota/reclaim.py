"""Finds victims so that a pod fits under its quotas' max. They may be on any node."""

from collections.abc import Callable
from itertools import chain

from cranesched.api.pod import TERMINATION_SLACK_S, Pod
from cranesched.cache.group_victims import GroupVictims
from cranesched.framework.handle import Handle
from cranesched.framework.options import CycleOptions
from cranesched.framework.proposal import Proposal
from cranesched.kernels.victims import EVICTABLE, PROTECTED
from cranesched.plugins.quota.api import JOBS
from cranesched.plugins.quota.state import MaxViolation, QuotaManager
from cranesched.plugins.quota.victim_rules import QuotaVictimRules


class Reclaim:
    """One search for victims, for one pod. It leaves the cluster unchanged."""

    def __init__(self, handle: Handle, manager: QuotaManager, pod: Pod, options: CycleOptions) -> None:
        self._handle, self._cluster, self._manager = handle, handle.cluster, manager
        self._pod, self._options = pod, options
        # Each entry is one pod, or a whole group.
        self.victims: list[list[Pod]] = []
        self.leaving: list[Pod] = []

    def run(self) -> Proposal | None:
        """Gets under the max, then finds a node, and then reprieves needless victims."""
        cluster, pod, options = self._cluster, self._pod, self._options
        with cluster.transaction():
            if not self._fit_under_max(options.now_s):
                return None
            vacated = {gone.node_name for gone in chain(self.leaving, *self.victims)}
            on_node = self._handle.place(pod, options.but(vacated=vacated.union(options.vacated)))
            if not on_node.assigned:
                return None
            cluster.remove_pods((pod, *on_node.victims, *on_node.leaving))
            row = cluster.nodes.row_of[on_node.assigned[0].node_name]
            victims = self._reprieve(on_node.victims, lambda: self._handle.fits(pod, row))
            nominated = self._handle.allocate(on_node.assigned[0])
        return (
            Proposal((), None, (nominated,), victims, (*on_node.leaving, *self.leaving))
            if nominated
            else None
        )

    def violations(self) -> list[MaxViolation]:
        return self._manager.violations(self._pod, self._manager.demand(self._pod))

    def _fit_under_max(self, now_s: float) -> bool:
        rules, cluster = self._rules(), self._cluster
        if any(name == JOBS or wanted > quota.max[name] for quota, name, wanted, _ in self.violations()):
            return False
        marked = (cluster.pods[uid] for uid in self._cluster.victims if uid in cluster.pods)
        about_to_go = (
            pod for pod in self._manager.terminating.values() if now_s >= pod.gone_by_s - TERMINATION_SLACK_S
        )
        for pod in list({pod.uid: pod for pod in (*marked, *about_to_go)}.values()):
            is_free = pod.uid in self._cluster.victims or rules.evictability(pod.shape) != PROTECTED
            if is_free and not pod.is_stuck(now_s):
                self.leaving.append(pod)
                cluster.remove_pod(pod.uid)
        while violations := self.violations():
            if not (group := self._next_victim(violations, rules)):
                return False
            self.victims.append(group)
            for pod in group:
                cluster.remove_pod(pod.uid)
            rules = self._rules()
        return True

    def _reprieve(self, for_node: tuple[Pod, ...], still_fits: Callable[[], bool]) -> tuple[Pod, ...]:
        """Puts back victims that are not needed once `for_node` have gone. Returns all the victims."""
        victims = [*chain(*self.victims), *for_node]
        for group in reversed(self.victims):
            uids = {pod.uid for pod in group}
            rest = [victim for victim in victims if victim.uid not in uids]
            reclaimable = self._entitled(rest)
            with self._cluster.transaction() as transaction:
                for pod in group:
                    self._cluster.add_pod(pod)
                # Its eviction may be what brought the preemptor within its min.
                if not self.violations() and still_fits() and self._entitled(rest) >= reclaimable:
                    transaction.commit()
                    victims = rest
        return tuple(victims)

    def _entitled(self, victims: list[Pod]) -> set[tuple[str, str]]:
        return self._rules().entitlements({self._manager.leaf_of(victim.shape) for victim in victims})

    def _rules(self) -> QuotaVictimRules:
        return QuotaVictimRules(self._manager, self._pod, self._options.demand or self._pod.requests)

    def _next_victim(self, violations: list[MaxViolation], rules: QuotaVictimRules) -> list[Pod]:
        """Picks from the quota furthest over its min, the pod's own last, sparing budgets and gangs."""
        (blocked, resource, *_), short = violations[0], {violation.resource for violation in violations}
        group_victims, tracker = (
            GroupVictims(self._cluster, self._pod),
            self._manager,
        )
        leaves = [
            leaf
            for leaf in blocked.walk()
            if leaf is rules.leaf or (tracker.pods.get(leaf) and short <= {*rules.reclaimable_from(leaf)})
        ]
        leaves.sort(key=lambda leaf: (leaf is rules.leaf, -rules.above_min(leaf, resource)))
        best: tuple[tuple[int, int], list[Pod]] | None = None
        for leaf in leaves:
            if leaf is not rules.leaf and rules.above_min(leaf, resource) <= 0:
                continue
            evictabilities = {
                shape: rules.evictability(shape)
                for shape in {pod.shape for pod in tracker.pods[leaf].values()}
            }
            pods = [
                pod
                for pod in tracker.pods[leaf].values()
                if evictabilities[pod.shape] == EVICTABLE and resource in pod.requests
            ]
            pods.sort(key=lambda pod: (pod.shape.priority, -pod.started_at_s, -pod.created_at_s, pod.uid))
            seen: set[str] = set()
            for pod in pods:
                if pod.uid in seen or pod.uid in self._cluster.victims or group_victims.same_group(pod):
                    continue
                group = group_victims.group_broken_by(pod, []) or [pod]
                seen.update(member.uid for member in group)
                violating = self._cluster.budgets.violating([*chain(*self.victims), *group])
                harm = sum(member.uid in violating for member in group), len(group) - 1
                if (best is None or harm < best[0]) and rules.may_evict(group, short):
                    best = harm, group
                    if harm == (0, 0):
                        return group
        return best[1] if best else []
