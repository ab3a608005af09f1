"""One pod's way through its quota and its pools: filter, score, reserve and permit, or else preemption."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from typing import NamedTuple

import msgspec

from cranesched.api import kinds
from cranesched.api.constraints import named_nodes
from cranesched.api.pod import POOL, Pod
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.pods_by_priority import PodsByPriority
from cranesched.cache.reservations import Nominations
from cranesched.framework.options import CycleOptions
from cranesched.framework.plugin import BindActions, Diagnosis, ExtensionPoint, UnschedulableError
from cranesched.framework.steps import Write
from cranesched.plugins.pools.eligibility import EligiblePools, Router, Tier
from cranesched.plugins.pools.policy import Pool
from cranesched.plugins.quota.manager import QuotaManager
from cranesched.plugins.quota.reclaim import Reclaim
from cranesched.scheduler.compiled_plugins import (
    CompiledPlugins,
    FilterResult,
    rejected_for,
    restricted,
    tally,
    unavailable,
)
from cranesched.scheduler.extenders.session import ExtenderSession
from cranesched.scheduler.preemption.search import NoPreemption, PreemptionSearch
from cranesched.scheduler.profiles import Profile
from cranesched.scheduler.ranking import Ranker

# Told of each stage as it ends, with the profile's name and whether it went well.
StageObserver = Callable[[ExtensionPoint, str, bool], None]


class Reserved(NamedTuple):
    pod: Pod
    reservations: tuple[BindActions, ...]
    pool: Pool | None


class Nominated(NamedTuple):
    """The pod is to wait for room on a node, until the victims and those leaving have gone."""

    pod: Pod
    victims: tuple[Pod, ...] = ()
    leaving: tuple[Pod, ...] = ()
    # Why it does not fit now.
    refusal: Diagnosis = Diagnosis("")


Outcome = Reserved | Nominated | Diagnosis


class SchedulingCycle:
    def __init__(self, cluster: Cluster, nominations: Nominations, accounts: QuotaManager) -> None:
        self.on_stage: StageObserver = lambda point, profile, went_well: None
        self._cluster = cluster
        self._nominations = nominations
        self._accounts = accounts
        self._router = Router(cluster)
        self._ranker = Ranker(cluster)
        self._preemption = PreemptionSearch(cluster, nominations, accounts)
        self._plans: NodeSizedCache[Shape, CompiledPlugins] = NodeSizedCache(lambda: cluster.nodes.capacity)
        self._plans_epoch = cluster.epoch

    def plan(self, shape: Shape, profile: Profile) -> CompiledPlugins:
        if self._plans_epoch != self._cluster.epoch:
            self._plans.clear()
            self._plans_epoch = self._cluster.epoch
        return self._plans.get(shape, lambda _: CompiledPlugins(profile, shape, self._cluster.store))

    def run(self, pod: Pod, profile: Profile, attempt: CycleOptions) -> Outcome:
        """If it is reserved, the pod is accounted for on its node. Otherwise nothing has changed.

        With a hearing, it may end in a question for an extender, which is raised as UnansweredError.
        """
        self._cluster.progress += 1
        try:
            outcome = self._run(pod, profile, attempt)
        except UnschedulableError as error:
            outcome = self._worded(error.refusal)
        if attempt.session and isinstance(outcome, Diagnosis):
            return attempt.session.qualified(pod, outcome, attempt.now_s)
        return outcome

    def _run(self, pod: Pod, profile: Profile, attempt: CycleOptions) -> Outcome:
        plan = self.plan(pod.shape, profile)
        self.on_stage(ExtensionPoint.PRE_FILTER, profile.name, plan.refusal is None)
        if plan.refusal and plan.refusal.is_error:
            return plan.refusal
        if plan.extenders and attempt.session is None:
            attempt = replace(
                attempt, session=ExtenderSession(self._cluster, profile.config.extenders, is_offline=True)
            )
        is_charged = self._accounts.tree and profile.quotas and not attempt.ignore_priority
        if is_charged and (overdrafts := self._accounts.overdrafts(pod, pod.requests)):
            refusal = self._accounts.refusal(pod, overdrafts[0], pod.requests)
            may_reclaim = attempt.may_preempt and profile.preemption and self.could_preempt(pod)
            return (may_reclaim and self._reclaim(pod, plan, attempt, refusal)) or refusal
        return self._place(pod, plan, attempt)

    def may_fit(self, pod: Pod, profile: Profile, row: int) -> bool:
        """Whether the pod passes our own filters on this one node. Extenders have no say."""
        plan = self.plan(pod.shape, profile)
        try:
            return plan.refusal is None and not self._nominations.run_filters(plan, pod, row).rejections
        except UnschedulableError:
            return False

    def could_preempt(self, pod: Pod) -> bool:
        """False where that is plain without a search."""
        has_prey = self._accounts.tree is not None or self._cluster.tracker(PodsByPriority).any_below(
            pod.shape.priority
        )
        return has_prey and pod.shape.spec.preemption_policy != "Never"

    def _place(self, pod: Pod, plan: CompiledPlugins, attempt: CycleOptions) -> Outcome:
        nodes, nominations = self._cluster.nodes, self._nominations
        if not nodes:
            return Diagnosis("no nodes available to schedule pods", code="NoNodes")
        failed = FilterResult(nodes.rows[:0], [])
        if plan.refusal:
            return self._preempt(pod, plan, EligiblePools(), failed, self._worded(plan.refusal), attempt)

        route = self._router.route(pod, plan, nominations, attempt.now_s)
        nominated = nodes.row_of.get(nominations.node_of(pod.uid))
        for tried, tier in enumerate(route.tiers, 1):
            inside = restricted(tier.rows, attempt.subsets)
            failed.rejections.extend(inside.rejections)
            is_nominated_here = nominated is not None and nominated in inside.feasible
            open_tier = Tier(inside.feasible, tier.pools, attempt.ranks)
            held = nominated if is_nominated_here else None
            if plan.extenders:
                choice = self._choose_with_extenders(pod, plan, open_tier, held, attempt)
            else:
                choice = self._choose(pod, plan, open_tier, held)
            if not isinstance(choice, FilterResult):
                seated, pool = self._seated(pod, plan, [tier], choice)
                outcome = self._reserve(nominations.allocate(plan, seated), pool, plan.profile, attempt.now_s)
                self.on_stage(ExtensionPoint.RESERVE, plan.profile.name, isinstance(outcome, Reserved))
                return outcome
            failed.rejections.extend(choice.rejections)
            # A pod that has had victims evicted elsewhere does not start over here.
            may_start = nominated is None or is_nominated_here
            if may_start and any(pool.preempts_first for pool, _ in tier.pools):
                found = self._preempt(pod, plan, route, choice, self._refusal(route, tried, failed), attempt)
                if isinstance(found, Nominated):
                    return found
        refusal = self._refusal(route, len(route.tiers), failed)
        note = self._daemon_note(pod.shape, failed)
        if route.waiting and nominated is None:
            return _with_note(refusal, note)
        return _with_note(self._preempt(pod, plan, route, failed, refusal, attempt), note)

    def _choose(
        self, pod: Pod, plan: CompiledPlugins, tier: Tier, nominated: int | None
    ) -> int | FilterResult:
        """The best row of the tier, or how they all rejected the pod."""
        nominations = self._nominations
        # Pods were evicted to make that room, so it is used even if another node now scores higher.
        if nominated is not None and not nominations.run_filters(plan, pod, nominated).rejections:
            return nominated
        screening = plan.run_filters(tier.rows, plan.quick_filters)
        self.on_stage(ExtensionPoint.FILTER, plan.profile.name, True)
        if not len(screening.feasible):
            return screening
        row = self._ranker.best(plan, tier, screening.feasible)
        self.on_stage(ExtensionPoint.SCORE, plan.profile.name, True)
        if nominations.allows(plan, pod, row):
            return row
        feasible, rejections = screening.feasible, screening.rejections
        for batch in self._ranker.batches(plan, tier, feasible) if plan.searches else (feasible,):
            found = nominations.without_held(plan, pod, plan.run_filters(batch, plan.searches))
            if len(found.feasible):
                return self._ranker.best(plan, tier, found.feasible)
            rejections += found.rejections
        return FilterResult(feasible[:0], rejections)

    def _choose_with_extenders(
        self, pod: Pod, plan: CompiledPlugins, tier: Tier, nominated: int | None, attempt: CycleOptions
    ) -> int | FilterResult:
        """Extenders are shown only nodes that have passed all our filters, so no search is put off."""
        session, nominations = attempt.session, self._nominations
        assert session
        if not any(extender.judges_nodes for extender in plan.extenders.values()):
            return self._choose(pod, plan, tier, nominated)
        sample = partial(self._ranker.at_most, plan, tier)
        if nominated is not None and not (own := nominations.run_filters(plan, pod, nominated)).rejections:
            passed, _ = session.run_filters(pod, own.feasible, attempt.vacated, sample)
            if len(passed):
                return nominated
        own = nominations.without_held(plan, pod, plan.run_filters(tier.rows))
        self.on_stage(ExtensionPoint.FILTER, plan.profile.name, True)
        if not len(own.feasible):
            return own
        passed, rejected = session.run_filters(pod, own.feasible, attempt.vacated, sample)
        if not len(passed):
            return FilterResult(passed, [*own.rejections, *starmap(rejected_for, rejected.items())])
        row = self._ranker.best(plan, tier, *session.score(pod, passed, sample))
        self.on_stage(ExtensionPoint.SCORE, plan.profile.name, True)
        return row

    def _seated(
        self, pod: Pod, plan: CompiledPlugins, tiers: list[Tier], row: int
    ) -> tuple[Pod, Pool | None]:
        placed = pod.on_node(self._cluster.nodes[row].name, self._cluster.now_s)
        is_plain = len(tiers) == 1 and len(tiers[0].pools) == 1
        pool = next((pool for tier in tiers for pool, rows in tier.pools if is_plain or row in rows), None)
        if pool and plan.order and plan.order.has_marks:
            placed = msgspec.structs.replace(placed, pool_name=pool.name)
        return placed, pool

    def _refusal(self, route: EligiblePools, tiers_tried: int, failed: FilterResult) -> Diagnosis:
        reasons = failed.detailed_counts() + route.objections(self._cluster.nodes, tiers_tried)
        # A timeout runs from each pod's own creation.
        is_timed = route.retry_at_s is not None
        return self._worded(
            Diagnosis(tally(reasons), pod_specific=is_timed, retry_at_s=route.retry_at_s, code="NoNodeFits")
        )

    def _daemon_note(self, shape: Shape, failed: FilterResult) -> str:
        """Names a DaemonSet pod's one node and what it lacks, which the counts of all nodes hide."""
        names = named_nodes(shape.spec.affinity.node_affinity.required) if shape.is_daemon else None
        if names is None or len(names) != 1:
            return ""
        (name,) = names
        note = f" The pod can run only on node {name}"
        if (row := self._cluster.nodes.row_of.get(name)) is None:
            return f"{note}, which does not exist."
        own = [(rule, rows[rows == row], mask[rows == row]) for rule, rows, mask in failed.rejections]
        reasons = ", ".join(sorted(FilterResult(failed.feasible, own).detailed_counts()))
        return f"{note}: {reasons}." if reasons else f"{note}."

    def _preempt(
        self,
        pod: Pod,
        plan: CompiledPlugins,
        route: EligiblePools,
        failed: FilterResult,
        refusal: Diagnosis,
        attempt: CycleOptions,
    ) -> Nominated | Diagnosis:
        if not attempt.may_preempt or not (plan.profile.preemption or attempt.ignore_priority):
            return refusal
        found = self._preemption.run(pod, plan, failed, attempt)
        self.on_stage(ExtensionPoint.POST_FILTER, plan.profile.name, not isinstance(found, NoPreemption))
        if isinstance(found, NoPreemption):
            refusal = replace(refusal, message=f"{refusal.message} preemption: {found.why}")
            if not found.awaited:
                return refusal
            node_name, victims, leaving = self._nominations.node_of(pod.uid), tuple[Pod, ...](), found.awaited
        else:
            node_name, victims, leaving = found.node_name, found.victims, found.leaving
        nominee, _ = self._seated(pod, plan, route.tiers, self._cluster.nodes.row_of[node_name])
        return Nominated(
            self._nominations.allocate(plan, nominee, (*victims, *leaving)), victims, leaving, refusal
        )

    def _reclaim(
        self, pod: Pod, plan: CompiledPlugins, attempt: CycleOptions, refusal: Diagnosis
    ) -> Nominated | None:
        """First room under the max, then on a node, and then back with the needless victims."""
        cluster = self._cluster
        reclaim = Reclaim(cluster, self._accounts, self._nominations, pod, attempt.demand or pod.requests)
        with cluster.transaction():
            if not reclaim.make_room(attempt.now_s):
                return None
            vacated = {gone.node_name for gone in chain(reclaim.leaving, *reclaim.victims)}
            seat = self._place(pod, plan, replace(attempt, vacated=vacated.union(attempt.vacated)))
            if isinstance(seat, Diagnosis):
                return None
            cluster.remove_pod(pod.uid)
            victims, leaving = (seat.victims, seat.leaving) if isinstance(seat, Nominated) else ((), ())
            for gone in (*victims, *leaving):
                cluster.remove_pod(gone.uid)
            row = cluster.nodes.row_of[seat.pod.node_name]
            victims = reclaim.reprieve(victims, lambda: self.may_fit(pod, plan.profile, row))
            nominee = self._nominations.allocate(plan, msgspec.structs.replace(seat.pod, allocations=()))
        return Nominated(nominee, victims, (*leaving, *reclaim.leaving), refusal)

    def _reserve(self, pod: Pod, pool: Pool | None, profile: Profile, now_s: float) -> Reserved | Diagnosis:
        reservations = []
        with self._cluster.transaction() as transaction:
            self._cluster.add_pod(pod)
            for plugin in profile.reserving:
                reservation = plugin.reserve(pod, now_s)
                if isinstance(reservation, Diagnosis):
                    return self._worded(reservation)
                if reservation:
                    reservations.append(reservation)
            for plugin in profile.permitting:
                if refusal := plugin.permit(pod, now_s):
                    return self._worded(refusal)
            transaction.keep()
        return Reserved(pod, (_marks(pod, pool), *reservations) if pool else tuple(reservations), pool)

    def _worded(self, refusal: Diagnosis) -> Diagnosis:
        if refusal.is_error:
            return refusal
        return replace(refusal, message=unavailable(len(self._cluster.nodes), refusal.message))


def _with_note(outcome: Nominated | Diagnosis, note: str) -> Nominated | Diagnosis:
    if isinstance(outcome, Nominated):
        return outcome._replace(refusal=replace(outcome.refusal, message=outcome.refusal.message + note))
    return replace(outcome, message=outcome.message + note)


def _marks(pod: Pod, pool: Pool) -> BindActions:
    annotations = {**pool.annotations, **({POOL: pod.pool_name} if pod.pool_name else {})}
    if pool.labels.items() <= pod.shape.labels.items():
        return BindActions(annotations=annotations)
    patch = {"metadata": {"uid": pod.uid, "labels": pool.labels}}  # A Binding cannot carry labels.
    return BindActions((Write(f"{kinds.POD.path(pod.namespace)}/{pod.name}", patch),), annotations)
