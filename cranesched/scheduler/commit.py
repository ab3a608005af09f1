"""The engine's books: who waits, who has a node reserved, and who has room held.

Decisions are entered here.
"""

import math
from collections.abc import Hashable, Iterable, Sequence

from cranesched.api.pod import Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.reservations import TERMINATION_SLACK_S, Nominations
from cranesched.config.scheduler import Config
from cranesched.framework.plugin import AnyPlugin, BindActions, Diagnosis, ExtensionPoint
from cranesched.framework.steps import Bind, Step, Write
from cranesched.plugins.quota.manager import QuotaManager
from cranesched.scheduler.compiled_plugins import CompiledPlugins
from cranesched.scheduler.cycle import Nominated, Reserved, SchedulingCycle
from cranesched.scheduler.decisions import SCHEDULER_ERROR, UNSCHEDULABLE, Placement, PodCondition, Rejection
from cranesched.scheduler.extenders.queue import ExtenderQueue
from cranesched.scheduler.profiles import Profile, build_profiles
from cranesched.scheduler.queue import QueuedPodInfo, SchedulingQueue


class SchedulerState:
    def __init__(self, config: Config, plugins: Sequence[type[AnyPlugin]], serves_any_name: bool) -> None:
        self.cluster = Cluster()
        self.profiles = build_profiles(config, self.cluster, plugins)
        self.fallback = next(iter(self.profiles.values())) if serves_any_name else None
        self.nominations = Nominations(self.cluster)
        self.accounts = QuotaManager(self.cluster, self.profiles, self.nominations)
        self.cycle = SchedulingCycle(self.cluster, self.nominations, self.accounts)
        self.queue = SchedulingQueue(
            initial_backoff_s=config.pod_initial_backoff_seconds, max_backoff_s=config.pod_max_backoff_seconds
        )
        self.turns = ExtenderQueue(self.cluster, self.queue, config.extenders)
        # Pods with a node reserved that have not been seen bound, as last seen.
        self.assumed: dict[str, QueuedPodInfo] = {}
        # For each node that gained room: the priority above which waiting pods have been offered it since.
        self.unoffered: dict[str, float] = {}
        # Nominees that were read from a status, which does not say which parts of the node they were to have.
        self.ungranted: dict[str, None] = {}

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.profiles.get(pod.shape.spec.scheduler_name, self.fallback)

    def profile_for(self, ours: Pod) -> Profile:
        profile = self.profile_of(ours)
        assert profile
        return profile

    def place(self, entry: QueuedPodInfo, reserved: Reserved) -> Placement:
        pod = entry.pod
        plan = self.cycle.plan(pod.shape, self.profile_for(pod))
        self.nominations.drop(pod.uid)
        self.cluster.pending.discard(pod.uid)
        self.queue.placed(entry)
        self.assumed[pod.uid] = entry
        self.queue.wake()
        confirmed = [allocator.confirm(reserved.pod) for allocator in plan.allocators]
        return Placement(
            reserved.pod,
            plan.profile.name,
            _steps([*reserved.reservations, *filter(None, confirmed)], plan),
            entry.attempts,
            entry.queued_at_s,
            policy=plan.order.source if plan.order else None,
            pool_name=reserved.pool.name if reserved.pool else "",
            conflict=conflict_of(plan, entry),
        )

    def reject(
        self, entry: QueuedPodInfo, refusal: Diagnosis, now_s: float, lot_key: Hashable = None
    ) -> Rejection:
        self.claim(entry.pod, None, ())
        verdict = condition_of(refusal)
        key = None if refusal.pod_specific else lot_key or entry.pod.shape
        pods = self.queue.park(entry, verdict, now_s, key=key, retry_at_s=refusal.retry_at_s)
        profile, fixes = self.profile_for(entry.pod).name, self.fixes([entry.pod], refusal)
        return Rejection(pods, profile, verdict, retry_at_s=refusal.retry_at_s, fixes=fixes)

    def fixes(self, pods: Iterable[Pod], refusal: Diagnosis) -> tuple[Write, ...]:
        """For pods that only the nodes refused."""
        if refusal.code != "NoNodeFits":
            return ()
        return tuple(
            write
            for pod in pods
            for plugin in self.profile_for(pod).at[ExtensionPoint.POST_FILTER]
            for write in plugin.post_filter(pod)
        )

    def nominate(self, entry: QueuedPodInfo, outcome: Nominated, now_s: float) -> Rejection:
        self.claim(entry.pod, outcome.pod, outcome.victims)
        verdict = condition_of(outcome.refusal, outcome.pod.node_name)
        # By then a victim that will not go counts as stuck, and another node can be chosen.
        pods = self.queue.park(entry, verdict, now_s, key=None, retry_at_s=now_s + TERMINATION_SLACK_S)
        victims = tuple(victim for victim in outcome.victims if not victim.terminating)
        return Rejection(pods, self.profile_for(entry.pod).name, verdict, victims)

    def claim(self, pod: Pod, nominee: Pod | None, victims: tuple[Pod, ...]) -> None:
        """Holds room for the pod as the nominee, or with None, gives up any that it held."""
        nominations = self.nominations
        if nominee is None:
            if nominations.drop(pod.uid):
                self.queue.wake()
            return
        held = nominations.get(pod.uid)
        if (
            held is None
            or (held.node_name, held.allocations) != (nominee.node_name, nominee.allocations)
            or victims
        ):
            for rival in nominations.on(nominee.node_name):
                if rival.shape.priority < pod.shape.priority:
                    self.queue.hurry(rival.uid)
            nominations.put(nominee)
            self.queue.wake()
        self.accounts.note_reclaim(pod, victims)
        for victim in victims:
            nominations.doom(victim, pod)
        for key in {victim.shape.gang.key for victim in victims if victim.shape.gang}:
            if all(member.uid in nominations.doomed for member in self.cluster.gangs.placed(key)):
                self.cluster.gangs.broke(key)

    def grant_nominees(self) -> None:
        """Or another pod could take the card or the CPUs that their victims are freeing."""
        cluster, nominations = self.cluster, self.nominations
        for nominee in filter(None, map(nominations.get, self.ungranted)):
            profile, row = self.profile_of(nominee), cluster.nodes.row_of.get(nominee.node_name)
            if row is None or not profile or not (plan := self.cycle.plan(nominee.shape, profile)).allocators:
                continue
            with cluster.transaction():
                for pod in [pod for pod in cluster.pods_on(nominee.node_name) if pod.terminating]:
                    cluster.remove_pod(pod.uid)
                if not nominee.allocations and self.cycle.may_fit(nominee, profile, row):
                    nominations.put(nominations.allocate(plan, nominee))
        self.ungranted.clear()

    def vacate(self, uid: str) -> Pod | None:
        if (pod := self.cluster.remove_pod(uid)) is None:
            return None
        if pod.node_name in self.cluster.nodes.row_of:
            self.unoffered[pod.node_name] = math.inf
        for nominee in self.nominations.on(pod.node_name):
            self.queue.hurry(nominee.uid)
        return pod

    def gives_way(self, placed: Pod) -> bool:
        """A higher pod that is backing off gets new room first. Otherwise it would soon evict this one."""
        priority, up_to = placed.shape.priority, self.unoffered.get(placed.node_name, -math.inf)
        if priority >= up_to:
            return False
        self.unoffered[placed.node_name] = priority
        if not (higher := self.queue.backing_off(above=priority, up_to=up_to)):
            return False
        row, gives_way = self.cluster.nodes.row_of[placed.node_name], False
        with self.cluster.transaction() as transaction:
            self.cluster.remove_pod(placed.uid)
            for pod in higher:
                if self.cycle.may_fit(pod, self.profile_for(pod), row):
                    self.queue.hurry(pod.uid)
                    transaction.keep()
                    gives_way = True
        return gives_way


