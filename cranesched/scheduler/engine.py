"""The scheduler's core: it is told what changes, and asked for the next decision."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cranesched.api import kinds
from cranesched.api.kind import Kind
from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.config.scheduler import Config
from cranesched.framework.options import CycleOptions
from cranesched.framework.plugin import AnyPlugin, Diagnosis, ExtensionPoint
from cranesched.plugins.gang.api import GroupKey
from cranesched.plugins.pools.resolver import PoolPolicyResolver
from cranesched.plugins.registry import PLUGINS
from cranesched.scheduler.commit import SchedulerState, conflict_of
from cranesched.scheduler.cycle import Nominated
from cranesched.scheduler.decisions import (
    SCHEDULER_ERROR,
    Decision,
    Placement,
    PodCondition,
    Rejection,
    Skip,
    Together,
)
from cranesched.scheduler.extenders.requests import ExtenderRequest, ExtenderResponse, ResponseNeededError
from cranesched.scheduler.propose import GangScheduler, Undecided
from cranesched.scheduler.queue import QueuedPodInfo

_WORKING_POINTS = (
    ExtensionPoint.PRE_FILTER,
    ExtensionPoint.FILTER,
    ExtensionPoint.POST_FILTER,
    ExtensionPoint.SCORE,
    ExtensionPoint.RESERVE,
    ExtensionPoint.PERMIT,
)


class Engine:
    def __init__(
        self, config: Config, *, plugins: Sequence[type[AnyPlugin]] = PLUGINS, serves_any_name: bool = False
    ) -> None:
        """With `serves_any_name`, a pod that names another scheduler gets the first profile."""
        docket = self._docket = SchedulerState(config, plugins, serves_any_name)
        self.cluster, self.profiles, self.queue = docket.cluster, docket.profiles, docket.queue
        self.nominations, self.accounts, self.cycle = docket.nominations, docket.accounts, docket.cycle
        self.config, self.turns = config, docket.turns
        self.profile_of = docket.profile_of
        self.orders = PoolPolicyResolver(self.cluster, self.profiles)
        self.gangs = GangScheduler(docket)

    def watched_kinds(self) -> list[Kind]:
        in_use = (
            p for profile in self.profiles.values() for point in _WORKING_POINTS for p in profile.at[point]
        )
        return list(dict.fromkeys((*kinds.ALWAYS_WATCHED, *(kind for p in in_use for kind in p.watches()))))

    def serves(self, shape: Shape) -> bool:
        return self._docket.fallback is not None or shape.spec.scheduler_name in self.profiles

    def waiting_pod(self, uid: str) -> Pod | None:
        """The latest version of a pod that is in the queue."""
        entry = self.queue.get(uid)
        return entry.pod if entry else None

    @property
    def assumed_count(self) -> int:
        return len(self._docket.assumed)

    def is_assumed(self, uid: str) -> bool:
        return uid in self._docket.assumed

    def next_due_s(self) -> float | None:
        times = (
            self.queue.next_due_s(),
            self.cluster.next_due_s(),
            self.gangs.holds.next_due_s(),
            self.gangs.vacancies.next_due_s(),
        )
        return min((time_s for time_s in times if time_s is not None), default=None)

    def observe(self, ref: Ref, value: Any | None, now_s: float) -> None:
        """An object was added or changed, or with None, deleted."""
        if ref.kind is kinds.POD:
            changed = self._observe_pod(ref.uid, value, now_s)
        elif ref.kind is kinds.FINISHED_POD:
            changed = self._gang_changed(self.cluster.gangs.put_finished(ref.uid, value))
        elif ref.kind is kinds.NODE and value is None:
            changed = self.cluster.remove_node(ref.name)
            self._docket.unoffered.pop(ref.name, None)
        elif ref.kind is kinds.NODE and value is not None:
            if changed := self.cluster.put_node(value):
                self._docket.unoffered[ref.name] = math.inf
        elif (changed := self.cluster.put_object(ref, value)) and ref.kind in kinds.POD_GROUPS:
            self._gang_changed((ref.namespace, ref.name))
        if changed:
            self.queue.wake()
            self.gangs.vacancies.room_changed()
            if ref.kind is kinds.NODE:
                self.gangs.vacancies.node_changed(ref.name)

    def refresh(self, now_s: float) -> None:
        """Brings up to date what follows from changes and from time. Do it before any trial."""
        if self.cluster.advance(now_s):
            self.queue.wake()
        self.orders.refresh()
        self.accounts.refresh()
        if self._docket.ungranted:
            self._docket.grant_nominees()

    def decide(self, now_s: float) -> Decision | None:
        """None means that no pod is due before `next_due_s()` or the next change."""
        self.refresh(now_s)
        self.gangs.holds.settle(now_s)
        self.gangs.vacancies.settle(now_s)
        while entry := (self.config.extenders and self.turns.next_resumed()) or self.queue.head(now_s):
            if entry.pod.terminating:
                self.queue.remove(entry.pod.uid)
                return Skip(entry.pod, self._docket.profile_for(entry.pod).name)
            entry.attempts += 1
            try:
                if decision := self._decide(entry, now_s):
                    return decision
            except ResponseNeededError as lack:
                entry.attempts -= 1
                return lack.question if self.turns.take(entry, lack.question) else Together(())
            except Exception as defect:  # One pod that trips a defect must not stop all the others.
                refusal = Diagnosis(f"internal error: {defect!r}", is_error=True)
                return replace(self._docket.reject(entry, refusal, now_s), exception=defect)
            entry.attempts -= 1
        return None

    def answer(self, question: ExtenderRequest, answer: ExtenderResponse) -> None:
        """The next decision tries the pod again, if it still waits."""
        self.turns.answer(question, answer)

    def undo(self, placement: Placement, message: str, now_s: float) -> Rejection | None:
        """The placement is known to have failed. The pod is tried again after its backoff."""
        entry = self._docket.assumed.pop(placement.pod.uid, None)
        if entry is None:
            return None
        placed = self._docket.vacate(entry.pod.uid)
        self.cluster.pending.put(entry.pod)
        verdict = PodCondition(SCHEDULER_ERROR, message)
        pods = self.queue.park(entry, verdict, now_s, key=None)
        if placed and placed.shape.gang:
            self.gangs.vacancies.lost(placed, now_s)
        self.queue.wake()
        return Rejection(pods, placement.profile, verdict)

    def spare(self, victim: Pod) -> None:
        """The victim was not evicted after all. Those who counted on its room think again after a backoff."""
        self.nominations.spare(victim)
        self.cluster.gangs.spare(victim.uid)
        self.queue.wake()

    def _decide(self, entry: QueuedPodInfo, now_s: float) -> Decision | None:
        """None if it gave way to a higher pod, or waits for an extender that is taken."""
        docket, pod = self._docket, entry.pod
        profile = docket.profile_for(pod)
        if pod.shape.gang and profile.gangs:
            decision = self.gangs.decide(entry, profile.gangs.patience(), now_s)
            if decision is not Undecided.GOES_ALONE:
                return None if decision is Undecided.GAVE_WAY else decision
        plan = self.cycle.plan(pod.shape, profile)
        conflict = conflict_of(plan, entry)
        if verdict := self.queue.join_siblings(entry):
            return Rejection((pod,), profile.name, verdict, conflict=conflict)
        if plan.extenders and self.turns.defers(entry, [plan]):
            return None
        session = self.turns.session(entry) if plan.extenders else None
        attempt = CycleOptions(now_s, entry.attempts, self.gangs.subsets(pod), session=session)
        outcome = self.cycle.run(pod, profile, attempt)
        if isinstance(outcome, Diagnosis):
            return replace(docket.reject(entry, outcome, now_s), conflict=conflict)
        if isinstance(outcome, Nominated):
            return replace(docket.nominate(entry, outcome, now_s), conflict=conflict)
        if docket.gives_way(outcome.pod):
            return None
        placement = docket.place(entry, outcome)
        if pod.shape.gang:
            self.gangs.vacancies.changed(pod.shape.gang.key)
        return placement

    def _gang_changed(self, key: GroupKey | None) -> bool:
        if key is None:
            return False
        self.gangs.vacancies.changed(key)
        if first := next(iter(self.queue.members(key)), None):
            self.queue.hurry(first.pod.uid)
        return True

    def _observe_pod(self, uid: str, pod: Pod | None, now_s: float) -> bool:
        """Returns whether other pods could now fare differently."""
        was, is_victim = self.cluster.pods.get(uid), uid in self.nominations.doomed
        if pod is None:
            self.cluster.gangs.discard(uid)
            changed = self._forget(uid)
        else:
            self.cluster.gangs.put(pod)
            changed = self._observe_bound(pod) if pod.node_name else self._observe_unbound(pod, now_s)
        member = was if was and was.shape.gang else pod
        if member and member.shape.gang and (changed or was is None):
            if was is member and not was.terminating and not is_victim and (pod is None or pod.terminating):
                self.gangs.vacancies.lost(was, now_s)
            else:
                self.gangs.vacancies.changed(member.shape.gang.key)
        return changed

    def _observe_bound(self, pod: Pod) -> bool:
        self.queue.remove(pod.uid)
        self.cluster.pending.discard(pod.uid)
        self._docket.assumed.pop(pod.uid, None)
        return self.nominations.drop(pod.uid) | self._account(pod)

    def _observe_unbound(self, pod: Pod, now_s: float) -> bool:
        if entry := self._docket.assumed.get(pod.uid):
            entry.pod = pod
            return self._account(pod.assigned_like(self.cluster.pods[pod.uid]))
        if profile := self.profile_of(pod):
            gated = not all(plugin.admits(pod) for plugin in profile.at[ExtensionPoint.PRE_ENQUEUE])
            self.queue.put(pod, now_s, gated=gated)
        # A share of a workload grows with the workload, and a new member may complete another gang's group.
        is_awaited = self.cluster.pending.put(pod) and (
            pod.shape.gang is not None or self.orders.has_shares(pod.shape)
        )
        # Only a restored etcd can take a pod off its node.
        return self._observe_nomination(pod) | (self._docket.vacate(pod.uid) is not None) | is_awaited

    def _observe_nomination(self, pod: Pod) -> bool:
        """The status has an earlier leader's nominations and another scheduler's. Ours run ahead of it."""
        entry, ours = self.queue.get(pod.uid), self.nominations.get(pod.uid)
        if entry and entry.attempts:
            nominee = ours and pod.assigned_like(ours)
        else:
            nominee = pod.on_node(pod.nominated_node_name) if pod.nominated_node_name else None
        if nominee and not pod.terminating:
            if not nominee.allocations:
                self._docket.ungranted[pod.uid] = None
            return self.nominations.put(nominee)
        return self.nominations.drop(pod.uid)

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

    def _forget(self, uid: str) -> bool:
        entry = self.queue.remove(uid)
        self.cluster.pending.discard(uid)
        self._docket.assumed.pop(uid, None)
        self.accounts.reclaimers.pop(uid, None)
        if preemptor := self.nominations.doomed.get(uid):  # It may wait on another node, for quota.
            self.queue.hurry(preemptor)
        was_awaited = entry is not None and entry.pod.shape.gang is not None
        return self.nominations.forget(uid) | (self._docket.vacate(uid) is not None) | was_awaited


def _standing(pod: Pod) -> tuple[object, ...]:
    """What some ledger reads, although no filter or score does."""
    return (
        pod.started_at_s,
        pod.is_running,
        pod.ready_at_s,
        pod.gone_by_s,
        pod.deletion_cost,
        pod.has_foreign_cost,
    )
