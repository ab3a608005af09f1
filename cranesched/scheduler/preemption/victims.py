"""Which pods would have to leave one node, by kube-scheduler's rules and through the real filters."""

from collections.abc import Collection
from typing import NamedTuple

from cranesched.api.pod import TERMINATION_SLACK_S, Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.group_victims import GroupVictims
from cranesched.cache.pods_by_priority import RankedPod
from cranesched.framework.victim_rules import VictimRules
from cranesched.kernels.victims import EVICTABLE, NEVER, PRIORITY_OFFSET, PROTECTED
from cranesched.scheduler.compiled_plugins import CompiledPlugins
from cranesched.scheduler.filter_result import FilterResult
from cranesched.scheduler.reserved_pods import filter_node


class Cost(NamedTuple):
    """What preempting on a node costs. Lower is better. The kernel's estimates have the same columns."""

    violations: int
    broken_groups: int
    # Of the victim whose quota is least above its min.
    negated_excess: int
    top_priority: int
    priority_sum: int
    victims: int
    # Of the earliest-started victim of the top priority.
    negated_start_s: int


class Candidate(NamedTuple):
    """A node on which the pod would fit, with the pods that would have to go."""

    cost: Cost
    node_name: str
    # Empty if pods that are already leaving make enough room. A broken group's may be on other nodes too.
    victims: tuple[Pod, ...]
    # The node's pods that are already leaving, and whose room is counted on.
    leaving: tuple[Pod, ...]