def _steps(reservations: list[BindActions], plan: CompiledPlugins) -> tuple[Step, ...]:
    """Where two give the same annotation, the first wins."""
    steps: list[Step] = []
    annotations: dict[str, str] = {}
    timestamp_annotations: tuple[str, ...] = ()
    for reservation in reservations:
        steps += reservation.steps
        annotations = {**reservation.annotations, **annotations}
        timestamp_annotations += reservation.timestamp_annotations
    return (*steps, Bind(annotations, timestamp_annotations, plan.binder))


def condition_of(refusal: Diagnosis, nominated_node_name: str = "") -> PodCondition:
    reason = refusal.reason or (SCHEDULER_ERROR if refusal.is_error else UNSCHEDULABLE)
    return PodCondition(reason, refusal.message, nominated_node_name)


def conflict_of(plan: CompiledPlugins, entry: QueuedPodInfo) -> str:
    """Said once, at the pod's first attempt."""
    if plan.order is None or not plan.overruled or entry.attempts != 1:
        return ""
    first, *rest = (
        f"{order.source.kind.name} {order.source.name}" if order.source else "burst-resource"
        for order in (plan.order, *plan.overruled)
    )
    return f"{first} applies to this pod, and {', '.join(rest)} {'does' if len(rest) == 1 else 'do'} not"
