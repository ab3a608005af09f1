"""One pod's way through filter, score, reserve and permit."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cranesched.engine.plan import Plan
from cranesched.engine.profile import Profile
from cranesched.kernels import selection
from cranesched.kernels.arrays import Rows
from cranesched.model.pod import Pod
from cranesched.model.shape import Shape
from cranesched.model.steps import Bind, Step
from cranesched.plugins.base import Point, Refusal
from cranesched.state.cache import NodeSizedCache
from cranesched.state.cluster import Cluster

# kube-scheduler scores at least this many nodes, whatever the percentage.
_MIN_NODES_TO_SCORE = 100


class Reserved(NamedTuple):
    pod: Pod
    steps: tuple[Step, ...]
    serialised: bool


class Cycle:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._plans: NodeSizedCache[Shape, Plan] = NodeSizedCache(lambda: cluster.nodes.capacity)
        self._plans_epoch = cluster.epoch
        self._samples_taken = 0

    def plan(self, shape: Shape, profile: Profile) -> Plan:
        if self._plans_epoch != self._cluster.epoch:
            self._plans.clear()
            self._plans_epoch = self._cluster.epoch
        return self._plans.get(shape, lambda _: Plan(profile, shape))

    def run(self, pod: Pod, profile: Profile, now_s: float) -> Reserved | Refusal:
        """On success the pod is accounted for on its node. Otherwise nothing has changed."""
        nodes = self._cluster.nodes
        plan = self.plan(pod.shape, profile)
        if plan.refusal and plan.refusal.is_error:
            return plan.refusal
        if not nodes:
            return Refusal("no nodes available to schedule pods")
        if plan.refusal:
            return self._worded(plan.refusal)
        screening = plan.screen(nodes.rows)
        if not len(screening.feasible):
            return self._worded(Refusal(tally(screening.reason_counts())))
        row = self._best(plan, screening.feasible)
        return self._reserve(pod.on_node(nodes[row].name), profile, now_s)

    def _best(self, plan: Plan, feasible: Rows) -> int:
        if len(feasible) == 1:
            return int(feasible[0])
        rows = self._sample(feasible, plan.profile.percentage_of_nodes_to_score)
        return selection.best(plan.totals(rows), self._cluster.resources.pod_counts, plan.profile.packs, rows)

    def _sample(self, feasible: Rows, percentage: int) -> Rows:
        wanted = max(_MIN_NODES_TO_SCORE, len(self._cluster.nodes) * percentage // 100)
        if not percentage or wanted >= len(feasible):
            return feasible
        # Evenly spaced, since neighbours by name tend to share a zone and a pool.
        self._samples_taken += 1
        return feasible.take(np.arange(wanted) * len(feasible) // wanted + self._samples_taken, mode="wrap")

    def _reserve(self, pod: Pod, profile: Profile, now_s: float) -> Reserved | Refusal:
        steps: list[Step] = []
        annotations: dict[str, str] = {}
        serialised = False
        with self._cluster.trial() as trial:
            self._cluster.add_pod(pod)
            for plugin in profile.at[Point.RESERVE]:
                reservation = plugin.reserve(pod, now_s)
                if isinstance(reservation, Refusal):
                    return self._worded(reservation)
                if reservation:
                    steps += reservation.steps
                    annotations |= reservation.annotations
                    serialised |= reservation.serialised
            for plugin in profile.at[Point.PERMIT]:
                if refusal := plugin.permit(pod, now_s):
                    return self._worded(refusal)
            trial.keep()
        return Reserved(pod, (*steps, Bind(annotations)), serialised)

    def _worded(self, refusal: Refusal) -> Refusal:
        if refusal.is_error:
            return refusal
        return replace(refusal, message=unavailable(len(self._cluster.nodes), refusal.message))


def tally(reasons: Counter[str]) -> str:
    return ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))


def unavailable(node_count: int, why: str) -> str:
    return f"0/{node_count} nodes are available: {why}."
