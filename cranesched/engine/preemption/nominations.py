"""Pods that wait for room to come free on a node, and the victims on their way out."""

from collections.abc import Collection

import numpy as np

from cranesched.engine.plan import Plan, Screening
from cranesched.kernels.arrays import Rows
from cranesched.kernels.victims import NEVER
from cranesched.model.pod import Pod
from cranesched.state.cluster import Cluster
from cranesched.state.residents import Resident, Residents

# A terminating pod is worth waiting for from this long before its grace period ends until this long after.
PATIENCE_S = 60


class Nominations:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._nominees: dict[str, Pod] = {}
        self._on: dict[str, dict[str, Pod]] = {}
        # UIDs of the pods that we have chosen to evict, until they are gone.
        self._doomed: set[str] = set()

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

    def doom(self, victim: Pod) -> None:
        self._doomed.add(victim.uid)
        self._cluster.budgets.charge(victim)
        self._touch(victim.node_name)

    def spare(self, victim: Pod) -> None:
        self._doomed.discard(victim.uid)
        self._cluster.budgets.refund(victim)
        self._touch(victim.node_name)

    def forget(self, uid: str) -> bool:
        self._doomed.discard(uid)
        return self.drop(uid)

    def residents_of(self, node_name: str) -> list[Resident]:
        residents = [self._resident(pod) for pod in self._cluster.pods_on(node_name)]
        residents += [self._resident(pod)._replace(is_nominee=True) for pod in self.on(node_name)]
        return sorted(residents)

    def screen(self, plan: Plan, pod: Pod, row: int) -> Screening:
        """The pod must pass both with the nominees it must respect, and without: they may never come."""
        rows = np.array([row], np.uint32)
        screening = plan.screen(rows)
        rivals = self._rivals(pod, row)
        if not rivals or screening.rejections:
            return screening
        with self._cluster.trial():
            for rival in rivals:
                self._cluster.add_pod(rival)
            return plan.screen(rows)

    def allows(self, plan: Plan, pod: Pod, row: int) -> bool:
        """For a node that has passed the filters."""
        return not self._rivals(pod, row) or not self.screen(plan, pod, row).rejections

    def without_held(self, plan: Plan, pod: Pod, screening: Screening) -> Screening:
        """Takes out the feasible nodes whose room is held for a nominee."""
        row_of = self._cluster.nodes.row_of
        feasible: Rows = screening.feasible
        contested = feasible[np.isin(feasible, [row_of[name] for name in self._on if name in row_of])]
        held = [
            rejection for row in contested.tolist() for rejection in self.screen(plan, pod, row).rejections
        ]
        kept = np.isin(feasible, [rows[0] for _, rows, _ in held], invert=True)
        return Screening(feasible[kept], screening.rejections + held)

    def _rivals(self, pod: Pod, row: int) -> list[Pod]:
        if not self._on:
            return []
        return [
            nominee
            for nominee in self.on(self._cluster.nodes[row].name)
            if nominee.shape.priority >= pod.shape.priority and nominee.uid != pod.uid
        ]

    def _resident(self, pod: Pod) -> Resident:
        free_from_s = stuck_from_s = NEVER
        if pod.terminating:
            free_from_s, stuck_from_s = int(pod.gone_by_s) - PATIENCE_S, int(pod.gone_by_s) + PATIENCE_S
        if pod.uid in self._doomed:
            free_from_s = -NEVER
        started_at_s = int(min(pod.started_at_s, NEVER))
        return Resident(-pod.shape.priority, started_at_s, pod.uid, pod, free_from_s, stuck_from_s)

    def _touch(self, node_name: str) -> None:
        self._cluster.ledger(Residents).touch(node_name)
