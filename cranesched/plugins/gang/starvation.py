"""Keeps a stream of small pods from starving a gang, by reserving nodes for it as they drain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.quantity import is_allocatable
from cranesched.api.requests import Amounts
from cranesched.api.shape import GroupKey, Shape
from cranesched.cache.cluster import Cluster
from cranesched.cache.reservations import Reservation
from cranesched.framework.diagnosis import Remedy
from cranesched.framework.handle import Handle
from cranesched.framework.options import CycleOptions
from cranesched.framework.proposal import Proposal
from cranesched.framework.protocols import VictimPolicy
from cranesched.framework.unit import SchedulingUnit

# Bounds on a reservation, whose timeout the gang's owner chooses, and on the wait between two.
_SHORTEST_S, _LONGEST_S = 1.0, 1800.0
# One reservation at a time, so that at most one gang's worth of nodes is idle.
_KEY = "starving gang"


@dataclass(frozen=True, eq=False, kw_only=True)
class StarvationReservation(Reservation):
    """Nodes and quota that newer pods of no higher priority may not take."""

    owner: frozenset[GroupKey]
    cluster: Cluster
    member: Pod
    priority: int
    oldest_created_at_s: float
    duration_s: float
    # How much was in the gang's way when the reservation began, or was last extended.
    load: float = 0.0

    def exempts(self, pod: Pod) -> bool:
        group, reservations = pod.shape.group, self.cluster.reservations
        if pod.shape.priority > self.priority or pod.created_at_s < self.oldest_created_at_s:
            return True
        # Also exempt: daemons, members of running gangs, nominated pods and pods within a quota's min.
        is_member = group is not None and (group in self.owner or bool(self.cluster.groups.placed(group)))
        is_nominated = pod.uid in reservations.pods
        return (
            pod.shape.is_daemon or is_member or is_nominated or reservations.is_guaranteed(pod, self.member)
        )


class StarvationReservations:
    """Begins, extends and ends the one reservation. A gang of higher priority takes it over."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        # For gangs whose reservations made no progress: how many, and when the next may begin.
        self._failures: dict[frozenset[GroupKey], tuple[int, float]] = {}

    def consider(
        self,
        unit: SchedulingUnit,
        proposal: Proposal,
        options: CycleOptions,
        after_s: float,
        timeout_s: float,
    ) -> None:
        """Adds a reservation to the proposal if one is due, or else the time at which one will be."""
        diagnosis, at_s = proposal.diagnosis, self._due_at_s(unit, after_s)
        assert diagnosis
        if at_s is not None and at_s <= options.now_s:
            duration_s = min(max(timeout_s, _SHORTEST_S), _LONGEST_S)
            if new := self._new_reservation(unit, options, duration_s):
                proposal.reservations, at_s = (*proposal.reservations, new), None
            else:
                at_s = self._back_off(_groups_of(unit), duration_s, options.now_s)
        is_reserved = any(
            one and one.owner == unit.key for one in (self._reservation, *proposal.reservations)
        )
        times = [time_s for time_s in (at_s, diagnosis.retry_at_s) if time_s is not None]
        proposal.diagnosis = replace(
            diagnosis, remedy=Remedy.HOLDING if is_reserved else None, retry_at_s=min(times, default=None)
        )

    def end(self, group: GroupKey) -> None:
        """The gang has started, or nodes are no longer what it lacks."""
        if (reservation := self._reservation) and group in reservation.owner:
            self._cluster.reservations.drop(_KEY)
            self._handle.retry_all()

    def tick(self, now_s: float) -> None:
        """Extends the reservation if its nodes are draining, and otherwise lets it expire."""
        if (reservation := self._reservation) is None:
            return
        if not all(map(self._cluster.groups.pending, reservation.owner)):
            self.end(next(iter(reservation.owner)))
        elif now_s >= reservation.expires_at_s and (load := self._load(reservation)) < reservation.load:
            self._cluster.reservations.put(
                replace(reservation, expires_at_s=now_s + reservation.duration_s, load=load)
            )
        elif now_s >= reservation.expires_at_s:
            self._back_off(reservation.owner, reservation.duration_s, now_s)

    @property
    def _reservation(self) -> StarvationReservation | None:
        return cast(StarvationReservation | None, self._cluster.reservations.get(_KEY))

    def _due_at_s(self, unit: SchedulingUnit, after_s: float) -> float | None:
        """None while this gang, or one of no lower priority, has the reservation."""
        reservation = self._reservation
        if not self._handle.pods_finish or (
            reservation and reservation.priority >= min(pod.shape.priority for pod in unit.pods)
        ):
            return None
        complete_s = max(
            sorted(pod.created_at_s for pod in one.pods)[one.minimum - 1] for one in unit.pod_sets
        )
        return max(complete_s + after_s, self._failures.get(_groups_of(unit), (0, 0.0))[1])

    def _new_reservation(
        self, unit: SchedulingUnit, options: CycleOptions, duration_s: float
    ) -> StarvationReservation | None:
        """None if the gang would not start on an empty cluster either."""
        anywhere = options.but(subsets=(), may_preempt=True, ignore_priority=True, is_dry_run=True)
        with self._handle.propose(unit, anywhere) as empty:
            # A gang that only its quota holds back needs no nodes held.
            nodes = frozenset(pod.node_name for pod in empty.assigned if empty.victims or empty.leaving)
        demands = tuple((one.pods[0].shape, one.least_requests()) for one in unit.pod_sets)
        if empty.diagnosis or (excess := self._excess(demands)) == math.inf or not (nodes or excess):
            return None
        reservation = StarvationReservation(
            key=_KEY,
            owner=_groups_of(unit),
            owner_name=unit.name,
            starts_at_s=options.now_s,
            expires_at_s=options.now_s + duration_s,
            nodes=nodes,
            demands=demands,
            cluster=self._cluster,
            member=unit.pods[0],
            priority=min(pod.shape.priority for pod in unit.pods),
            oldest_created_at_s=min(pod.created_at_s for pod in unit.pods),
            duration_s=duration_s,
        )
        return replace(reservation, load=self._load(reservation))

    def _back_off(self, groups: frozenset[GroupKey], duration_s: float, now_s: float) -> float:
        """Returns when the next reservation may begin."""
        waiting = {
            key: one for key, one in self._failures.items() if all(map(self._cluster.groups.pending, key))
        }
        failures = waiting.get(groups, (0, 0.0))[0] + 1
        at_s = now_s + min(duration_s * 2.0 ** min(failures, 20), _LONGEST_S)
        self._cluster.journal.assign(self, "_failures", waiting | {groups: (failures, at_s)})
        return at_s

    def _excess(self, demands: Sequence[tuple[Shape, Amounts]]) -> float:
        return math.fsum(policy.excess(demands) for policy in self._handle.plugins(VictimPolicy))

    def _load(self, reservation: StarvationReservation) -> float:
        row_of, tracker = self._cluster.nodes.row_of, self._cluster.resources
        resources = {name for _, amounts in reservation.demands for name in amounts if is_allocatable(name)}
        cells = np.ix_(
            sorted(map(tracker.column, resources)),
            [row_of[name] for name in sorted(reservation.nodes) if name in row_of],
        )
        return float((tracker.requested[cells] / tracker.allocatable[cells].clip(1)).sum()) + self._excess(
            reservation.demands
        )


def _groups_of(unit: SchedulingUnit) -> frozenset[GroupKey]:
    return cast(frozenset[GroupKey], unit.key)
