"""Places a unit's pods one after another, and keeps the placements only if every minimum is reached."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from itertools import islice
from typing import NamedTuple

from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount
from cranesched.api.requests import Amounts
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.framework.diagnosis import MIN_RESOURCES_NOT_FREE, Diagnosis
from cranesched.framework.options import CycleOptions
from cranesched.framework.profile import Profile
from cranesched.framework.proposal import Proposal
from cranesched.framework.protocols import PlacementsPlugin
from cranesched.framework.rules import Rank
from cranesched.framework.unit import PodSet, SchedulingUnit, size_of, total_requests

# Each attempt searches this many topology domains, and the next one starts further on.
_MAX_DOMAINS = 200
_MAX_DOMAINS_TO_CLEAR = 8
# Runs the scheduling cycle for one pod.
RunCycle = Callable[[Pod, CycleOptions], Proposal]


class _Progress(NamedTuple):
    """The members that have a node so far, and why the first that was needed and has none was rejected."""

    members: list[Proposal]
    diagnosis: Diagnosis | None = None


class AllOrNothing:
    """One attempt at a unit. With preemption, victims are taken off their nodes as they are chosen."""

    def __init__(
        self,
        cluster: Cluster,
        profile: Profile,
        run_cycle: RunCycle,
        unit: SchedulingUnit,
        options: CycleOptions,
    ) -> None:
        self._cluster, self._profile, self._run_cycle = cluster, profile, run_cycle
        self._unit, self._options = unit, options
        self._vacated = set(options.vacated)

    def run(self) -> Proposal:
        """Without a diagnosis, the pods are on their nodes. With one, nothing has changed."""
        by_topology: dict[Hashable, list[PodSet]] = {}
        for pod_set in self._unit.pod_sets:
            by_topology.setdefault(pod_set.topology, []).append(pod_set)
        members: list[Proposal] = []
        diagnosis = None
        with self._cluster.transaction() as transaction:
            for topology in sorted(by_topology, key=lambda topology: topology is None):
                found = self._place_in_one_domain(by_topology[topology])
                members, diagnosis = members + found.members, diagnosis or found.diagnosis
            assigned = tuple(member.assigned[0] for member in members)
            if diagnosis := diagnosis or self._lack_of_resources():
                partial = tuple(pod for pod in assigned if not pod.shape.is_placeholder)
                return Proposal(diagnosis=diagnosis, partial=partial)
            transaction.commit()
        if not self._options.may_preempt:
            return Proposal(tuple(member.bindings[0] for member in members))
        return Proposal(
            nominations=assigned,
            victims=tuple(pod for member in members for pod in member.victims),
            leaving=tuple(pod for member in members for pod in member.leaving),
        )

    def _place_in_one_domain(self, pod_sets: list[PodSet]) -> _Progress:
        is_mixed = any(len({pod.shape for pod in pod_set.pods}) > 1 for pod_set in pod_sets)
        best = _Progress([])
        for options in self._domains(pod_sets):
            # Large pods are the hardest to place, but where only some are needed, small ones may do.
            for largest_first in (True, False) if is_mixed else (True,):
                with self._cluster.transaction() as transaction:
                    found = self._place(pod_sets, options, largest_first)
                    if found.diagnosis is None:
                        transaction.commit()
                        return found
                best = found if best.diagnosis is None or len(found.members) > len(best.members) else best
            # A member may have taken room that only a placeholder needs, such as the CPUs beside a GPU.
            if best.diagnosis and best.diagnosis.code == MIN_RESOURCES_NOT_FREE:
                with self._cluster.transaction() as transaction:
                    if (found := self._place(pod_sets, options, True, members_first=False)).diagnosis is None:
                        transaction.commit()
                        return found
        return best

    def _domains(self, pod_sets: list[PodSet]) -> list[CycleOptions]:
        options, plugins = self._options, self._profile.having(PlacementsPlugin)
        if pod_sets[0].topology is None or not plugins:
            return [options]
        limit = _MAX_DOMAINS_TO_CLEAR if options.may_preempt else _MAX_DOMAINS

        def window(number: int) -> list[CycleOptions]:
            domains = plugins[0].candidates(pod_sets, may_evict=options.may_preempt)
            return [
                options.but(subsets=(*options.subsets, domain))
                for domain in islice(domains, number * limit, (number + 1) * limit)
            ]

        first = window(0)
        return first + (window(1 + (options.number - 1) % 32) if len(first) == limit else [])

    def _place(
        self,
        pod_sets: list[PodSet],
        options: CycleOptions,
        largest_first: bool,
        *,
        members_first: bool = True,
    ) -> _Progress:
        members: list[Proposal] = []
        # By pod set: how many more it needs.
        missing = [pod_set.minimum for pod_set in pod_sets]
        waiting = self._in_order(pod_sets, largest_first)
        real = sum(pod_set.stands_for is None for pod_set in pod_sets)
        if real < len(pod_sets):
            waiting.sort(key=lambda item: (item[0] < real) != members_first)

        def still_to_come(rejected: Collection[Shape]) -> Counter[str]:
            """What the members that are next in this order request. Only reclaim needs to know."""
            pods: list[Pod] = []
            for number in range(len(pod_sets) if options.may_preempt else 0):
                ahead = [
                    pod for index, pod in waiting if index == number and pod.uid not in self._cluster.pods
                ]
                pods += sorted(ahead, key=lambda pod: pod.shape in rejected)[: missing[number]]
            return total_requests(pods)

        # A member may have to be near another, so go round while that gets somewhere.
        while True:
            rejected: dict[Shape, Diagnosis] = {}
            left, demand = [], still_to_come(rejected)
            for index, pod in waiting:
                like = rejected.get(pod.shape)
                # An extender may tell pods of one shape apart.
                is_futile = like and not (options.session and like.pod_specific)
                is_early = index >= real and members_first and any(missing[:real])
                if missing[index] <= 0 or is_futile or is_early:
                    left.append((index, pod))
                    continue
                own = options if index < real else _for_placeholder(options, self._cluster, members)
                if (member := self._place_member(pod, own, demand)).bindings or member.nominations:
                    members.append(member)
                    missing[index] -= 1
                    if options.may_preempt:
                        demand.subtract(pod.requests)
                else:
                    assert member.diagnosis
                    rejected[pod.shape] = _for_set(member.diagnosis, pod_sets[index])
                    demand = still_to_come(rejected)
                    left.append((index, pod))
            if max(missing) <= 0:
                break
            if len(left) == len(waiting):
                return _Progress(members, next(iter(rejected.values())))
            waiting = left

        for index, pod in left if not options.may_preempt else ():
            if pod_sets[index].is_now_or_never and (member := self._run_cycle(pod, options)).bindings:
                members.append(member)
        return _Progress(members)

    def _in_order(self, pod_sets: list[PodSet], largest_first: bool) -> list[tuple[int, Pod]]:
        """Each pod with the index of its set. Nominated pods go first, so that they get their own nodes."""
        pods = [(index, pod) for index, pod_set in enumerate(pod_sets) for pod in pod_set.pods]
        sizes = {shape: size_of(shape) for shape in {pod.shape for _, pod in pods}}
        pods.sort(key=lambda item: sizes[item[1].shape], reverse=largest_first)
        return sorted(pods, key=lambda item: item[1].uid not in self._cluster.reservations.pods)

    def _place_member(self, pod: Pod, options: CycleOptions, demand: Counter[str]) -> Proposal:
        if options.may_preempt:
            options = options.but(demand=demand | Counter(pod.requests), vacated=self._vacated)
        member = self._run_cycle(pod, options)
        for nominee in member.nominations:
            self._cluster.remove_pods(gone := (*member.victims, *member.leaving))
            self._vacated.update(pod.node_name for pod in gone)
            self._cluster.add_pod(nominee)
        return member

    def _lack_of_resources(self) -> Diagnosis | None:
        cluster, tracker = self._cluster, self._cluster.resources
        for pod_set in self._unit.pod_sets if not self._options.ignore_priority else ():
            for resource, amount in (pod_set.min_resources or {}).items():
                assert pod_set.group
                free = tracker.free(tracker.column(resource), cluster.nodes.rows).clip(0).sum(dtype=float)
                if (
                    free + sum(pod.requests.get(resource, 0) for pod in cluster.groups.placed(pod_set.group))
                    < amount
                ):
                    return _not_free({resource: amount})
        return None


def _for_placeholder(options: CycleOptions, cluster: Cluster, members: list[Proposal]) -> CycleOptions:
    """It goes beside the one before it if it can, so that larger pods can use their room together."""
    options = options.but(session=None, skips_extenders=True)
    if not members or not (last := members[-1].assigned[0]).shape.is_placeholder:
        return options
    row = cluster.nodes.row_of[last.node_name]
    return options.but(ranks=(*options.ranks, Rank(lambda rows: (rows != row).astype(float))))


def _for_set(diagnosis: Diagnosis, pod_set: PodSet) -> Diagnosis:
    """Users know of `minResources`, and not of the placeholders."""
    if not (amounts := pod_set.stands_for) or diagnosis.is_denial or diagnosis.exception:
        return diagnosis
    short = {reason.subject for reason, _ in diagnosis.nodes}
    return _not_free({name: amount for name, amount in amounts.items() if name in short} or amounts)


def _not_free(amounts: Amounts) -> Diagnosis:
    listed = " and ".join(f"{format_amount(name, amount)} {name}" for name, amount in amounts.items())
    return Diagnosis(f"its minResources of {listed} are not free.", code=MIN_RESOURCES_NOT_FREE)
