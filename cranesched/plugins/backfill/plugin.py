"""Keeps jobs from starving on a full cluster, and lets short ones use the room that is reserved for them."""

import math
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import msgspec

from cranesched.api import kinds
from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.cache.tracker import Tracker
from cranesched.framework.diagnosis import MIN_RESOURCES_NOT_FREE, NO_NODE_FITS, Remedy
from cranesched.framework.handle import Handle
from cranesched.framework.observers import PodEvent
from cranesched.framework.options import CycleOptions, HeldNodes
from cranesched.framework.plugin import AnyPlugin, ExtensionPoint, Plugin
from cranesched.framework.proposal import Proposal
from cranesched.framework.queueing import FairSharePlugin, GroupRuntime, LimitPlugin, WaitingJob
from cranesched.framework.unit import SchedulingUnit
from cranesched.plugins.backfill.api import INPUTS, JOB_LIMIT, BackfillArgs
from cranesched.plugins.backfill.checkpoint import MAX_PAUSED, SavedJob
from cranesched.plugins.backfill.holds import held_nodes
from cranesched.plugins.backfill.jobs import Job, WaitingJobs, complete_at_s, is_batch, timing_of
from cranesched.plugins.backfill.overruns import evict_overruns
from cranesched.plugins.backfill.pauses import Pause
from cranesched.plugins.backfill.planner import Planner
from cranesched.plugins.backfill.runtimes import Runtimes
from cranesched.plugins.backfill.state import RunningPods
from cranesched.plugins.backfill.status import waiting_jobs
from cranesched.plugins.backfill.waking import Waker

# Plans are spaced out by the work that they take, which keeps them to a few percent of a core: so much for
# each node, limited pod and queue, and for each step of a dry run. Up to a second's worth may come at once.
_SPACING_S, _STEP_SPACING_S, _BURST_S = 2e-5, 1e-3, 1.0


class _Alarm(Tracker):
    """Has the leader wake when a plan is due."""

    def advance(self, now_s: float) -> bool:
        self.due_s = math.inf
        return False


