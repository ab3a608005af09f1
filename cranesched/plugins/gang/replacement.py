"""A gang that falls below its minimum keeps each lost member's room for its timeout."""

from dataclasses import dataclass

import msgspec

from cranesched.api.pod import Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.heap import Heap
from cranesched.cache.reservations import STAND_IN
from cranesched.framework.options import CycleOptions
from cranesched.plugins.gang import topology as domains
from cranesched.plugins.gang.api import GroupKey
from cranesched.plugins.hardware.api.cpu_allocation import CpuAllocation
from cranesched.plugins.hardware.api.gpu_allocation import GpuAllocation
from cranesched.plugins.hardware.state.cpus import CpuTracker
from cranesched.plugins.hardware.state.gpus import GpuTracker
from cranesched.scheduler.commit import SchedulerState
from cranesched.scheduler.cycle import Reserved


@dataclass(slots=True, eq=False)
class _Vacancy:
    key: GroupKey
    lost: Pod

    @property
    def stand_in(self) -> Pod:
        """A nominee that no pod stands behind. The gang's own members do not have to respect it."""
        return msgspec.structs.replace(
            self.lost, uid=STAND_IN + self.lost.uid, terminating=False, allocations=()
        )


class ReplacementReservations:
    def __init__(self, docket: SchedulerState) -> None:
        self._docket = docket
        self._vacancies: dict[GroupKey, dict[str, _Vacancy]] = {}
        self._expiry: Heap[_Vacancy] = Heap()
        self._unsettled: dict[GroupKey, None] = {}
        # Gangs with a vacancy for which no room could be found.
        self._homeless: dict[GroupKey, None] = {}
        self._has_room_changed = False

    def room_changed(self) -> None:
        self._has_room_changed = True
        self._unsettled |= self._homeless
        self._homeless.clear()

    def node_changed(self, name: str) -> None:
        """Room that is held there may no longer be of use, so it is looked for afresh."""
        for nominee in list(self._docket.nominations.on(name)):
            if nominee.shape.gang and nominee.uid.startswith(STAND_IN):
                self._docket.nominations.drop(nominee.uid)
                self._unsettled[nominee.shape.gang.key] = None

    def next_due_s(self) -> float | None:
        first = self._expiry.first()
        return first[0] if first else None

    def lost(self, pod: Pod, now_s: float) -> None:
        """A placed member is being deleted, has gone, or could not be bound."""
        assert pod.shape.gang
        key, profile = pod.shape.gang.key, self._docket.profile_of(pod)
        settings = self._docket.cluster.gangs.settings(key)
        if settings and profile and profile.gangs and pod.uid not in self._vacancies.get(key, ()):
            vacancy = self._vacancies.setdefault(key, {})[pod.uid] = _Vacancy(key, pod)
            self._expiry.put(vacancy, now_s + (settings.timeout_s or profile.gangs.patience().timeout_s))
        self.changed(key)

    def changed(self, key: GroupKey) -> None:
        """Gives up what the gang no longer needs."""
        roster, vacancies = self._docket.cluster.gangs, self._vacancies.get(key, {})
        placed, settings = (
            roster.placed(key),
            roster.settings(key) if vacancies or self._docket.queue.members(key) else None,
        )
        shortfall = (
            settings.minimum - len(placed) - len(roster.members(key).succeeded) if settings and placed else 0
        )
        if len(vacancies) > shortfall and vacancies:
            taken = {pod.node_name for pod in placed} if shortfall > 0 else set()
            ranked = sorted(vacancies.values(), key=lambda vacancy: vacancy.lost.node_name in taken)
            for vacancy in ranked[max(shortfall, 0) :]:
                self._give_up(vacancy)
        if shortfall > 0:
            self._unsettled[key] = None
        else:
            self._unsettled.pop(key, None)

    def settle(self, now_s: float) -> None:
        """Runs before each decision, so that no other pod gets to the room first."""
        while (first := self._expiry.first()) and first[0] <= now_s:
            self._give_up(first[1])
        if self._has_room_changed:
            self._has_room_changed = False
            self._drop_spoilt_stand_ins()
        while self._unsettled:
            key, _ = self._unsettled.popitem()
            self._docket.queue.put_first(key)
            homeless = set()
            for vacancy in self._vacancies.get(key, {}).values():
                if (
                    self._docket.nominations.get(STAND_IN + vacancy.lost.uid)
                    or vacancy.lost.shape in homeless
                ):
                    continue
                if not self._find_room(vacancy, now_s):
                    homeless.add(vacancy.lost.shape)
                    self._homeless[key] = None

    def _drop_spoilt_stand_ins(self) -> None:
        """Those whose cards or CPUs have since been isolated or taken. Room is looked for afresh."""
        cluster, nominations = self._docket.cluster, self._docket.nominations
        for key, vacancies in self._vacancies.items():
            for uid in vacancies:
                held = nominations.get(STAND_IN + uid)
                if (
                    held
                    and held.allocations
                    and uid not in cluster.pods
                    and not _are_parts_free(cluster, held)
                ):
                    nominations.drop(held.uid)
                    self._unsettled[key] = None

    def _find_room(self, vacancy: _Vacancy, now_s: float) -> bool:
        """Its own, or if that node is being drained, any."""
        docket, cluster, stand_in = self._docket, self._docket.cluster, vacancy.stand_in
        profile, row = docket.profile_for(stand_in), cluster.nodes.row_of.get(stand_in.node_name)
        is_still_there = vacancy.lost.uid in cluster.pods
        with cluster.transaction():
            cluster.remove_pod(vacancy.lost.uid)
            for other in self._vacancies[vacancy.key].values():
                if held := docket.nominations.get(STAND_IN + other.lost.uid):
                    cluster.add_pod(held)
            if row is not None and docket.cycle.may_fit(stand_in, profile, row):
                if is_still_there and _are_parts_free(cluster, vacancy.lost):
                    return True
                if vacancy.lost.allocations:
                    stand_in = docket.nominations.allocate(
                        docket.cycle.plan(stand_in.shape, profile), stand_in
                    )
            else:
                topology = stand_in.shape.gang and stand_in.shape.gang.topology
                subsets = (
                    (domains.fence_of(cluster, topology, cluster.gangs.placed(vacancy.key)),)
                    if topology
                    else ()
                )
                found = docket.cycle.run(
                    stand_in, profile, CycleOptions(now_s, subsets=subsets, may_preempt=False)
                )
                if not isinstance(found, Reserved):
                    return False
                stand_in = found.pod
        docket.nominations.put(stand_in)
        for entry in docket.queue.members(vacancy.key):
            # One whose binding failed keeps its backoff.
            if entry.pod.uid not in self._vacancies[vacancy.key]:
                docket.queue.hurry(entry.pod.uid)
        return True

    def _give_up(self, vacancy: _Vacancy) -> None:
        self._expiry.discard(vacancy)
        del self._vacancies[vacancy.key][vacancy.lost.uid]
        if not self._vacancies[vacancy.key]:
            del self._vacancies[vacancy.key]
            self._homeless.pop(vacancy.key, None)
        if self._docket.nominations.drop(STAND_IN + vacancy.lost.uid):
            self._docket.queue.wake()


def _are_parts_free(cluster: Cluster, pod: Pod) -> bool:
    """Whether its cards and CPUs could be given to it. The pod is not accounted for."""
    if (row := cluster.nodes.row_of.get(pod.node_name)) is None:
        return False
    cards, pinning, demand = pod.allocation(GpuAllocation), pod.allocation(CpuAllocation), pod.shape.gpus
    if cards and demand and not set(cards.indexes) <= set(cluster.tracker(GpuTracker).available(row, demand)):
        return False
    return not (pinning and pinning.cpus & ~cluster.tracker(CpuTracker).free(row))
