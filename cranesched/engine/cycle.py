"""One pod's way through filter, score, reserve and permit, or else to preemption."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cranesched.engine.plan import Plan, Screening, tally, unavailable
from cranesched.engine.preemption.nominations import Nominations
from cranesched.engine.preemption.search import NoPreemption, Search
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

# Told of each stage as it ends, with the profile's name and whether it went well.
StageObserver = Callable[[Point, str, bool], None]


class Reserved(NamedTuple):
    pod: Pod
    steps: tuple[Step, ...]
    serialised: bool


class Nominated(NamedTuple):
    """The pod is to wait for room on this node, once the victims have been evicted."""

    node_name: str
    victims: tuple[Pod, ...]
    message: str


class Cycle:
    def __init__(self, cluster: Cluster, nominations: Nominations) -> None:
        self.on_stage: StageObserver = lambda point, profile, went_well: None
        self._cluster = cluster
        self._nominations = nominations
        self._preemption = Search(cluster, nominations)
        self._plans: NodeSizedCache[Shape, Plan] = NodeSizedCache(lambda: cluster.nodes.capacity)
        self._plans_epoch = cluster.epoch
        self._samples_taken = 0

    def plan(self, shape: Shape, profile: Profile) -> Plan:
        if self._plans_epoch != self._cluster.epoch:
            self._plans.clear()
            self._plans_epoch = self._cluster.epoch
        return self._plans.get(shape, lambda _: Plan(profile, shape))

    def run(
        self, pod: Pod, profile: Profile, now_s: float, attempt: int = 1
    ) -> Reserved | Nominated | Refusal:
        """If it is reserved, the pod is accounted for on its node. Otherwise nothing has changed."""
        nodes = self._cluster.nodes
        plan = self.plan(pod.shape, profile)
        self.on_stage(Point.PRE_FILTER, profile.name, plan.refusal is None)
        if plan.refusal and plan.refusal.is_error:
            return plan.refusal
        if not nodes:
            return Refusal("no nodes available to schedule pods")
        if plan.refusal:
            return self._preempt(pod, plan, Screening(nodes.rows[:0], []), plan.refusal, now_s, attempt)
        choice = self._choose(pod, plan, nodes.rows)
        if isinstance(choice, Screening):
            return self._preempt(pod, plan, choice, Refusal(tally(choice.reason_counts())), now_s, attempt)
        outcome = self._reserve(pod.on_node(nodes[choice].name), profile, now_s)
        self.on_stage(Point.RESERVE, profile.name, isinstance(outcome, Reserved))
        return outcome

    def _choose(self, pod: Pod, plan: Plan, rows: Rows) -> int | Screening:
        """The best of the rows, or how they all rejected the pod."""
        nominations = self._nominations
        # Pods were evicted to make that room, so it is used even if another node now scores higher.
        nominated = self._cluster.nodes.row_of.get(nominations.node_of(pod.uid))
        if nominated is not None and not nominations.screen(plan, pod, nominated).rejections:
            return nominated
        screening = plan.screen(rows)
        self.on_stage(Point.FILTER, plan.profile.name, True)
        if not len(screening.feasible):
            return screening
        row = self._best(plan, screening.feasible)
        if nominations.allows(plan, pod, row):
            return row
        screening = nominations.without_held(plan, pod, screening)
        return self._best(plan, screening.feasible) if len(screening.feasible) else screening

    def _best(self, plan: Plan, feasible: Rows) -> int:
        if len(feasible) == 1:
            return int(feasible[0])
        rows = self._sample(feasible, plan.profile.percentage_of_nodes_to_score)
        row = selection.best(plan.totals(rows), self._cluster.resources.pod_counts, plan.profile.packs, rows)
        self.on_stage(Point.SCORE, plan.profile.name, True)
        return row

    def _sample(self, feasible: Rows, percentage: int) -> Rows:
        wanted = max(_MIN_NODES_TO_SCORE, len(self._cluster.nodes) * percentage // 100)
        if not percentage or wanted >= len(feasible):
            return feasible
        # Evenly spaced, since neighbours by name tend to share a zone and a pool.
        self._samples_taken += 1
        return feasible.take(np.arange(wanted) * len(feasible) // wanted + self._samples_taken, mode="wrap")

    def _preempt(
        self, pod: Pod, plan: Plan, screening: Screening, refusal: Refusal, now_s: float, attempt: int
    ) -> Nominated | Refusal:
        refusal, settings = self._worded(refusal), plan.profile.preemption
        if settings is None:
            return refusal
        found = self._preemption.run(pod, plan, screening, settings, now_s, attempt)
        self.on_stage(Point.POST_FILTER, plan.profile.name, not isinstance(found, NoPreemption))
        if not isinstance(found, NoPreemption):
            return Nominated(found.node_name, found.victims, refusal.message)
        message = f"{refusal.message} preemption: {found.why}"
        if found.keeps_nomination:
            return Nominated(self._nominations.node_of(pod.uid), (), message)
        return replace(refusal, message=message)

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
