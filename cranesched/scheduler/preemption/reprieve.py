"""Members choose their victims in turn, so a later one's victim may make an earlier one's needless."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

from cranesched.api.pod import Pod
from cranesched.framework.options import CycleOptions
from cranesched.plugins.gang.units import Muster
from cranesched.plugins.quota.tree import Quota
from cranesched.plugins.quota.victim_rules import QuotaVictimRules
from cranesched.scheduler.all_or_nothing import GangTrial, Result
from cranesched.scheduler.commit import SchedulerState
from cranesched.scheduler.cycle import Nominated

# Placements of a member, in all the trials of one reprieve.
_MAX_STEPS = 2000


class Reprieve:
    """Use it while the members' own nominations are suspended. It changes nothing."""

    def __init__(
        self, docket: SchedulerState, found: Muster, attempt: CycleOptions, is_over_quota: Callable[[], bool]
    ) -> None:
        self._docket, self._cluster, self._found = docket, docket.cluster, found
        self._attempt = replace(attempt, may_preempt=False)
        self._is_over_quota = is_over_quota

    def run(self, room: Result) -> Result:
        """The same room, or one that takes fewer victims."""
        cluster, victims = self._cluster, room.victims
        if len(units := self._units(victims)) < 2:
            return room
        leaving = [pod for _, seat in room.seats if isinstance(seat, Nominated) for pod in seat.leaving]
        trials_left, members = _MAX_STEPS // len(room.seats), _by_node(room)
        leaves = Counter(self._docket.accounts.leaf_of(victim.shape) for victim in victims)
        with cluster.transaction():
            for pod in (*leaving, *victims):
                cluster.remove_pod(pod.uid)
            for _, seat in room.seats:
                cluster.add_pod(seat.pod)
            for unit in units:
                losers = leaves - Counter(self._docket.accounts.leaf_of(pod.shape) for pod in unit)
                member = members.get(unit[0].node_name, room.seats[0][1].pod)
                if not (trials_left and losers and self._may_stay(unit, member, losers)):
                    continue
                trials_left -= 1
                rest = [victim for victim in victims if victim not in unit]
                with cluster.transaction() as transaction:
                    for pod in unit:
                        cluster.add_pod(pod)
                    if seated := self._seat_again(room, rest, leaving):
                        transaction.keep()
                        room, victims, leaves, members = seated, rest, losers, _by_node(seated)
        return room

    def _units(self, victims: list[Pod]) -> list[list[Pod]]:
        """A gang's pods stay or go together. Those most worth sparing come first."""
        units: dict[Hashable, list[Pod]] = {}
        violating = self._cluster.budgets.violating(victims)
        for pod in sorted(victims, key=lambda pod: (pod.uid not in violating, -pod.shape.priority)):
            units.setdefault(pod.shape.gang.key if pod.shape.gang else pod.uid, []).append(pod)
        return list(units.values())

    def _may_stay(self, unit: list[Pod], member: Pod, losers: Collection[Quota | None]) -> bool:
        """A quick look at one member, which settles it for most victims."""
        docket, cluster = self._docket, self._cluster

        def owed() -> set[tuple[str, str]]:
            if docket.accounts.tree is None:
                return set()
            rights = QuotaVictimRules(cluster, docket.accounts, docket.nominations, member, member.requests)
            return rights.owed_by_each(losers)

        with cluster.transaction():
            cluster.remove_pod(member.uid)
            for pod in unit:
                cluster.add_pod(pod)
            row = cluster.nodes.row_of[member.node_name]
            if not docket.cycle.may_fit(member, docket.profile_for(member), row):
                return False
            if docket.accounts.overdrafts(member, member.requests):
                return False
            owed_with_it = owed()
            for pod in unit:
                cluster.remove_pod(pod.uid)
            return owed_with_it >= owed()  # Its eviction may be what brought the gang within its min.

    def _seat_again(self, room: Result, victims: list[Pod], leaving: list[Pod]) -> Result | None:
        """As the gang will be placed once those have gone: each member tries its own seat first."""
        nominations = self._docket.nominations
        try:
            for _, seat in room.seats:
                self._cluster.remove_pod(seat.pod.uid)
                nominations.put(seat.pod)
            attempt = replace(self._attempt, vacated={pod.node_name for pod in (*victims, *leaving)})
            result = GangTrial(self._docket, self._found, attempt).run()
        finally:
            for _, seat in room.seats:
                nominations.drop(seat.pod.uid)
        if result.refusal or self._is_over_quota():
            return None
        (entry, first), *others = result.seats
        head = entry, Nominated(first.pod, tuple(victims), tuple(leaving))
        return Result([head, *((entry, Nominated(seat.pod)) for entry, seat in others)])


def _by_node(room: Result) -> dict[str, Pod]:
    return {seat.pod.node_name: seat.pod for _, seat in room.seats}
