"""Which pods would have to leave one node, by kube-scheduler's rules and through the real filters."""

from collections.abc import Collection
from typing import NamedTuple

from cranesched.api.pod import Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.group_victims import GroupVictims
from cranesched.cache.pods_by_priority import RankedPod
from cranesched.cache.reservations import Nominations
from cranesched.framework.victim_rules import VictimRules
from cranesched.kernels.victims import EVICTABLE, NEVER, PRIORITY_OFFSET, PROTECTED
from cranesched.scheduler.compiled_plugins import CompiledPlugins, FilterResult


class Cost(NamedTuple):
    """Lower is better. The kernel's estimates have the same columns."""

    violations: int
    broken_gangs: int
    # Of the victim whose quota is least above its min.
    negated_excess: int
    top_priority: int
    priority_sum: int
    victims: int
    # Of the earliest-started victim of the top priority.
    negated_start_s: int


class Candidate(NamedTuple):
    cost: Cost
    node_name: str
    # Empty if pods that are already leaving make enough room. A broken gang's may be on other nodes too.
    victims: tuple[Pod, ...]
    # The node's pods that are already leaving, and whose room is counted on.
    leaving: tuple[Pod, ...]


class VictimSelector:
    """For one pod at one moment."""

    def __init__(
        self,
        cluster: Cluster,
        nominations: Nominations,
        plan: CompiledPlugins,
        pod: Pod,
        rights: VictimRules,
        now_s: float,
    ) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._plan = plan
        self._pod = pod
        self._rights = rights
        self._now_s = int(now_s)
        self._group_victims = GroupVictims(cluster, nominations, pod)

    def awaited(self, row: int) -> tuple[Pod, ...]:
        """The node's terminating pods, if the pod will fit once they have gone."""
        leaving = tuple(resident.pod for resident in self._reachable(row) if resident.free_from_s != NEVER)
        with self._cluster.transaction():
            for pod in leaving:
                self._cluster.remove_pod(pod.uid)
            return () if self._screen(row).rejections else leaving

    def run(self, row: int) -> Candidate | FilterResult:
        reachable, rights = self._reachable(row), self._rights
        leaving = tuple(resident.pod for resident in reachable if self._now_s >= resident.free_from_s)
        movable = [
            pod
            for pod in (resident.pod for resident in reachable if self._now_s < resident.free_from_s)
            if rights.standing(pod.shape) == EVICTABLE and not self._group_victims.same_group(pod)
        ]
        # A gang that must go whole, and may not, is no candidate at all.
        whole = {pod.uid: self._group_victims.gang_broken_by(pod, []) for pod in movable}
        movable = [pod for pod in movable if not whole[pod.uid] or rights.allows(whole[pod.uid], row)]
        violating = self._cluster.budgets.violating(movable)
        outcome: list[Pod] | FilterResult = self._screen(row)
        for selection in rights.selections(movable, row):
            order = sorted(selection, key=lambda pod: (pod.uid not in violating, not whole[pod.uid]))
            outcome = self._victims(row, leaving, order)
            if not isinstance(outcome, FilterResult) and rights.allows(outcome, row):
                return Candidate(
                    self._cost(outcome, violating), self._cluster.nodes[row].name, tuple(outcome), leaving
                )
        return outcome if isinstance(outcome, FilterResult) else self._screen(row)

    def with_victims(self, row: int, uids: Collection[str]) -> Candidate | None:
        """For victims that another chose. None unless they may all be evicted, and that makes room."""
        cluster, reachable = self._cluster, self._reachable(row)
        leaving = tuple(resident.pod for resident in reachable if self._now_s >= resident.free_from_s)
        movable = {
            resident.pod.uid
            for resident in reachable
            if self._rights.standing(resident.pod.shape) == EVICTABLE
            and not self._group_victims.same_group(resident.pod)
        }
        name, going, chosen = cluster.nodes[row].name, {pod.uid for pod in leaving}, dict[str, Pod]()
        for pod in cluster.pods_on(name):
            if pod.uid in uids and pod.uid not in going and pod.uid not in chosen:
                if pod.uid not in movable:
                    return None
                unit = self._group_victims.gang_broken_by(pod, list(chosen.values())) or [pod]
                chosen |= {victim.uid: victim for victim in unit}
        victims = sorted(chosen.values(), key=_importance)
        with cluster.transaction():
            for pod in (*leaving, *victims):
                cluster.remove_pod(pod.uid)
            if self._screen(row).rejections:
                return None
        if not self._rights.allows(victims, row):
            return None
        return Candidate(
            self._cost(victims, cluster.budgets.violating(victims)), name, tuple(victims), leaving
        )

    def _victims(self, row: int, leaving: tuple[Pod, ...], candidates: list[Pod]) -> list[Pod] | FilterResult:
        """Takes them all off, then puts back all that it can, in order."""
        cluster, victims = self._cluster, dict[str, Pod]()
        with cluster.transaction():
            for pod in (*leaving, *candidates):
                cluster.remove_pod(pod.uid)
            if (screening := self._screen(row)).rejections:
                return screening
            for pod in candidates:
                if pod.uid in victims:
                    continue
                cluster.add_pod(pod)
                if self._screen(row).rejections:
                    for victim in self._group_victims.gang_broken_by(pod, list(victims.values())) or [pod]:
                        victims[victim.uid] = cluster.remove_pod(victim.uid) or victim
            # The pod may have needed to be near a member of a gang that went.
            screening = self._screen(row)
        return screening if screening.rejections else sorted(victims.values(), key=_importance)

    def _cost(self, victims: list[Pod], violating: set[str]) -> Cost:
        broken = self._group_victims.broken(victims)
        if broken:
            violating = self._cluster.budgets.violating(victims)
        return Cost(
            violations=sum(victim.uid in violating for victim in victims),
            broken_gangs=broken,
            negated_excess=-min((self._rights.excess(victim.shape) for victim in victims), default=NEVER),
            top_priority=victims[0].shape.priority if victims else -NEVER,
            priority_sum=sum(victim.shape.priority + PRIORITY_OFFSET for victim in victims),
            victims=len(victims),
            negated_start_s=-_importance(victims[0])[1] if victims else -NEVER,
        )

    def _screen(self, row: int) -> FilterResult:
        return self._nominations.run_filters(self._plan, self._pod, row)

    def _reachable(self, row: int) -> list[RankedPod]:
        return [
            resident
            for resident in self._nominations.residents_of(self._cluster.nodes[row].name)
            if (
                resident.pod.uid in self._nominations.doomed
                or self._rights.standing(resident.pod.shape) != PROTECTED
            )
            and not resident.is_nominee
            and self._now_s < resident.stuck_from_s
        ]


def _importance(pod: Pod) -> tuple[int, int, str]:
    return -pod.shape.priority, int(min(pod.started_at_s, NEVER)), pod.uid
