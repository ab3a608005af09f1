"""Places a muster's pods one after another. Run it inside a trial, which is kept only if they all fit."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice

from cranesched.engine.attempt import Attempt
from cranesched.engine.cycle import Nominated, Reserved
from cranesched.engine.docket import Docket
from cranesched.engine.gangs import domains
from cranesched.engine.gangs.muster import Muster, Squad
from cranesched.engine.queue import Entry
from cranesched.model.gang import MatchPolicy, Topology
from cranesched.model.pod import Pod
from cranesched.model.quantity import CPU, MEMORY, format_amount, is_scalar
from cranesched.model.shape import Shape
from cranesched.plugins.base import Refusal

# Each attempt searches this far for a domain, and the next one starts further on.
_MAX_DOMAINS = 200
_MAX_DOMAINS_TO_CLEAR = 8


@dataclass(slots=True)
class Result:
    seats: list[tuple[Entry, Reserved | Nominated]] = field(default_factory=list)
    # Why the first pod that was needed and did not fit was refused. None if the gang is whole.
    refusal: Refusal | None = None

    @property
    def victims(self) -> list[Pod]:
        return [victim for _, seat in self.seats for victim in victims_of(seat)]


def victims_of(seat: Reserved | Nominated | None) -> tuple[Pod, ...]:
    return seat.victims if isinstance(seat, Nominated) else ()


class GangTrial:
    def __init__(self, docket: Docket, muster: Muster, attempt: Attempt) -> None:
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
                with self._cluster.trial() as trial:
                    found = self._place_squads(squads, attempt, sign)
                    if found.refusal is None:
                        trial.keep()
                        return found
                best = found if best.refusal is None or len(found.seats) > len(best.seats) else best
        return best

    def _attempts(self, squads: list[Squad], topology: Topology | None) -> list[Attempt]:
        attempt = self._attempt
        if topology is None:
            return [attempt]
        placed = [pod for squad in squads for pod in self._cluster.gangs.placed(squad.key)]
        pods, need = (
            [entry.pod for squad in squads for entry in squad.entries],
            sum(squad.need for squad in squads),
        )
        limit = _MAX_DOMAINS_TO_CLEAR if attempt.may_preempt else _MAX_DOMAINS

        def window(number: int) -> list[Attempt]:
            fences = domains.fences(
                self._cluster, topology, placed, pods, need, may_evict=attempt.may_preempt
            )
            return [
                replace(attempt, fences=(*attempt.fences, f))
                for f in islice(fences, number * limit, (number + 1) * limit)
            ]

        first = window(0)
        return first + (window(1 + (attempt.number - 1) % 32) if len(first) == limit else [])

    def _place_squads(self, squads: list[Squad], attempt: Attempt, sign: int) -> Result:
        result, placed = Result(), Counter[int]()
        waiting = [(index, entry) for index, squad in enumerate(squads) for entry in squad.entries]
        sizes = {shape: _size(shape, sign) for shape in {entry.pod.shape for _, entry in waiting}}
        waiting.sort(
            key=lambda item: (not self._docket.nominations.get(item[1].pod.uid), sizes[item[1].pod.shape])
        )

        def outstanding(refused: Collection[Shape]) -> Counter[str]:
            """What the members that are next in this order request. Only reclaim needs to know."""
            seated = {entry for entry, _ in result.seats}
            entries: list[Entry] = []
            for number, squad in enumerate(squads if attempt.may_preempt else ()):
                ahead = [entry for index, entry in waiting if index == number and entry not in seated]
                ahead.sort(key=lambda entry: entry.pod.shape in refused)
                entries += ahead[: squad.need - placed[number]]
            return _demand(entries)

        # A member may have to be near another, so go round while that gets somewhere.
        while True:
            refused: dict[Shape, Refusal] = {}
            left, demand = [], outstanding(refused)
            for index, entry in waiting:
                like = refused.get(entry.pod.shape)
                # An extender may tell pods of one shape apart.
                if placed[index] >= squads[index].need or (
                    like and not (attempt.hearing and like.particular)
                ):
                    left.append((index, entry))
                elif isinstance(seat := self._seat(entry, attempt, demand), Refusal):
                    refused[entry.pod.shape] = seat
                    demand = outstanding(refused)
                    left.append((index, entry))
                else:
                    result.seats.append((entry, seat))
                    placed[index] += 1
                    demand.subtract(entry.pod.footprint if attempt.may_preempt else ())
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

    def _seat(self, entry: Entry, attempt: Attempt, demand: Counter[str]) -> Reserved | Nominated | Refusal:
        pod, docket = entry.pod, self._docket
        if attempt.may_preempt:
            attempt = replace(attempt, demand=demand | Counter(pod.footprint), vacated=self._vacated)
        outcome = docket.cycle.run(pod, docket.profile_for(pod), attempt)
        if isinstance(outcome, Nominated):
            for gone in (*outcome.victims, *outcome.leaving):
                self._cluster.remove_pod(gone.uid)
                self._vacated.add(gone.node_name)
            self._cluster.add_pod(outcome.pod)
        return outcome

    def _lack_of_resources(self) -> Refusal | None:
        ledger = self._cluster.resources
        for squad in self._muster.squads if not self._attempt.imagines_empty else ():
            for resource, amount in squad.settings.min_resources.items():
                column = ledger.column(resource)
                free = ledger.free(column, self._cluster.nodes.rows).clip(0).sum(dtype=float)
                if (
                    free
                    + sum(pod.footprint.get(resource, 0) for pod in self._cluster.gangs.placed(squad.key))
                    < amount
                ):
                    return Refusal(
                        f"its minResources of {format_amount(resource, amount)} {resource} are not free.",
                        code="GangMinResources",
                    )
        return None


def _smallest(squad: Squad) -> list[Entry]:
    """The least that could make up the squad's need."""
    if len(squad.entries) == squad.need:
        return squad.entries
    return sorted(squad.entries, key=lambda entry: _size(entry.pod.shape, -1))[: squad.need]


def _demand(entries: list[Entry]) -> Counter[str]:
    total: Counter[str] = Counter()
    for shape, count in Counter(entry.pod.shape for entry in entries).items():
        total.update({resource: count * amount for resource, amount in shape.footprint.items()})
    return total


def total_demand(squad: Squad) -> Counter[str]:
    return _demand(_smallest(squad))


def _size(shape: Shape, sign: int) -> tuple[int, ...]:
    footprint = shape.footprint
    devices = sum(amount for resource, amount in footprint.items() if is_scalar(resource))
    return tuple(-sign * amount for amount in (devices, footprint.get(CPU, 0), footprint.get(MEMORY, 0)))
