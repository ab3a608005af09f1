"""The fewest and closest NUMA nodes of one machine that can give a pod its CPUs, and its GPUs with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

from cranesched.plugins.hardware.api.cpu_demand import Cores, CpuDemand, NumaPolicy
from cranesched.plugins.hardware.api.cpu_topology import NumaNode
from cranesched.plugins.hardware.cpu_choice import choose_cpus, whole_l3_group
from cranesched.plugins.hardware.gpu_links import GpuSet, Links, best_gpus

# Sets of NUMA nodes tried for each size, freest first. That is all for up to ten NUMA nodes.
_MAX_SPANS = 256


class NumaState(NamedTuple):
    """One node's NUMA nodes, free CPUs and free GPUs, as they apply to one pod."""

    numa_nodes: tuple[NumaNode, ...]
    free: int
    # CPUs that the pod would rather not have.
    avoided: int = 0
    # NUMA nodes that it may not have as its only one, and as one of several.
    not_alone: frozenset[int] = frozenset()
    not_among: frozenset[int] = frozenset()
    prefers_emptier: bool = False
    # Each free GPU, the preferred first, with its NUMA node if that is known.
    gpus: tuple[tuple[int, int | None], ...] = ()
    links: Links = ()
    # For slices, in place of links. By index, and lower is better.
    gpu_costs: tuple[int, ...] = ()


class NumaAssignment(NamedTuple):
    """The CPUs and GPUs chosen for a pod."""

    cpus: int
    gpus: tuple[int, ...] = ()


# Clusters have few kinds of machine, and preemption asks about the same states again and again.
@lru_cache(maxsize=4096)
def find_assignment(state: NumaState, demand: CpuDemand, gpus: int) -> NumaAssignment | None:
    """`gpus` is how many are to be on the same NUMA nodes as the CPUs."""
    assignment = _search(state, demand, gpus, near=frozenset())
    if assignment or not gpus or demand.numa_policy is not NumaPolicy.BEST_EFFORT or len(state.gpus) < gpus:
        return assignment
    per_numa = Counter(numa for _, numa in state.gpus)
    near: set[int | None] = set()
    while (missing := gpus - sum(per_numa[numa] for numa in near)) > 0:
        near.add(max((n for n in per_numa if n not in near), key=lambda numa: min(per_numa[numa], missing)))
    chosen = best_gpus(state.links, [gpu for gpu, numa in state.gpus if numa in near], gpus).gpus
    assignment = _search(state, demand, 0, near=frozenset(near))
    return assignment and NumaAssignment(assignment.cpus, chosen)


def _search(
    state: NumaState, demand: CpuDemand, gpus: int, near: frozenset[int | None]
) -> NumaAssignment | None:
    must_spread = demand.insists_on_cores and demand.cores is Cores.SPREAD
    if demand.bursts and not gpus and not must_spread:
        alone = (numa for numa in state.numa_nodes if numa.id not in state.not_alone)
        if groups := [group for numa in alone if (group := whole_l3_group(numa, state.free, demand.count))]:
            return NumaAssignment(min(groups, key=int.bit_count))
    widest = 1 if demand.numa_policy is NumaPolicy.SINGLE else min(demand.count, gpus or demand.count)
    for size in range(1, min(widest, len(state.numa_nodes)) + 1):
        options = [
            option
            for span in _spans(state, size, demand.count, gpus)
            if (option := _option(state, span, demand, gpus, near))
        ]
        if options:
            return min(options)[1]
    return None


def _spans(state: NumaState, size: int, cpus: int, gpus: int) -> Iterator[tuple[NumaNode, ...]]:
    excluded = state.not_alone if size == 1 else state.not_among
    rooms = {numa.id: (numa.cpus & state.free).bit_count() for numa in state.numa_nodes}
    per_numa = Counter(numa for _, numa in state.gpus)
    usable = [
        n for n in state.numa_nodes if rooms[n.id] and n.id not in excluded and (per_numa[n.id] or not gpus)
    ]
    usable.sort(key=lambda numa: -rooms[numa.id])
    for span in islice(combinations(usable, size), _MAX_SPANS):
        if sum(rooms[numa.id] for numa in span) >= cpus and sum(per_numa[numa.id] for numa in span) >= gpus:
            yield span


def _option(
    state: NumaState, span: Sequence[NumaNode], demand: CpuDemand, gpus: int, near: frozenset[int | None]
) -> tuple[tuple[float, ...], NumaAssignment] | None:
    """The assignment within these NUMA nodes, with its cost."""
    ids = [numa.id for numa in span]
    chosen = _gpus_across(state, ids, gpus) if gpus else GpuSet((0.0, 0.0), ())
    per_numa = Counter(numa for gpu, numa in state.gpus if gpu in chosen.gpus)
    found = choose_cpus(
        span, state.free, state.avoided, demand, [per_numa[id_] for id_ in ids] if gpus else None
    )
    if found is None:
        return None
    room = sum((numa.cpus & state.free).bit_count() for numa in span)
    cost = (
        -len(near.intersection(ids)),
        len({numa.socket for numa in span}),
        *chosen.cost,
        sum(state.gpu_costs[gpu] for gpu in chosen.gpus) if state.gpu_costs else 0,
        found.concessions,
        found.l3_groups,
        -room if state.prefers_emptier else room,
        *sorted(ids),
    )
    return cost, NumaAssignment(found.cpus, chosen.gpus)


def _gpus_across(state: NumaState, ids: list[int], count: int) -> GpuSet:
    """At least one of each of these NUMA nodes."""
    numa_of = {gpu: numa for gpu, numa in state.gpus if numa in ids}
    best = best_gpus(state.links, list(numa_of), count)
    if len({numa_of[gpu] for gpu in best.gpus}) == len(ids):
        return best
    seeds = [next(gpu for gpu in numa_of if numa_of[gpu] == id_) for id_ in ids]
    rest = best_gpus(state.links, [gpu for gpu in numa_of if gpu not in seeds], count - len(seeds), seeds)
    return GpuSet(rest.cost, tuple(sorted((*seeds, *rest.gpus))))
