"""Decides for a whole gang, or group of gangs, at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto

from cranesched.api.pod import Pod
from cranesched.cache.reservations import TERMINATION_SLACK_S
from cranesched.framework.options import CycleOptions, NodeSubset
from cranesched.framework.plugin import BindActions, Diagnosis
from cranesched.framework.protocols import GangTimeouts
from cranesched.plugins.gang import topology as domains
from cranesched.plugins.gang.api import BATCH, MatchPolicy, batch_of
from cranesched.plugins.gang.replacement import ReplacementReservations
from cranesched.plugins.gang.starvation import StarvationReservations
from cranesched.plugins.gang.units import WAITING_FOR_GANG, Muster, muster
from cranesched.plugins.quota.manager import QUOTA_EXCEEDED
from cranesched.scheduler.all_or_nothing import GangTrial, Result, total_demand, victims_of
from cranesched.scheduler.commit import SchedulerState, condition_of
from cranesched.scheduler.cycle import Nominated, Reserved
from cranesched.scheduler.decisions import UNSCHEDULABLE, Decision, Rejection, Together
from cranesched.scheduler.extenders.requests import ResponseNeededError
from cranesched.scheduler.preemption.reprieve import Reprieve
from cranesched.scheduler.queue import QueuedPodInfo

_CANNOT_START = "GangCannotStart"

# An annotation has room for about this many members' digests.
_MAX_BATCH = 10_000


class Undecided(Enum):
    GOES_ALONE = auto()
    # The queue has changed, and is to be asked again.
    GAVE_WAY = auto()


class GangScheduler:
    def __init__(self, docket: SchedulerState) -> None:
        self.holds = StarvationReservations(docket)
        self.vacancies = ReplacementReservations(docket)
        self._docket = docket
        self._cluster = docket.cluster

    def subsets(self, pod: Pod) -> tuple[NodeSubset, ...]:
        """For a pod that is placed on its own."""
        gang, subsets = pod.shape.gang, self.holds.subsets(pod)
        if gang and gang.topology:
            return (
                *subsets,
                domains.fence_of(self._cluster, gang.topology, self._cluster.gangs.placed(gang.key)),
            )
        return subsets

    def decide(self, head: QueuedPodInfo, patience: GangTimeouts, now_s: float) -> Decision | Undecided:
        assert head.pod.shape.gang
        docket, own = self._docket, head.pod.shape.gang.key
        found = muster(docket, head.pod)
        if not isinstance(found, Muster):
            self.holds.end(own)
            return Undecided.GOES_ALONE if found is None else docket.reject(head, found, now_s, lot_key=own)
        entries = found.entries
        by_shape = {entry.pod.shape: entry.pod for entry in entries}
        plans = [docket.cycle.plan(shape, docket.profile_for(pod)) for shape, pod in by_shape.items()]
        if docket.turns.defers(head, plans):
            return Together(())
        session = docket.turns.session(head, len(entries)) if any(plan.extenders for plan in plans) else None
        attempt = CycleOptions(
            now_s, head.attempts, self.holds.subsets(head.pod), may_preempt=False, session=session
        )
        for entry in entries:
            entry.attempts += entry is not head
        try:
            return self._decide(found, head, patience, attempt)
        except ResponseNeededError:
            for entry in entries:
                entry.attempts -= entry is not head
            raise

    def _decide(
        self, found: Muster, head: QueuedPodInfo, patience: GangTimeouts, attempt: CycleOptions
    ) -> Decision | Undecided:
        assert head.pod.shape.gang
        docket, own, now_s = self._docket, head.pod.shape.gang.key, attempt.now_s
        if refusal := self._hopeless(found):
            self.holds.end(own)
            # New nodes would not help a gang that a refused member or its quota holds back as well.
            is_blocked = self._needed(found, self._refusal_of) or self._over_quota(found)
            return self._park(
                found, head, refusal, Result(), now_s, () if is_blocked else self._unmatched(found)
            )

        over_quota = self._over_quota(found)
        result = Result(refusal=over_quota)
        if not over_quota:
            self._ask_ahead(found, attempt)
            with self._cluster.transaction() as transaction:
                result = GangTrial(docket, found, attempt).run()
                if result.refusal is None:
                    if any(docket.gives_way(seat.pod) for _, seat in result.seats):
                        return Undecided.GAVE_WAY
                    transaction.keep()
        if result.refusal is None:
            return self._release(found, result)

        refusal = replace(result.refusal, message=worded(found, result), pod_specific=False)
        room = self._make_room(found, replace(attempt, may_preempt=True))
        if room.seats:
            refusal = replace(
                refusal,
                message=_followed_by(refusal.message, "Room is being made."),
                retry_at_s=now_s + TERMINATION_SLACK_S,
            )
        elif refusal.is_error:
            self.holds.end(own)
        else:
            refusal = self._consider_hold(found, patience, refusal, attempt)
        return self._park(found, head, refusal, room, now_s)

    def muster(self, pod: Pod) -> Muster | Diagnosis | None:
        return muster(self._docket, pod)

    def rehearse(self, found: Muster, attempt: CycleOptions) -> Result:
        """The seats that a decision would find, and why they would not do. It changes nothing."""
        refusal = self._hopeless(found)
        if attempt.may_preempt and not attempt.ignore_priority:
            return Result(refusal=refusal) if refusal else self._make_room(found, attempt)
        refusal = refusal or self._over_quota(found)
        with self._cluster.transaction():
            result = GangTrial(self._docket, found, attempt).run()
        return Result(result.seats, refusal or result.refusal)

    def _ask_ahead(self, found: Muster, attempt: CycleOptions) -> None:
        """Tries each member alone first, or each answer would have all those before it placed again."""
        docket, session = self._docket, attempt.session
        if session is None:
            return
        for pod in (entry.pod for entry in found.entries):
            if pod.uid not in session.tried_alone:
                with self._cluster.transaction():
                    docket.cycle.run(pod, docket.profile_for(pod), attempt)
                session.tried_alone.add(pod.uid)

    def _hopeless(self, found: Muster) -> Diagnosis | None:
        """An autoscaler would add nodes for the other members, and the gang would still not start."""
        if refused := self._needed(found, self._refusal_of):
            why = f"pod {refused[0].name}: {self._refusal_of(refused[0])}"
        elif unmatched := self._unmatched(found):
            why = f"no node matches the node selector or affinity of pod {unmatched[0].name}"
        else:
            return None
        return Diagnosis(f"{found.name} cannot start: {why}", reason=WAITING_FOR_GANG, code=_CANNOT_START)

    def _refusal_of(self, pod: Pod) -> str:
        refusal = self._docket.cycle.plan(pod.shape, self._docket.profile_for(pod)).refusal
        return refusal.message if refusal else ""

    def _unmatched(self, found: Muster) -> list[Pod]:
        """The members that the gang needs, and whose selectors match no existing node."""
        nodes = self._cluster.nodes

        def is_stuck(pod: Pod) -> bool:
            terms = pod.shape.node_affinity.required
            is_unmatched = terms is not None and not nodes.matching(terms).take(nodes.rows).any()
            return is_unmatched or bool(self._refusal_of(pod))

        return [pod for pod in self._needed(found, is_stuck) if not self._refusal_of(pod)]

    @staticmethod
    def _needed(found: Muster, is_stuck: Callable[[Pod], object]) -> list[Pod]:
        """One stuck member of each shape, from the gangs that fall short of their minimum without them."""
        needed: list[Pod] = []
        for squad in found.squads:
            by_shape = {entry.pod.shape: entry.pod for entry in squad.entries}
            stuck = {shape: pod for shape, pod in by_shape.items() if is_stuck(pod)}
            if sum(entry.pod.shape not in stuck for entry in squad.entries) < squad.need:
                needed += stuck.values()
        return needed

    def _over_quota(self, found: Muster) -> Diagnosis | None:
        accounts = self._docket.accounts
        demands: dict[object, tuple[Pod, Counter[str]]] = {}
        for squad in found.squads if accounts.tree else ():
            pod, running = squad.entries[0].pod, Counter[str]()
            for member in self._cluster.gangs.placed(squad.key) if squad.settings.min_resources else ():
                running.update(member.requests)
            if self._docket.profile_for(pod).quotas:
                total = demands.setdefault(accounts.leaf_of(pod.shape), (pod, Counter()))[1]
                total += total_demand(squad) | Counter(squad.settings.min_resources) - running
        with self._docket.nominations.suspended(entry.pod.uid for entry in found.entries):
            for pod, total in demands.values():
                if overdrafts := accounts.overdrafts(pod, total):
                    return accounts.refusal(pod, overdrafts[0], total)
        return None

    def _release(self, found: Muster, result: Result) -> Together:
        """The permit stage of a gang: no member's steps begin until all of them have a node."""
        batched = {s.key for s in found.squads if s.settings.match_policy is MatchPolicy.ONLY_WAITING}
        batch = batch_of(entry.pod.uid for entry, _ in result.seats[:_MAX_BATCH]) if batched else ""
        placements = []
        for entry, seat in result.seats:
            assert isinstance(seat, Reserved)
            if entry.pod.shape.gang and entry.pod.shape.gang.key in batched:
                seat = seat._replace(
                    reservations=(BindActions(annotations={BATCH: batch}), *seat.reservations)
                )
            placements.append(self._docket.place(entry, seat))
        for squad in found.squads:
            self.holds.end(squad.key)
            self.vacancies.changed(squad.key)
        return Together(tuple(placements))

    def _make_room(self, found: Muster, attempt: CycleOptions) -> Result:
        """Seats for the whole gang once victims have gone, or none."""
        docket = self._docket
        pod = found.entries[0].pod
        if docket.profile_for(pod).preemption is None or not docket.cycle.could_preempt(pod):
            return Result()
        if (waiting := self._still_waiting(found, attempt)).seats:
            return waiting
        # Evicting a whole gang for one member may free enough for those before it, so then start over.
        gone: list[Pod] = []
        with docket.nominations.suspended(entry.pod.uid for entry in found.entries):
            while True:
                with self._cluster.transaction():
                    for victim in gone:
                        self._cluster.remove_pod(victim.uid)
                    vacated = {victim.node_name for victim in gone}
                    result = GangTrial(docket, found, replace(attempt, vacated=vacated)).run()
                    if result.refusal or self._exceeds_quota(found):
                        return Result()
                victims = result.victims
                gangs = Counter(victim.shape.gang.key for victim in victims if victim.shape.gang)
                broken = [v for v in victims if v.shape.gang and gangs[v.shape.gang.key] > 1]
                if gone or not broken or len(broken) == len(victims):
                    break
                gone = broken
            entry, first = result.seats[0]
            leaving = first.leaving if isinstance(first, Nominated) else ()
            result.seats[0] = entry, Nominated(first.pod, (*gone, *victims_of(first)), leaving)
            return Reprieve(docket, found, attempt, lambda: self._exceeds_quota(found)).run(result)

    def _exceeds_quota(self, found: Muster) -> bool:
        """With its members placed, a gang's minResources may still be past a max."""
        return self._over_quota(Muster([squad._replace(need=0) for squad in found.squads])) is not None

    def _still_waiting(self, found: Muster, attempt: CycleOptions) -> Result:
        """The nominations that the gang has, if they will do once the terminating pods have gone."""
        docket, cluster, now_s = self._docket, self._cluster, attempt.now_s
        seats = [
            (entry, nominee) for entry in found.entries if (nominee := docket.nominations.get(entry.pod.uid))
        ]
        if len(seats) < found.need:
            return Result()
        with cluster.transaction():
            for pod in (leaving := docket.nominations.leaving([nominee for _, nominee in seats], now_s)):
                cluster.remove_pod(pod.uid)
            is_open = all(nominee.node_name in cluster.nodes.row_of for _, nominee in seats)
            vacated = {pod.node_name for pod in leaving}
            afterwards = CycleOptions(now_s, may_preempt=False, session=attempt.session, vacated=vacated)
            if not (leaving and is_open) or GangTrial(docket, found, afterwards).run().refusal:
                return Result()
        return Result([(entry, Nominated(nominee)) for entry, nominee in seats])

    def _consider_hold(
        self, found: Muster, patience: GangTimeouts, refusal: Diagnosis, attempt: CycleOptions
    ) -> Diagnosis:
        at_s = self.holds.available_at_s(found, patience.hold_after_s)
        if at_s is not None and at_s <= attempt.now_s:
            with self._cluster.transaction():
                result = GangTrial(
                    self._docket, found, replace(attempt, may_preempt=True, ignore_priority=True)
                ).run()
            # A gang that only its quota holds back needs no nodes held.
            lacks_room = any(isinstance(seat, Nominated) for _, seat in result.seats)
            nodes = (
                None if result.refusal else frozenset(s.pod.node_name for _, s in result.seats if lacks_room)
            )
            timeout_s = max(squad.settings.timeout_s or patience.timeout_s for squad in found.squads)
            self.holds.begin(found, nodes, timeout_s, attempt.now_s)
            at_s = self.holds.available_at_s(found, patience.hold_after_s)
        held = "Room is held for it." if self.holds.is_for(found) else ""
        times = [time_s for time_s in (at_s, refusal.retry_at_s) if time_s is not None]
        return replace(
            refusal, message=_followed_by(refusal.message, held), retry_at_s=min(times, default=None)
        )

    def _park(
        self,
        found: Muster,
        head: QueuedPodInfo,
        refusal: Diagnosis,
        room: Result,
        now_s: float,
        unmatched: Sequence[Pod] = (),
    ) -> Together:
        """Every member hears, so that an autoscaler adds nodes for all of them.

        Members with the selector of an `unmatched` pod are Unschedulable, whatever the refusal's reason.
        """
        docket, seats = self._docket, dict(room.seats)
        moved: set[str] = set()
        for entry in found.entries:
            before = docket.nominations.node_of(entry.pod.uid)
            seat = seats.get(entry)
            docket.claim(entry.pod, seat.pod if seat else None, victims_of(seat))
            if docket.nominations.node_of(entry.pod.uid) != before or victims_of(seat):
                moved.add(entry.pod.uid)
        verdict = condition_of(refusal)
        # The selectors are in the key, so that all members are told again when one of them comes to match.
        selectors = frozenset(pod.shape.node_affinity.required for pod in unmatched)
        told = docket.queue.park(
            head,
            verdict,
            now_s,
            key=(found.key, selectors),
            retry_at_s=refusal.retry_at_s,
            along=found.entries,
        )
        moved.update(pod.uid for pod in told)
        profile = docket.profile_for(head.pod).name
        unseated = tuple(
            entry.pod for entry in found.entries if entry not in seats and entry.pod.uid in moved
        )
        fixes = () if seats else docket.fixes((entry.pod for entry in found.entries), refusal)
        asking = tuple(pod for pod in unseated if pod.shape.node_affinity.required in selectors)
        others = tuple(pod for pod in unseated if pod.shape.node_affinity.required not in selectors)
        decisions = [Rejection(others, profile, verdict, fixes=fixes)] if others else []
        if asking:
            decisions.append(Rejection(asking, profile, replace(verdict, reason=UNSCHEDULABLE)))
        for entry, seat in seats.items():
            if entry.pod.uid in moved:
                victims = tuple(v for v in victims_of(seat) if not v.terminating)
                nominated = condition_of(refusal, seat.pod.node_name)
                decisions.append(Rejection((entry.pod,), profile, nominated, victims))
        return Together(tuple(decisions))


def worded(found: Muster, failure: Result) -> str:
    """What the members are told."""
    refusal = failure.refusal
    assert refusal
    if refusal.code == _CANNOT_START:
        return refusal.message
    if refusal.reason == QUOTA_EXCEEDED:
        return f"{found.name}: {refusal.message}"
    return f"{found.name}: {min(len(failure.seats), found.need)} of {found.need} pods fit; {refusal.message}"


def _followed_by(message: str, sentence: str) -> str:
    return f"{message.removesuffix('.')}. {sentence}" if sentence else message
