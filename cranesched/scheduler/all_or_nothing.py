"""Places a muster's pods one after another. Run it inside a trial, which is kept only if they all fit."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice

from cranesched.api.pod import Pod
from cranesched.api.quantity import CPU, MEMORY, format_amount, is_scalar
from cranesched.api.shape import Shape
from cranesched.framework.options import CycleOptions
from cranesched.framework.plugin import Diagnosis
from cranesched.plugins.gang import topology as domains
from cranesched.plugins.gang.api import MatchPolicy, Topology
from cranesched.plugins.gang.units import Muster, Squad
from cranesched.scheduler.commit import SchedulerState
from cranesched.scheduler.cycle import Nominated, Reserved
from cranesched.scheduler.queue import QueuedPodInfo

# Each attempt searches this far for a domain, and the next one starts further on.
_MAX_DOMAINS = 200
_MAX_DOMAINS_TO_CLEAR = 8


@dataclass(slots=True)
class Result:
    seats: list[tuple[QueuedPodInfo, Reserved | Nominated]] = field(default_factory=list)
    # Why the first pod that was needed and did not fit was refused. None if the gang is whole.
    refusal: Diagnosis | None = None

    @property
    def victims(self) -> list[Pod]:
        return [victim for _, seat in self.seats for victim in victims_of(seat)]


def victims_of(seat: Reserved | Nominated | None) -> tuple[Pod, ...]:
    return seat.victims if isinstance(seat, Nominated) else ()


class GangTrial:
    def __init__(self, docket: SchedulerState, muster: Muster, attempt: CycleOptions) -> None:
        self._docket = docket
        self._cluster = docket.cluster
        self._muster = muster
        self._attempt = attempt
        self._vacated = set(attempt.vacated)

    def run(self) -> Result:
        """Gangs that share a topology constraint share a domain."""
        parts: dict[Topology | None, list[Squad]] = {}
        for squad in self._muster.squads:
            gangs = (entry.pod.shape.gang for entry in squad.entries)
            parts.setdefault(
                next((gang.topology for gang in gangs if gang and gang.topology), None), []
            ).append(squad)
        result = Result()
        for topology in sorted(parts, key=lambda topology: topology is None):
            found = self._place_part(parts[topology], topology)
            result = Result(result.seats + found.seats, result.refusal or found.refusal)
        result.refusal = result.refusal or self._lack_of_resources()
        return result

    def _place_part(self, squads: list[Squad], topology: Topology | None) -> Result:
        is_mixed = any(len({entry.pod.shape for entry in squad.entries}) > 1 for squad in squads)
        best = Result()
        for attempt in self._attempts(squads, topology):
            # Large pods are the hardest to place, but where only some are needed, small ones may do.
            for sign in (1, -1) if is_mixed else (1,):
                with self._cluster.transaction() as transaction:
                    found = self._place_squads(squads, attempt, sign)
                    if found.refusal is None:
                        transaction.keep()
                        return found
                best = found if best.refusal is None or len(found.seats) > len(best.seats) else best
        return best

    def _attempts(self, squads: list[Squad], topology: Topology | None) -> list[CycleOptions]:
        attempt = self._attempt
        if topology is None:
            return [attempt]
        placed = [pod for squad in squads for pod in self._cluster.gangs.placed(squad.key)]
        pods, need = (
            [entry.pod for squad in squads for entry in squad.entries],
            sum(squad.need for squad in squads),
        )
        limit = _MAX_DOMAINS_TO_CLEAR if attempt.may_preempt else _MAX_DOMAINS

        def window(number: int) -> list[CycleOptions]:
            subsets = domains.subsets(
                self._cluster, topology, placed, pods, need, may_evict=attempt.may_preempt
            )
            return [
                replace(attempt, subsets=(*attempt.subsets, f))
                for f in islice(subsets, number * limit, (number + 1) * limit)
            ]

        first = window(0)
        return first + (window(1 + (attempt.number - 1) % 32) if len(first) == limit else [])

    def _place_squads(self, squads: list[Squad], attempt: CycleOptions, sign: int) -> Result:
        result, placed = Result(), Counter[int]()
        waiting = [(index, entry) for index, squad in enumerate(squads) for entry in squad.entries]
        sizes = {shape: _size(shape, sign) for shape in {entry.pod.shape for _, entry in waiting}}
        waiting.sort(
            key=lambda item: (not self._docket.nominations.get(item[1].pod.uid), sizes[item[1].pod.shape])
        )

        def outstanding(refused: Collection[Shape]) -> Counter[str]:
            """What the members that are next in this order request. Only reclaim needs to know."""
            seated = {entry for entry, _ in result.seats}
            entries: list[QueuedPodInfo] = []
            for number, squad in enumerate(squads if attempt.may_preempt else ()):
                ahead = [entry for index, entry in waiting if index == number and entry not in seated]
                ahead.sort(key=lambda entry: entry.pod.shape in refused)
                entries += ahead[: squad.need - placed[number]]
            return _demand(entries)

        # A member may have to be near another, so go round while that gets somewhere.
        while True:
            refused: dict[Shape, Diagnosis] = {}
            left, demand = [], outstanding(refused)
            for index, entry in waiting:
                like = refused.get(entry.pod.shape)
                # An extender may tell pods of one shape apart.
                if placed[index] >= squads[index].need or (
                    like and not (attempt.session and like.pod_specific)
                ):
                    left.append((index, entry))
                elif isinstance(seat := self._seat(entry, attempt, demand), Diagnosis):
                    refused[entry.pod.shape] = seat
                    demand = outstanding(refused)
                    left.append((index, entry))
                else:
                    result.seats.append((entry, seat))
                    placed[index] += 1
                    demand.subtract(entry.pod.requests if attempt.may_preempt else ())
            if all(placed[index] >= squad.need for index, squad in enumerate(squads)):
                break
            if len(left) == len(waiting):
                result.refusal = next(iter(refused.values()))
                return result
            waiting = left
        # Pods beyond the minimum follow one by one, except under only-waiting, where they never could.
        for index, entry in left if not attempt.may_preempt else ():
            is_now_or_never = squads[index].settings.match_policy is MatchPolicy.ONLY_WAITING
            if is_now_or_never and isinstance(seat := self._seat(entry, attempt, demand), Reserved):
                result.seats.append((entry, seat))
        return result

    def _seat(
        self, entry: QueuedPodInfo, attempt: CycleOptions, demand: Counter[str]
    ) -> Reserved | Nominated | Diagnosis:
        pod, docket = entry.pod, self._docket
        if attempt.may_preempt:
            attempt = replace(attempt, demand=demand | Counter(pod.requests), vacated=self._vacated)
        outcome = docket.cycle.run(pod, docket.profile_for(pod), attempt)
        if isinstance(outcome, Nominated):
            for gone in (*outcome.victims, *outcome.leaving):
                self._cluster.remove_pod(gone.uid)
                self._vacated.add(gone.node_name)
            self._cluster.add_pod(outcome.pod)
        return outcome

    def _lack_of_resources(self) -> Diagnosis | None:
        tracker = self._cluster.resources
        for squad in self._muster.squads if not self._attempt.ignore_priority else ():
            for resource, amount in squad.settings.min_resources.items():
                column = tracker.column(resource)
                free = tracker.free(column, self._cluster.nodes.rows).clip(0).sum(dtype=float)
                if (
                    free + sum(pod.requests.get(resource, 0) for pod in self._cluster.gangs.placed(squad.key))
                    < amount
                ):
                    return Diagnosis(
                        f"its minResources of {format_amount(resource, amount)} {resource} are not free.",
                        code="GangMinResources",
                    )
        return None


def _smallest(squad: Squad) -> list[QueuedPodInfo]:
    """The least that could make up the squad's need."""
    if len(squad.entries) == squad.need:
        return squad.entries
    return sorted(squad.entries, key=lambda entry: _size(entry.pod.shape, -1))[: squad.need]


def _demand(entries: list[QueuedPodInfo]) -> Counter[str]:
    total: Counter[str] = Counter()
    for shape, count in Counter(entry.pod.shape for entry in entries).items():
        total.update({resource: count * amount for resource, amount in shape.requests.items()})
    return total


def total_demand(squad: Squad) -> Counter[str]:
    return _demand(_smallest(squad))


def _size(shape: Shape, sign: int) -> tuple[int, ...]:
    requests = shape.requests
    devices = sum(amount for resource, amount in requests.items() if is_scalar(resource))
    return tuple(-sign * amount for amount in (devices, requests.get(CPU, 0), requests.get(MEMORY, 0)))
