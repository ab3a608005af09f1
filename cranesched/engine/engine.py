"""The scheduler's core: it is told what changes, and asked for the next decision."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cranesched.engine.cycle import Cycle, Nominated, Reserved
from cranesched.engine.decisions import (
    SCHEDULER_ERROR,
    UNSCHEDULABLE,
    Decision,
    Placement,
    Rejection,
    Skip,
    Verdict,
)
from cranesched.engine.plan import Plan
from cranesched.engine.pools.orders import Orders
from cranesched.engine.preemption.nominations import PATIENCE_S, Nominations
from cranesched.engine.profile import Profile, build_profiles
from cranesched.engine.queue import Entry, Queue
from cranesched.model import kinds
from cranesched.model.config import Config
from cranesched.model.kinds import Kind, Ref
from cranesched.model.pod import Pod
from cranesched.model.shape import Shape
from cranesched.plugins.base import AnyPlugin, Point, Refusal
from cranesched.plugins.registry import PLUGINS
from cranesched.state.cluster import Cluster


class Engine:
    def __init__(
        self, config: Config, *, plugins: Sequence[type[AnyPlugin]] = PLUGINS, serves_any_name: bool = False
    ) -> None:
        """With `serves_any_name`, a pod that names another scheduler gets the first profile."""
        self.cluster = Cluster()
        self.profiles = build_profiles(config, self.cluster, plugins)
        self.orders = Orders(self.cluster, self.profiles)
        self.nominations = Nominations(self.cluster)
        self.cycle = Cycle(self.cluster, self.nominations)
        self.queue = Queue(
            initial_backoff_s=config.pod_initial_backoff_seconds, max_backoff_s=config.pod_max_backoff_seconds
        )
        self._fallback = next(iter(self.profiles.values())) if serves_any_name else None
        # Pods with a node reserved that have not been seen bound, as last seen.
        self._assumed: dict[str, Entry] = {}
        # For each node that gained room: the priority above which waiting pods have been offered it since.
        self._unoffered: dict[str, float] = {}

    def watched_kinds(self) -> list[Kind]:
        in_use = (
            plugin
            for profile in self.profiles.values()
            for point in (Point.PRE_FILTER, Point.FILTER, Point.POST_FILTER, Point.SCORE, Point.RESERVE)
            for plugin in profile.at[point]
        )
        return list(dict.fromkeys((*kinds.ALWAYS_WATCHED, *(kind for p in in_use for kind in p.reads))))

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.profiles.get(pod.shape.spec.scheduler_name, self._fallback)

    def serves(self, shape: Shape) -> bool:
        return self._fallback is not None or shape.spec.scheduler_name in self.profiles

    def waiting_pod(self, uid: str) -> Pod | None:
        """The latest version of a pod that is in the queue."""
        entry = self.queue.get(uid)
        return entry.pod if entry else None

    @property
    def assumed_count(self) -> int:
        return len(self._assumed)

    def is_assumed(self, uid: str) -> bool:
        return uid in self._assumed

    def observe(self, ref: Ref, value: Any | None, now_s: float) -> None:
        """An object was added or changed, or with None, deleted."""
        if ref.kind is kinds.POD:
            changed = self._forget_pod(ref.uid) if value is None else self._observe_pod(value, now_s)
        elif ref.kind is kinds.NODE and value is None:
            changed = self.cluster.remove_node(ref.name)
            self._unoffered.pop(ref.name, None)
        elif ref.kind is kinds.NODE and value is not None:
            if changed := self.cluster.put_node(value):
                self._unoffered[ref.name] = math.inf
        else:
            changed = self.cluster.put_object(ref, value)
        if changed:
            self.queue.wake()

    def decide(self, now_s: float) -> Decision | None:
        """None means that no pod is due before `queue.next_due_s()` or the next change."""
        entry = self.queue.head(now_s)
        if entry is None:
            return None
        pod = entry.pod
        profile = self.profile_of(pod)
        assert profile
        if pod.terminating:
            self.queue.remove(pod.uid)
            return Skip(pod, profile.name)
        entry.attempts += 1
        self.orders.refresh()
        conflict = ""
        try:
            plan = self.cycle.plan(pod.shape, profile)
            conflict = _conflict(plan) if entry.attempts == 1 else ""
            if verdict := self.queue.join_siblings(entry):
                return Rejection((pod,), profile.name, verdict, conflict=conflict)
            outcome = self.cycle.run(pod, profile, now_s, entry.attempts)
        except Exception as defect:  # One pod that trips a defect must not stop all the others.
            refusal = Refusal(f"internal error: {defect!r}", is_error=True)
            return replace(self._reject(entry, profile, refusal, now_s), exception=defect)
        if isinstance(outcome, Refusal):
            return replace(self._reject(entry, profile, outcome, now_s), conflict=conflict)
        if isinstance(outcome, Nominated):
            return replace(self._nominate(entry, profile, outcome, now_s), conflict=conflict)
        if self._gives_way(outcome.pod):
            entry.attempts -= 1
            return self.decide(now_s)
        return self._place(entry, plan, outcome, conflict)

    def undo(self, placement: Placement, message: str, now_s: float) -> Rejection | None:
        """The placement is known to have failed. The pod is tried again after its backoff."""
        entry = self._assumed.pop(placement.pod.uid, None)
        if entry is None:
            return None
        self._vacate(entry.pod.uid)
        self.cluster.backlog.put(entry.pod)
        verdict = Verdict(SCHEDULER_ERROR, message)
        pods = self.queue.park(entry, verdict, now_s, alone=True)
        self.queue.wake()
        return Rejection(pods, placement.profile, verdict)

    def spare(self, victim: Pod) -> None:
        """The victim was not evicted after all. Those who counted on its room think again after a backoff."""
        self.nominations.spare(victim)
        self.queue.wake()

    def _gives_way(self, placed: Pod) -> bool:
        """A higher pod that is backing off gets new room first. Otherwise it would soon evict this one."""
        priority, up_to = placed.shape.priority, self._unoffered.get(placed.node_name, -math.inf)
        if priority >= up_to:
            return False
        self._unoffered[placed.node_name] = priority
        if not (higher := self.queue.backing_off(above=priority, up_to=up_to)):
            return False
        row, gives_way = self.cluster.nodes.row_of[placed.node_name], False
        with self.cluster.trial() as trial:
            self.cluster.remove_pod(placed.uid)
            for pod in higher:
                profile = self.profile_of(pod)
                assert profile
                if self.cycle.may_fit(pod, profile, row):
                    self.queue.hurry(pod.uid)
                    trial.keep()
                    gives_way = True
        return gives_way

    def _place(self, entry: Entry, plan: Plan, reserved: Reserved, conflict: str) -> Placement:
        self.nominations.drop(entry.pod.uid)
        self.cluster.backlog.discard(entry.pod.uid)
        self.queue.placed(entry)
        self._assumed[entry.pod.uid] = entry
        self.queue.wake()
        return Placement(
            reserved.pod,
            plan.profile.name,
            reserved.steps,
            reserved.serialised,
            entry.attempts,
            entry.queued_at_s,
            policy=plan.order.source if plan.order else None,
            pool_name=reserved.pool.name if reserved.pool else "",
            conflict=conflict,
        )

    def _reject(self, entry: Entry, profile: Profile, refusal: Refusal, now_s: float) -> Rejection:
        if self.nominations.drop(entry.pod.uid):
            self.queue.wake()
        verdict = Verdict(SCHEDULER_ERROR if refusal.is_error else UNSCHEDULABLE, refusal.message)
        pods = self.queue.park(entry, verdict, now_s, alone=refusal.particular, retry_at_s=refusal.retry_at_s)
        return Rejection(pods, profile.name, verdict, retry_at_s=refusal.retry_at_s)

    def _nominate(self, entry: Entry, profile: Profile, outcome: Nominated, now_s: float) -> Rejection:
        pod, node_name = entry.pod, outcome.nominee.node_name
        if self.nominations.node_of(pod.uid) != node_name or outcome.victims:
            for rival in self.nominations.on(node_name):
                if rival.shape.priority < pod.shape.priority:
                    self.queue.hurry(rival.uid)
            self.nominations.put(outcome.nominee)
            self.queue.wake()
        for victim in outcome.victims:
            self.nominations.doom(victim)
        verdict = Verdict(UNSCHEDULABLE, outcome.message, node_name)
        # By then a victim that will not go counts as stuck, and another node can be chosen.
        pods = self.queue.park(entry, verdict, now_s, alone=True, retry_at_s=now_s + PATIENCE_S)
        return Rejection(pods, profile.name, verdict, tuple(v for v in outcome.victims if not v.terminating))

    def _observe_pod(self, pod: Pod, now_s: float) -> bool:
        """Returns whether other pods could now fare differently."""
        if pod.node_name:
            self.queue.remove(pod.uid)
            self.cluster.backlog.discard(pod.uid)
            self._assumed.pop(pod.uid, None)
            return self.nominations.drop(pod.uid) | self._account(pod)
        if entry := self._assumed.get(pod.uid):
            entry.pod = pod
            return self._account(pod.seated_like(self.cluster.pods[pod.uid]))
        if profile := self.profile_of(pod):
            gated = not all(plugin.admits(pod) for plugin in profile.at[Point.PRE_ENQUEUE])
            self.queue.put(pod, now_s, gated=gated)
        # A share of a workload grows with the workload.
        widens_shares = self.cluster.backlog.put(pod) and self.orders.has_shares(pod.shape)
        # Only a restored etcd can take a pod off its node.
        return self._observe_nomination(pod) | self._vacate(pod.uid) | widens_shares

    def _observe_nomination(self, pod: Pod) -> bool:
        """The status has an earlier leader's nominations and another scheduler's. Ours run ahead of it."""
        entry, ours = self.queue.get(pod.uid), self.nominations.get(pod.uid)
        if entry and entry.attempts:
            nominee = ours and pod.seated_like(ours)
        else:
            nominee = pod.on_node(pod.nominated_node_name) if pod.nominated_node_name else None
        return (
            self.nominations.put(nominee)
            if nominee and not pod.terminating
            else self.nominations.drop(pod.uid)
        )

    def _account(self, pod: Pod) -> bool:
        known = self.cluster.pods.get(pod.uid)
        if known is None or not known.occupies_like(pod):
            self.cluster.add_pod(pod)
            return True
        if _standing(known) == _standing(pod):
            self.cluster.refresh_pod(pod)
        else:
            self.cluster.add_pod(pod)
        return False

    def _forget_pod(self, uid: str) -> bool:
        self.queue.remove(uid)
        self.cluster.backlog.discard(uid)
        self._assumed.pop(uid, None)
        return self.nominations.forget(uid) | self._vacate(uid)

    def _vacate(self, uid: str) -> bool:
        if (pod := self.cluster.remove_pod(uid)) is None:
            return False
        if pod.node_name in self.cluster.nodes.row_of:
            self._unoffered[pod.node_name] = math.inf
        for nominee in self.nominations.on(pod.node_name):
            self.queue.hurry(nominee.uid)
        return True


def _standing(pod: Pod) -> tuple[object, ...]:
    """What some ledger reads, although no filter or score does."""
    return pod.started_at_s, pod.gone_by_s, pod.deletion_cost, pod.has_foreign_cost


def _conflict(plan: Plan) -> str:
    if plan.order is None or not plan.overruled:
        return ""
    first, *rest = (
        f"{order.source.kind.name} {order.source.name}" if order.source else "burst-resource"
        for order in (plan.order, *plan.overruled)
    )
    return f"{first} applies to this pod, and {', '.join(rest)} {'does' if len(rest) == 1 else 'do'} not"
