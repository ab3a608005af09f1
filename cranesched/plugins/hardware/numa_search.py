"""The fewest and closest NUMA nodes of one machine that can give a pod its CPUs, and its cards with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

from cranesched.plugins.hardware.api.cpu_demand import Cores, CpuDemand, NumaPolicy
from cranesched.plugins.hardware.api.cpu_topology import NumaNode
from cranesched.plugins.hardware.cpu_choice import choose_cpus, whole_l3_group
from cranesched.plugins.hardware.gpu_links import GpuSet, Links, best_gpus

# Of each size, the roomiest first. That is all of them on a machine with up to ten NUMA nodes.
_MAX_SPANS = 256


class NumaState(NamedTuple):
    """As one pod finds it."""

    numa_nodes: tuple[NumaNode, ...]
    free: int
    # CPUs that the pod would rather not have.
    shunned: int = 0
    # NUMA nodes that it may not have as its only one, and as one of several.
    not_alone: frozenset[int] = frozenset()
    not_among: frozenset[int] = frozenset()
    prefers_emptier: bool = False
    # Each free card, the most welcome first, with its NUMA node if that is known.
    cards: tuple[tuple[int, int | None], ...] = ()
    links: Links = ()
    # For slices, in place of links. By index, and lower is better.
    card_costs: tuple[int, ...] = ()


class NumaAssignment(NamedTuple):
    cpus: int
    cards: tuple[int, ...] = ()


# Clusters have few kinds of machine, and preemption asks about the same states again and again.
@lru_cache(maxsize=4096)
def find_seat(machine: NumaState, demand: CpuDemand, cards: int) -> NumaAssignment | None:
    """`cards` is how many are to be on the same NUMA nodes as the CPUs."""
    seat = _search(machine, demand, cards, near=frozenset())
    if seat or not cards or demand.numa_policy is not NumaPolicy.BEST_EFFORT or len(machine.cards) < cards:
        return seat
    per_numa = Counter(numa for _, numa in machine.cards)
    near: set[int | None] = set()
    while (missing := cards - sum(per_numa[numa] for numa in near)) > 0:
        near.add(max((n for n in per_numa if n not in near), key=lambda numa: min(per_numa[numa], missing)))
    chosen = best_gpus(machine.links, [card for card, numa in machine.cards if numa in near], cards).cards
    seat = _search(machine, demand, 0, near=frozenset(near))
    return seat and NumaAssignment(seat.cpus, chosen)


def _search(
    machine: NumaState, demand: CpuDemand, cards: int, near: frozenset[int | None]
) -> NumaAssignment | None:
    must_spread = demand.insists_on_cores and demand.cores is Cores.SPREAD
    if demand.bursts and not cards and not must_spread:
        alone = (numa for numa in machine.numa_nodes if numa.id not in machine.not_alone)
        if groups := [group for numa in alone if (group := whole_l3_group(numa, machine.free, demand.count))]:
            return NumaAssignment(min(groups, key=int.bit_count))
    widest = 1 if demand.numa_policy is NumaPolicy.SINGLE else min(demand.count, cards or demand.count)
    for size in range(1, min(widest, len(machine.numa_nodes)) + 1):
        options = [
            option
            for span in _spans(machine, size, demand.count, cards)
            if (option := _option(machine, span, demand, cards, near))
        ]
        if options:
            return min(options)[1]
    return None


def _spans(machine: NumaState, size: int, cpus: int, cards: int) -> Iterator[tuple[NumaNode, ...]]:
    barred = machine.not_alone if size == 1 else machine.not_among
    rooms = {numa.id: (numa.cpus & machine.free).bit_count() for numa in machine.numa_nodes}
    per_numa = Counter(numa for _, numa in machine.cards)
    usable = [
        n for n in machine.numa_nodes if rooms[n.id] and n.id not in barred and (per_numa[n.id] or not cards)
    ]
    usable.sort(key=lambda numa: -rooms[numa.id])
    for span in islice(combinations(usable, size), _MAX_SPANS):
        if sum(rooms[numa.id] for numa in span) >= cpus and sum(per_numa[numa.id] for numa in span) >= cards:
            yield span


def _option(
    machine: NumaState, span: Sequence[NumaNode], demand: CpuDemand, cards: int, near: frozenset[int | None]
) -> tuple[tuple[float, ...], NumaAssignment] | None:
    """With its cost."""
    ids = [numa.id for numa in span]
    chosen = _cards_across(machine, ids, cards) if cards else GpuSet((0.0, 0.0), ())
    per_numa = Counter(numa for card, numa in machine.cards if card in chosen.cards)
    found = choose_cpus(
        span, machine.free, machine.shunned, demand, [per_numa[id_] for id_ in ids] if cards else None
    )
    if found is None:
        return None
    room = sum((numa.cpus & machine.free).bit_count() for numa in span)
    cost = (
        -len(near.intersection(ids)),
        len({numa.socket for numa in span}),
        *chosen.cost,
        sum(machine.card_costs[card] for card in chosen.cards) if machine.card_costs else 0,
        found.concessions,
        found.l3_groups,
        -room if machine.prefers_emptier else room,
        *sorted(ids),
    )
    return cost, NumaAssignment(found.cpus, chosen.cards)


def _cards_across(machine: NumaState, ids: list[int], count: int) -> GpuSet:
    """At least one of each of these NUMA nodes."""
    numa_of = {card: numa for card, numa in machine.cards if numa in ids}
    best = best_gpus(machine.links, list(numa_of), count)
    if len({numa_of[card] for card in best.cards}) == len(ids):
        return best
    seeds = [next(card for card in numa_of if numa_of[card] == id_) for id_ in ids]
    rest = best_gpus(
        machine.links, [card for card in numa_of if card not in seeds], count - len(seeds), seeds
    )
    return GpuSet(rest.cost, tuple(sorted((*seeds, *rest.cards))))
