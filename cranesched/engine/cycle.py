"""One pod's way through its pools: filter, score, reserve and permit, or else preemption."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec

from cranesched.engine.plan import Plan, Screening, tally, unavailable
from cranesched.engine.pools.route import Route, Router, Tier
from cranesched.engine.preemption.nominations import Nominations
from cranesched.engine.preemption.search import NoPreemption, Search
from cranesched.engine.profile import Profile
from cranesched.engine.ranking import Ranker
from cranesched.model import kinds
from cranesched.model.pod import Pod
from cranesched.model.pools import Pool
from cranesched.model.shape import Shape
from cranesched.model.steps import Bind, Step, Write
from cranesched.plugins.base import Point, Refusal
from cranesched.state.cache import NodeSizedCache
from cranesched.state.cluster import Cluster

# Told of each stage as it ends, with the profile's name and whether it went well.
StageObserver = Callable[[Point, str, bool], None]


class Reserved(NamedTuple):
    pod: Pod
    steps: tuple[Step, ...]
    serialised: bool
    pool: Pool | None


class Nominated(NamedTuple):
    """The pod is to wait for room on this node, once the victims have been evicted."""

    nominee: Pod
    victims: tuple[Pod, ...]
    message: str


class Cycle:
    def __init__(self, cluster: Cluster, nominations: Nominations) -> None:
        self.on_stage: StageObserver = lambda point, profile, went_well: None
        self._cluster = cluster
        self._nominations = nominations
        self._router = Router(cluster)
        self._ranker = Ranker(cluster)
        self._preemption = Search(cluster, nominations)
        self._plans: NodeSizedCache[Shape, Plan] = NodeSizedCache(lambda: cluster.nodes.capacity)
        self._plans_epoch = cluster.epoch

    def plan(self, shape: Shape, profile: Profile) -> Plan:
        if self._plans_epoch != self._cluster.epoch:
            self._plans.clear()
            self._plans_epoch = self._cluster.epoch
        return self._plans.get(shape, lambda _: Plan(profile, shape))

    def run(
        self, pod: Pod, profile: Profile, now_s: float, attempt: int = 1
    ) -> Reserved | Nominated | Refusal:
        """If it is reserved, the pod is accounted for on its node. Otherwise nothing has changed."""
        nodes, nominations = self._cluster.nodes, self._nominations
        plan = self.plan(pod.shape, profile)
        self.on_stage(Point.PRE_FILTER, profile.name, plan.refusal is None)
        if plan.refusal and plan.refusal.is_error:
            return plan.refusal
        if not nodes:
            return Refusal("no nodes available to schedule pods")
        failed = Screening(nodes.rows[:0], [])
        if plan.refusal:
            return self._preempt(pod, plan, Route(), failed, self._worded(plan.refusal), now_s, attempt)

        route = self._router.route(pod, plan.order, nominations.nominees, now_s)
        nominated = nodes.row_of.get(nominations.node_of(pod.uid))
        for tried, tier in enumerate(route.tiers, 1):
            is_nominated_here = nominated is not None and nominated in tier.rows
            choice = self._choose(pod, plan, tier, nominated if is_nominated_here else None)
            if not isinstance(choice, Screening):
                outcome = self._reserve(*self._seated(pod, [tier], choice), profile, now_s)
                self.on_stage(Point.RESERVE, profile.name, isinstance(outcome, Reserved))
                return outcome
            failed.rejections.extend(choice.rejections)
            # A pod that has had victims evicted elsewhere does not start over here.
            if any(pool.preempts_first for pool, _ in tier.pools) and (
                nominated is None or is_nominated_here
            ):
                found = self._preempt(
                    pod, plan, route, choice, self._refusal(route, tried, failed), now_s, attempt
                )
                if isinstance(found, Nominated):
                    return found
        refusal = self._refusal(route, len(route.tiers), failed)
        return refusal if route.waiting else self._preempt(pod, plan, route, failed, refusal, now_s, attempt)

    def may_fit(self, pod: Pod, profile: Profile, row: int) -> bool:
        """Whether the pod passes the filters on this one node."""
        plan = self.plan(pod.shape, profile)
        return plan.refusal is None and not self._nominations.screen(plan, pod, row).rejections

    def _choose(self, pod: Pod, plan: Plan, tier: Tier, nominated: int | None) -> int | Screening:
        """The best row of the tier, or how they all rejected the pod."""
        nominations = self._nominations
        # Pods were evicted to make that room, so it is used even if another node now scores higher.
        if nominated is not None and not nominations.screen(plan, pod, nominated).rejections:
            return nominated
        screening = plan.screen(tier.rows)
        self.on_stage(Point.FILTER, plan.profile.name, True)
        if not len(screening.feasible):
            return screening
        row = self._ranker.best(plan, tier, screening.feasible)
        self.on_stage(Point.SCORE, plan.profile.name, True)
        if nominations.allows(plan, pod, row):
            return row
        screening = nominations.without_held(plan, pod, screening)
        return self._ranker.best(plan, tier, screening.feasible) if len(screening.feasible) else screening

    def _seated(self, pod: Pod, tiers: list[Tier], row: int) -> tuple[Pod, Pool | None]:
        placed = pod.on_node(self._cluster.nodes[row].name)
        is_plain = len(tiers) == 1 and len(tiers[0].pools) == 1
        pool = next((pool for tier in tiers for pool, rows in tier.pools if is_plain or row in rows), None)
        return msgspec.structs.replace(
            placed, pool_name=pool.name
        ) if pool and pool.has_marks else placed, pool

    def _refusal(self, route: Route, tiers_tried: int, failed: Screening) -> Refusal:
        reasons = failed.reason_counts() + route.objections(self._cluster.nodes, tiers_tried)
        # A timeout runs from each pod's own creation.
        is_timed = route.retry_at_s is not None
        return self._worded(Refusal(tally(reasons), particular=is_timed, retry_at_s=route.retry_at_s))

    def _preempt(
        self,
        pod: Pod,
        plan: Plan,
        route: Route,
        failed: Screening,
        refusal: Refusal,
        now_s: float,
        attempt: int,
    ) -> Nominated | Refusal:
        if (settings := plan.profile.preemption) is None:
            return refusal
        found = self._preemption.run(pod, plan, failed, settings, now_s, attempt)
        self.on_stage(Point.POST_FILTER, plan.profile.name, not isinstance(found, NoPreemption))
        if isinstance(found, NoPreemption):
            refusal = replace(refusal, message=f"{refusal.message} preemption: {found.why}")
            if not found.keeps_nomination:
                return refusal
            node_name, victims = self._nominations.node_of(pod.uid), tuple[Pod, ...]()
        else:
            node_name, victims = found.node_name, found.victims
        nominee, _ = self._seated(pod, route.tiers, self._cluster.nodes.row_of[node_name])
        return Nominated(nominee, victims, refusal.message)

    def _reserve(self, pod: Pod, pool: Pool | None, profile: Profile, now_s: float) -> Reserved | Refusal:
        steps: list[Step] = []
        annotations = dict(pool.annotations) if pool else {}
        if pool and not pool.labels.items() <= pod.shape.labels.items():  # A Binding cannot carry labels.
            patch = {"metadata": {"uid": pod.uid, "labels": pool.labels}}
            steps.append(Write(f"{kinds.POD.path(pod.namespace)}/{pod.name}", patch))
        serialised = False
        with self._cluster.trial() as trial:
            self._cluster.add_pod(pod)
            for plugin in profile.at[Point.RESERVE]:
                reservation = plugin.reserve(pod, now_s)
                if isinstance(reservation, Refusal):
                    return self._worded(reservation)
                if reservation:
                    steps += reservation.steps
                    annotations = {**reservation.annotations, **annotations}
                    serialised |= reservation.serialised
            for plugin in profile.at[Point.PERMIT]:
                if refusal := plugin.permit(pod, now_s):
                    return self._worded(refusal)
            trial.keep()
        return Reserved(pod, (*steps, Bind(annotations)), serialised, pool)

    def _worded(self, refusal: Refusal) -> Refusal:
        if refusal.is_error:
            return refusal
        return replace(refusal, message=unavailable(len(self._cluster.nodes), refusal.message))
