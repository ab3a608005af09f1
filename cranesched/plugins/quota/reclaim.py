"""Makes room under a max. The victims may be on any node, and the nodes may have room to spare."""

from collections.abc import Callable
from itertools import chain

from cranesched.api.pod import Pod
from cranesched.api.requests import Amounts
from cranesched.cache.cluster import Cluster
from cranesched.cache.group_victims import GroupVictims
from cranesched.cache.reservations import TERMINATION_SLACK_S, Nominations
from cranesched.kernels.victims import EVICTABLE, PROTECTED
from cranesched.plugins.quota.manager import MaxViolation, QuotaManager
from cranesched.plugins.quota.victim_rules import QuotaVictimRules


class Reclaim:
    """For one pod. It takes pods off the cluster, so use it inside a trial."""

    def __init__(
        self, cluster: Cluster, accounts: QuotaManager, nominations: Nominations, pod: Pod, demand: Amounts
    ) -> None:
        # Each entry is one pod, or a whole gang.
        self.victims: list[list[Pod]] = []
        self.leaving: list[Pod] = []
        self._cluster = cluster
        self._accounts = accounts
        self._nominations = nominations
        self._pod = pod
        self._demand = demand

    def overdrafts(self) -> list[MaxViolation]:
        return self._accounts.overdrafts(self._pod, self._pod.requests)

    def make_room(self, now_s: float) -> bool:
        rights, cluster = self._rights(), self._cluster
        if any(self._pod.requests[name] > quota.max[name] for quota, name, _ in self.overdrafts()):
            return False
        doomed = (cluster.pods[uid] for uid in self._nominations.doomed if uid in cluster.pods)
        about_to_go = (
            pod
            for pod in self._accounts.tracker.terminating.values()
            if now_s >= pod.gone_by_s - TERMINATION_SLACK_S
        )
        for pod in list({pod.uid: pod for pod in (*doomed, *about_to_go)}.values()):
            is_free = pod.uid in self._nominations.doomed or rights.standing(pod.shape) != PROTECTED
            if is_free and now_s < pod.gone_by_s + TERMINATION_SLACK_S:
                self.leaving.append(pod)
                cluster.remove_pod(pod.uid)
        while overdrafts := self.overdrafts():
            if not (unit := self._next_victim(overdrafts, rights)):
                return False
            self.victims.append(unit)
            for pod in unit:
                cluster.remove_pod(pod.uid)
            rights = self._rights()
        return True

    def reprieve(self, for_node: tuple[Pod, ...], still_fits: Callable[[], bool]) -> tuple[Pod, ...]:
        """Puts back what can stay now that those have gone too. Returns all the victims."""
        victims = [*chain(*self.victims), *for_node]
        for unit in reversed(self.victims):
            uids = {pod.uid for pod in unit}
            rest = [victim for victim in victims if victim.uid not in uids]
            owed = self._owed(rest)
            with self._cluster.transaction() as transaction:
                for pod in unit:
                    self._cluster.add_pod(pod)
                # Its eviction may be what brought the preemptor within its min.
                if not self.overdrafts() and still_fits() and self._owed(rest) >= owed:
                    transaction.keep()
                    victims = rest
        return tuple(victims)

    def _owed(self, victims: list[Pod]) -> set[tuple[str, str]]:
        return self._rights().owed_by_each({self._accounts.leaf_of(victim.shape) for victim in victims})

    def _rights(self) -> QuotaVictimRules:
        return QuotaVictimRules(self._cluster, self._accounts, self._nominations, self._pod, self._demand)

    def _next_victim(self, overdrafts: list[MaxViolation], rights: QuotaVictimRules) -> list[Pod]:
        """From the quota furthest over its min, the pod's own last, unless a budget or gang suffers."""
        (blocked, resource, _), short = overdrafts[0], {overdraft.resource for overdraft in overdrafts}
        group_victims, tracker = (
            GroupVictims(self._cluster, self._nominations, self._pod),
            self._accounts.tracker,
        )
        leaves = [
            leaf
            for leaf in blocked.walk()
            if leaf is rights.leaf or (tracker.pods.get(leaf) and short <= {*rights.owed_by(leaf)})
        ]
        leaves.sort(key=lambda leaf: (leaf is rights.leaf, -rights.above_min(leaf, resource)))
        best: tuple[tuple[int, int], list[Pod]] | None = None
        for leaf in leaves:
            if leaf is not rights.leaf and rights.above_min(leaf, resource) <= 0:
                continue
            standings = {
                shape: rights.standing(shape) for shape in {pod.shape for pod in tracker.pods[leaf].values()}
            }
            pods = [
                pod
                for pod in tracker.pods[leaf].values()
                if standings[pod.shape] == EVICTABLE and resource in pod.requests
            ]
            pods.sort(key=lambda pod: (pod.shape.priority, -pod.started_at_s, -pod.created_at_s, pod.uid))
            judged: set[str] = set()
            for pod in pods:
                if pod.uid in judged or pod.uid in self._nominations.doomed or group_victims.same_group(pod):
                    continue
                unit = group_victims.gang_broken_by(pod, []) or [pod]
                judged.update(member.uid for member in unit)
                violating = self._cluster.budgets.violating([*chain(*self.victims), *unit])
                harm = sum(member.uid in violating for member in unit), len(unit) - 1
                if (best is None or harm < best[0]) and rights.may_evict(unit, short):
                    best = harm, unit
                    if harm == (0, 0):
                        return unit
        return best[1] if best else []
