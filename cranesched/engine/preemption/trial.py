"""Which pods would have to leave one node, by kube-scheduler's rules and through the real filters."""

from typing import NamedTuple

from cranesched.engine.plan import Plan, Screening
from cranesched.engine.preemption.nominations import Nominations
from cranesched.kernels.victims import NEVER, PRIORITY_OFFSET
from cranesched.model.pod import Pod
from cranesched.state.cluster import Cluster
from cranesched.state.residents import Resident


class Cost(NamedTuple):
    """Lower is better. The kernel's estimates have the same columns."""

    violations: int
    top_priority: int
    priority_sum: int
    victims: int
    # Of the earliest-started victim of the top priority.
    negated_start_s: int


class Candidate(NamedTuple):
    cost: Cost
    node_name: str
    # Empty if pods that are already leaving make enough room.
    victims: tuple[Pod, ...]


class NodeTrials:
    """For one pod at one moment."""

    def __init__(
        self, cluster: Cluster, nominations: Nominations, plan: Plan, pod: Pod, now_s: float
    ) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._plan = plan
        self._pod = pod
        self._now_s = int(now_s)

    def waiting_suffices(self, row: int) -> bool:
        """Whether the pod will fit once the node's terminating pods of lower priority have gone."""
        leaving = [resident for resident in self._movable(row) if resident.free_from_s != NEVER]
        with self._cluster.trial():
            for resident in leaving:
                self._cluster.remove_pod(resident.uid)
            return bool(leaving) and not self._screen(row).rejections

    def run(self, row: int) -> Candidate | Screening:
        """Takes every lower pod off, then puts back all it can: the protected first, then by importance."""
        cluster, movable = self._cluster, self._movable(row)
        staying = [resident for resident in movable if self._now_s < resident.free_from_s]
        violating = cluster.budgets.violating(resident.pod for resident in staying)
        victims = []
        with cluster.trial():
            for resident in movable:
                cluster.remove_pod(resident.uid)
            if (screening := self._screen(row)).rejections:
                return screening
            for resident in sorted(staying, key=lambda resident: resident.uid not in violating):
                cluster.add_pod(resident.pod)
                if self._screen(row).rejections:
                    cluster.remove_pod(resident.uid)
                    victims.append(resident)
        victims.sort()
        cost = Cost(
            violations=sum(victim.uid in violating for victim in victims),
            top_priority=victims[0].pod.shape.priority if victims else -NEVER,
            priority_sum=sum(victim.pod.shape.priority + PRIORITY_OFFSET for victim in victims),
            victims=len(victims),
            negated_start_s=-victims[0].started_at_s if victims else -NEVER,
        )
        return Candidate(cost, cluster.nodes[row].name, tuple(victim.pod for victim in victims))

    def _screen(self, row: int) -> Screening:
        return self._nominations.screen(self._plan, self._pod, row)

    def _movable(self, row: int) -> list[Resident]:
        return [
            resident
            for resident in self._nominations.residents_of(self._cluster.nodes[row].name)
            if resident.pod.shape.priority < self._pod.shape.priority
            and not resident.is_nominee
            and self._now_s < resident.stuck_from_s
        ]