class VictimSelector:
    """Selects victims on one node at a time, for one pod at one moment."""

    def __init__(
        self,
        cluster: Cluster,
        compiled: CompiledPlugins,
        pod: Pod,
        rules: VictimRules,
        now_s: float,
    ) -> None:
        self._cluster = cluster
        self._compiled = compiled
        self._pod = pod
        self._rules = rules
        self._now_s = int(now_s)
        self._group_victims = GroupVictims(cluster, pod)

    def awaited(self, row: int) -> tuple[Pod, ...]:
        """The node's terminating pods, if the pod will fit once they have gone."""
        leaving = tuple(ranked.pod for ranked in self._reachable(row) if ranked.free_from_s != NEVER)
        with self._cluster.transaction():
            self._cluster.remove_pods(leaving)
            return () if self._filter(row).rejections else leaving

    def run(self, row: int) -> Candidate | FilterResult:
        reachable, rules = self._reachable(row), self._rules
        leaving = tuple(ranked.pod for ranked in reachable if self._now_s >= ranked.free_from_s)
        evictable = [
            pod
            for pod in (ranked.pod for ranked in reachable if self._now_s < ranked.free_from_s)
            if rules.evictability(pod.shape) == EVICTABLE and not self._group_victims.same_group(pod)
        ]
        # A group that must go whole, and may not, is no candidate at all.
        whole = {pod.uid: self._group_victims.group_broken_by(pod, []) for pod in evictable}
        evictable = [pod for pod in evictable if not whole[pod.uid] or rules.allows(whole[pod.uid], row)]
        violating = self._cluster.budgets.violating(evictable)
        outcome: list[Pod] | FilterResult = self._filter(row)
        for selection in rules.selections(evictable, row):
            order = sorted(selection, key=lambda pod: (pod.uid not in violating, not whole[pod.uid]))
            outcome = self._victims(row, leaving, order)
            if not isinstance(outcome, FilterResult) and rules.allows(outcome, row):
                return Candidate(
                    self._cost(outcome, violating), self._cluster.nodes[row].name, tuple(outcome), leaving
                )
        return outcome if isinstance(outcome, FilterResult) else self._filter(row)

    def with_victims(self, row: int, uids: Collection[str]) -> Candidate | None:
        """For victims that another chose. None unless they may all be evicted, and that makes room."""
        cluster, reachable = self._cluster, self._reachable(row)
        leaving = tuple(ranked.pod for ranked in reachable if self._now_s >= ranked.free_from_s)
        evictable = {
            ranked.pod.uid
            for ranked in reachable
            if self._rules.evictability(ranked.pod.shape) == EVICTABLE
            and not self._group_victims.same_group(ranked.pod)
        }
        name, going, chosen = cluster.nodes[row].name, {pod.uid for pod in leaving}, dict[str, Pod]()
        for pod in cluster.pods_on(name):
            if pod.uid in uids and pod.uid not in going and pod.uid not in chosen:
                if pod.uid not in evictable:
                    return None
                unit = self._group_victims.group_broken_by(pod, list(chosen.values())) or [pod]
                chosen |= {victim.uid: victim for victim in unit}
        victims = sorted(chosen.values(), key=_importance)
        with cluster.transaction():
            cluster.remove_pods((*leaving, *victims))
            if self._filter(row).rejections:
                return None
        if not self._rules.allows(victims, row):
            return None
        return Candidate(
            self._cost(victims, cluster.budgets.violating(victims)), name, tuple(victims), leaving
        )

    def _victims(self, row: int, leaving: tuple[Pod, ...], candidates: list[Pod]) -> list[Pod] | FilterResult:
        """Takes them all off, then puts back all that it can, in order."""
        cluster, victims = self._cluster, dict[str, Pod]()
        with cluster.transaction():
            cluster.remove_pods((*leaving, *candidates))
            if (result := self._filter(row)).rejections:
                return result
            for pod in candidates:
                if pod.uid in victims:
                    continue
                cluster.add_pod(pod)
                if self._filter(row).rejections:
                    for victim in self._group_victims.group_broken_by(pod, list(victims.values())) or [pod]:
                        victims[victim.uid] = cluster.remove_pod(victim.uid) or victim
            # The pod may have needed to be near a member of a group that went.
            result = self._filter(row)
        return result if result.rejections else sorted(victims.values(), key=_importance)

    def _cost(self, victims: list[Pod], violating: set[str]) -> Cost:
        broken = self._group_victims.count_broken(victims)
        if broken:
            violating = self._cluster.budgets.violating(victims)
        return Cost(
            violations=sum(victim.uid in violating for victim in victims),
            broken_groups=broken,
            negated_excess=-min((self._rules.excess(victim.shape) for victim in victims), default=NEVER),
            top_priority=victims[0].shape.priority if victims else -NEVER,
            priority_sum=sum(victim.shape.priority + PRIORITY_OFFSET for victim in victims),
            victims=len(victims),
            negated_start_s=-_importance(victims[0])[1] if victims else -NEVER,
        )

    def _filter(self, row: int) -> FilterResult:
        return filter_node(self._cluster, self._compiled, self._pod, row)

    def _reachable(self, row: int) -> list[RankedPod]:
        return [
            ranked
            for ranked in ranked_pods(self._cluster, self._cluster.nodes[row].name)
            if (
                ranked.pod.uid in self._cluster.victims
                or self._rules.evictability(ranked.pod.shape) != PROTECTED
            )
            and not ranked.is_nominee
            and self._now_s < ranked.stuck_from_s
        ]


def _importance(pod: Pod) -> tuple[int, int, str]:
    return -pod.shape.priority, int(min(pod.started_at_s, NEVER)), pod.uid


def ranked_pods(cluster: Cluster, node_name: str) -> list[RankedPod]:
    """The node's pods and those that have room reserved on it, the most important first."""

    def ranked(pod: Pod, is_nominee: bool) -> RankedPod:
        free_from_s = stuck_from_s = NEVER
        if pod.terminating:
            free_from_s, stuck_from_s = (int(pod.gone_by_s) + sign * TERMINATION_SLACK_S for sign in (-1, 1))
        return RankedPod(
            *_importance(pod),
            pod,
            -NEVER if pod.uid in cluster.victims else free_from_s,
            stuck_from_s,
            is_nominee,
        )

    reserved = [
        ranked(pod, True) for pod in cluster.reservations.pods_on(node_name) if pod.uid not in cluster.pods
    ]
    return sorted([ranked(pod, False) for pod in cluster.pods_on(node_name)] + reserved)