class Backfill(Plugin[BackfillArgs]):
    """Reserves room for the first waiting jobs. The first profile that enables it has the settings."""

    name = "Backfill"
    args_type = BackfillArgs
    inputs = INPUTS
    # Configurations that list their plugins, and are older than this one, had holds for gangs.
    survives_wildcard = True

    def __init__(self, handle: Handle, args: BackfillArgs) -> None:
        super().__init__(handle, args)
        self._runtimes, self._jobs = handle.shared(Runtimes), WaitingJobs(handle)
        self._planner, self._waker = Planner(handle, args, self._jobs), Waker(handle)
        # Both are made when the first job waits, so that until then pods cost nothing more.
        self._running: RunningPods | None = None
        self._alarm = _Alarm(self.cluster.nodes)
        self._needs_plan = self._has_room_changed = self._needs_recount = False
        self._next_plan_at_s, self._reserved_pods = -math.inf, 0

    def unit_key(self, unit: SchedulingUnit) -> tuple[float, ...]:
        """Shorter jobs go first. Reservations, which go by age, keep that from starving the long ones."""
        pod = unit.pods[0]
        limit_s = self._runtimes.of(pod.shape).seconds if is_batch(self.handle, pod) else math.inf
        return -unit.priority, limit_s

    def held_nodes(self, unit: SchedulingUnit) -> HeldNodes | None:
        return held_nodes(self.handle, unit)

    def hold(self, unit: SchedulingUnit, proposal: Proposal, options: CycleOptions) -> None:
        if not (self.handle.pods_finish and proposal.diagnosis and _lacks_room(unit, proposal)):
            return
        main, pod = self.handle.plugins(Backfill)[0], unit.pods[0]
        holder = main._planner.holders.get(job) if (job := main._jobs.by_uid.get(pod.uid)) else None
        if job is None and (at_s := self._waits_until_s(unit)) > options.now_s:
            at_s = min(at_s, proposal.diagnosis.retry_at_s or math.inf)
            proposal.diagnosis = replace(proposal.diagnosis, retry_at_s=at_s)
        elif holder and not unit.is_lone:  # A lone pod shares its message with its siblings.
            proposal.diagnosis = replace(proposal.diagnosis, remedy=Remedy.HOLDING)
        may_evict = main.args.evict_overruns and pod.shape.spec.preemption_policy != "Never"
        if may_evict and (holder or any(one.uid in self.cluster.reservations.pods for one in unit.pods)):
            evict_overruns(self.handle, unit, proposal, options, main.args.overrun_grace_seconds)

    def committed(self, unit: SchedulingUnit, proposal: Proposal) -> None:
        jobs = self._jobs
        is_waiting = not (proposal.bindings or proposal.nominations) and self._is_candidate(unit, proposal)
        if not (jobs.by_uid or is_waiting):
            return
        known = {job: None for pod in unit.pods if (job := jobs.by_uid.get(pod.uid))}
        for job in known:
            if not is_waiting or job.unit.key != unit.key:
                self._remove(job)
        if is_waiting:
            self._note_rejection(unit, proposal)
        elif proposal.assigned:  # It may have taken room that was held, or have become a possible victim.
            self._needs_plan = True
        if unit.is_lone and (is_waiting or known):
            for pod in self.handle.parked(unit.pods[0].shape, self.args.max_reservations):
                if (
                    pod.uid not in jobs.by_uid
                    and self._waits_until_s(own := SchedulingUnit.of(pod)) <= self.cluster.now_s
                ):
                    self._add(own)

    def tick(self, now_s: float) -> None:
        """Runs before each decision, so that no other pod takes the room first."""
        if not self._jobs.by_uid:
            return
        planner = self._planner
        if self._needs_recount and self._running:
            self._needs_recount = False
            self._running.recount(list(self.cluster.pods))
        # Freed room goes to very short jobs before the planned starts move forward to take it.
        may_pass_s = planner.may_pass_s() if self._has_room_changed and now_s < planner.due_s else 0.0
        if may_pass_s and self._waker.wake_short(may_pass_s):
            return
        self._needs_plan |= planner.due_s <= now_s
        if self._needs_plan and (self._next_plan_at_s <= now_s or planner.has_expired()):
            self._plan(now_s)
        self._alarm.due_s = max(self._next_plan_at_s, now_s if self._needs_plan else planner.due_s)
        reserved_pods = len(self.cluster.reservations.pods)
        if self._has_room_changed or reserved_pods < self._reserved_pods:
            self._waker.room_changed()
            self._waker.wake(planner.holders)
        self._has_room_changed, self._reserved_pods = False, reserved_pods
        self._waker.wake_next()

    def pod_changed(self, event: PodEvent, now_s: float) -> bool:
        if not self._jobs.by_uid:
            return False
        pod, was, job = event.pod, event.was_placed, self._jobs.by_uid.get(event.uid)
        if job and (pod is None or pod.node_name or pod.terminating or _is_another_job(job, pod)):
            if self._jobs.remove_pod(job, event.uid):
                self._remove(job)
        elif event.affects_others and (was or event.is_placed):
            self._needs_plan = True
            self._has_room_changed |= was is not None
            if was and not event.is_placed:
                self._planner.pauses.pod_left(was, now_s)
            # What a gang still needs depends on its members that run.
            if (placed := was or event.is_placed) and (group := placed.shape.group):
                for member in islice(self.cluster.groups.pending(group), 1):
                    if member.uid in self._jobs.by_uid:
                        self.handle.activate(member.uid)
        return False

    def object_changed(self, ref: Ref, value: Any | None) -> bool:
        running, uids = self._running, []
        if ref.kind is JOB_LIMIT:
            if not self._runtimes.put_job(key := (ref.namespace, "Job", ref.name), value):
                return False
            uids = running.of_job(key) if running else []
        elif ref.kind is kinds.NODE:
            if value is None and self._planner.holders:
                self._planner.node_left()
        elif self._is_read_by(FairSharePlugin, ref) and not ref.kind.is_narrow:
            self._needs_recount = True
        elif self._is_read_by(GroupRuntime, ref):
            uids = [pod.uid for pod in self.cluster.groups.placed((ref.namespace, ref.name))]
        else:
            return False
        if running:
            running.recount(uids)
        self._needs_plan = self._has_room_changed = True
        return ref.kind is JOB_LIMIT and bool(self._planner.holders)

    def waiting_jobs(self) -> list[WaitingJob]:
        holds = {job.unit.key: holder.hold for job, holder in self._planner.holders.items()}
        if self.cluster.pending.pods:
            self._start()
        return waiting_jobs(self.handle, holds, self.args.overrun_grace_seconds)

    def checkpoint(self) -> Any:
        pauses = self._planner.pauses.of
        lapsed = islice((job for job in pauses if job.progress.lapses), MAX_PAUSED)
        saved = [SavedJob.of(job, pauses.get(job)) for job in (*self._planner.holders, *lapsed)]
        return msgspec.to_builtins(saved) or None

    def restore(self, saved: Any) -> None:
        """The room is worked out again, in the same order."""
        entries = msgspec.convert(saved or [], list[SavedJob])
        for job in dict.fromkeys(self._jobs.by_uid.values()):
            self._remove(job)
        holders = []
        for entry in entries if self.handle.pods_finish else ():
            pod = self.cluster.pending.pods.get(entry.pod)
            if pod is None or pod.uid in self._jobs.by_uid or not self.handle.profile_of(pod.shape):
                continue
            if not (unit := self.handle.unit_of(pod)).blocked_by:
                entry.apply_to(job := self._add(unit))
                if entry.paused_until_s is None:
                    holders.append(job)
                else:
                    self._planner.pauses.begin(job, Pause(entry.paused_until_s, has_timer=True))
        if holders:
            self._jobs.rank(holders)
            self._plan(self.cluster.now_s)

    def _plan(self, now_s: float) -> None:
        assert self._running
        self._needs_plan, self._has_room_changed = False, True
        earliest_s, steps = max(self._next_plan_at_s, now_s - _BURST_S), self.cluster.progress
        self._next_plan_at_s = now_s + 1  # In case a plugin raises.
        jobs = max(self._planner.plan(), 3)
        size = (
            250 + len(self.cluster.nodes) + len(self._running.slot_of)
        ) * jobs / 3 + 10 * self._jobs.queue_count
        steps = self.cluster.progress - steps
        self._next_plan_at_s = earliest_s + size * _SPACING_S + steps * _STEP_SPACING_S
        self._needs_plan = self._planner.due_s <= now_s

    def _is_candidate(self, unit: SchedulingUnit, proposal: Proposal) -> bool:
        if not (self.handle.pods_finish and _lacks_room(unit, proposal)):
            return False
        profile = self.handle.profile_of(unit.pods[0].shape)
        is_enabled = profile and profile.find(Backfill, ExtensionPoint.PERMIT)
        return bool(is_enabled) and self._waits_until_s(unit) <= self.cluster.now_s

    def _waits_until_s(self, unit: SchedulingUnit) -> float:
        """Until then it is treated as kube-scheduler would treat it."""
        if is_batch(self.handle, unit.pods[0]):
            return -math.inf
        return complete_at_s(unit) + timing_of(self.handle, unit).after_s

    def _note_rejection(self, unit: SchedulingUnit, proposal: Proposal) -> None:
        diagnosis = proposal.diagnosis
        assert diagnosis
        job = next(filter(None, (self._jobs.by_uid.get(pod.uid) for pod in unit.pods)), None)
        if job:
            before = job.unit.minimum, job.shapes, job.path
            self._jobs.update(job, unit)
            self._needs_plan |= before != (unit.minimum, job.shapes, job.path)
        job = job or self._add(unit)
        self._waker.forget(job)
        self._needs_plan |= self._planner.pauses.rejected(job, self.cluster.now_s)
        if job.is_batch or job not in self._planner.pauses.of:
            job.had_room = self._waker.has_room(job)
            self._needs_plan |= self._planner.rejected(job)
        if job.is_batch and job.demand.parts and not (job.had_room or diagnosis.pod_specific):
            self._waker.watch(job)
        # Room would not help a job that something other than a limit, or what is reserved under one, refuses.
        is_by_limit = diagnosis.plugin in (
            cast(AnyPlugin, one).name for one in self.handle.plugins(LimitPlugin)
        )
        if diagnosis.is_denial and not (
            is_by_limit and (self.cluster.reservations.pods or self._waker.lacks_quota(job))
        ):
            if job in self._planner.holders:
                self._needs_plan = True
            self._planner.give_up(job)

    def _add(self, unit: SchedulingUnit) -> Job:
        self._start()
        self._jobs.file(job := self._jobs.add(unit))
        self._needs_plan = True
        return job

    def _remove(self, job: Job) -> None:
        self._needs_plan |= job in self._planner.holders
        self._has_room_changed |= job in self._planner.holders
        self._planner.forget(job)
        self._waker.forget(job)
        self._jobs.remove(job)

    def _start(self) -> None:
        if self._running is None:
            self._running = self.handle.shared(RunningPods)
            self.cluster.register(self._alarm)

    def _is_read_by(self, protocol: type[Any], ref: Ref) -> bool:
        return any(ref.kind in plugin.inputs.kinds for plugin in self.handle.plugins(protocol))


def _lacks_room(unit: SchedulingUnit, proposal: Proposal) -> bool:
    """Whether the unit is complete, and other pods may be all that keeps it from starting."""
    diagnosis = proposal.diagnosis
    return (
        diagnosis is not None
        and not (unit.blocked_by or diagnosis.is_error)
        and (diagnosis.is_denial or diagnosis.code in (NO_NODE_FITS, MIN_RESOURCES_NOT_FREE))
    )


def _is_another_job(job: Job, pod: Pod) -> bool:
    """A lone pod that has changed may join its new siblings without an attempt. A gang is tried again."""
    return job.unit.is_lone and pod.shape not in job.shapes
