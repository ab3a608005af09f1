"""Gives the first few waiting jobs a reservation each, and moves those as the cluster changes."""

import math
from collections.abc import Hashable
from functools import partial
from itertools import islice

from cranesched.framework.handle import Handle
from cranesched.kernels.arrays import Table
from cranesched.plugins.backfill.api import BackfillArgs
from cranesched.plugins.backfill.forecast import SOON_S, Forecast, free_now
from cranesched.plugins.backfill.holds import Hold
from cranesched.plugins.backfill.jobs import Job, WaitingJobs
from cranesched.plugins.backfill.pauses import Pause, Pauses
from cranesched.plugins.backfill.reserving import MAX_LATE_S, Holder, Reserving
from cranesched.plugins.backfill.state import RunningPods

# How far down the order one plan looks for jobs that can have a reservation.
_MAX_EXAMINED = 64
# A job is very short if its limit is at most this part of the time that the first job has waited.
_VERY_SHORT = 0.01


class Planner:
    """A job that has a reservation keeps it, and its planned start moves later only if it cannot be kept."""

    def __init__(self, handle: Handle, args: BackfillArgs, jobs: WaitingJobs) -> None:
        # When the plan has to be made again even if nothing changes.
        self.due_s = math.inf
        # In order.
        self.holders: dict[Job, Holder] = {}
        self.pauses = Pauses(handle, jobs)
        self._handle, self._cluster, self._args, self._jobs = handle, handle.cluster, args, jobs

    def grace_s(self, job: Job) -> float:
        """For how long past its limit a pod's room can be counted on. If it can be evicted, for ever."""
        may_evict = self._args.evict_overruns and job.pod.shape.spec.preemption_policy != "Never"
        return math.inf if may_evict else self._args.overrun_grace_seconds

    def may_pass_s(self) -> float:
        """The longest limit of a job that may keep the first planned start from moving forward."""
        for job, holder in self.holders.items():
            if holder.hold.room.from_s > self._cluster.now_s:
                return _VERY_SHORT * (self._cluster.now_s - job.since_s)
        return 0.0

    def forget(self, job: Job) -> None:
        self.pauses.forget(job)
        self._drop(job)

    def rejected(self, job: Job) -> bool:
        """Returns whether that contradicts its reservation."""
        holder = self.holders.get(job)
        is_due = holder is not None and -math.inf < holder.hold.room.from_s <= self._cluster.now_s
        job.has_failed = job.had_room and (is_due or holder is None)
        return job.has_failed and is_due

    def give_up(self, job: Job) -> None:
        """Until its next rejection."""
        self._drop(job)
        self.pauses.begin(job, Pause(-math.inf))

    def node_left(self) -> None:
        """Its row may go to another node, so no hold may keep it. The job keeps its place."""
        rows = set(self._cluster.nodes.row_of.values())
        for job, holder in list(self.holders.items()):
            if not rows.issuperset(holder.hold.room.rows.tolist()):
                self._drop(job)

    def plan(self) -> None:
        now_s, free = self._cluster.now_s, free_now(self._handle)
        self.pauses.advance(now_s)
        self.due_s = math.inf
        chosen: dict[Job, Holder] = {}
        pauses: dict[Job, Pause] = {}
        fruitless: set[Hashable] = set()
        for job in islice(self._jobs.in_order(), _MAX_EXAMINED if self._args.max_reservations else 0):
            old, has_waited = self.holders.get(job), job.holds_from_s <= now_s
            likeness = job.demand.key, job.path, job.end_s(now_s), has_waited
            if not has_waited:
                self.due_s = min(self.due_s, job.holds_from_s)
            if old is None and (now_s < job.plans_from_s or likeness in fruitless):
                continue
            forecast_of = partial(self._forecast, job, free, chosen)
            found = Reserving(self._handle, self.pauses, job, old, forecast_of).run()
            if isinstance(found, Pause):
                pauses[job] = found
            elif found is None:
                fruitless.add(likeness)
            elif len(chosen := chosen | {job: found}) == self._args.max_reservations:
                break
        self._adopt(chosen)
        for job, pause in pauses.items():
            self.pauses.begin(job, pause)
        self.due_s = min(self.due_s, self.pauses.next_due_s(), *map(self._next_check_s, chosen.values()))

    def _forecast(self, job: Job, free: Table, ahead: dict[Job, Holder], keeps_later: bool) -> Forecast:
        """Beside the jobs ahead, and perhaps those behind whose planned start it should not put off."""
        holds: list[Hold] = [one.hold for one in ahead.values()]
        for other, holder in self.holders.items() if keeps_later else ():
            is_promised = holder.hold.room.start_s is not None and (other.is_firm or other.path == job.path)
            holds += [holder.hold] * (is_promised and other not in ahead)
        rooms = [hold.room for hold in holds if not hold.yields_to(job.pod)]
        return Forecast(self._handle, free, rooms, self.grace_s(job))

    def _adopt(self, chosen: dict[Job, Holder]) -> None:
        now_s, handle, before = self._cluster.now_s, self._handle, dict(self.holders)
        for job in [job for job in before if job not in chosen]:
            if now_s < (expires_at_s := before[job].hold.expires_at_s) < math.inf:
                job.progress.spent_s = job.progress.duration_s(job.timing.timeout_s) - (expires_at_s - now_s)
            self._drop(job)
            if not job.unit.is_lone:  # Its message says that room is held.
                handle.activate(job.pod.uid)
        self._jobs.rank(list(chosen))
        self.holders = chosen
        for job, holder in chosen.items():
            hold, old = holder.hold, before.get(job)
            self._cluster.reservations.put(hold)
            if old and not old.hold.room.is_like(hold.room):
                handle.retry_all()
            may_start = holder.is_due and not (old and old.is_due)
            may_evict = hold.grace_s == math.inf and now_s < hold.room.from_s <= now_s + SOON_S
            if may_start or may_evict or not (old or job.unit.is_lone):
                handle.activate(job.pod.uid)

    def _drop(self, job: Job) -> None:
        if self.holders.pop(job, None):
            self._cluster.reservations.drop(job)
            self._handle.retry_all()

    def _next_check_s(self, holder: Holder) -> float:
        if holder.late_since_s == math.inf:
            return min(holder.hold.expires_at_s, holder.hold.planned_start_s or math.inf)
        overruns = self._handle.shared(RunningPods).ends + self._args.overrun_grace_seconds
        return float(overruns[overruns > self._cluster.now_s].min(initial=holder.late_since_s + MAX_LATE_S))
