"""Which CPUs of a given set of NUMA nodes to take. Each set of CPUs is an integer with a bit for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cranesched.plugins.hardware.api.cpu_demand import Cores, CpuDemand
from cranesched.plugins.hardware.api.cpu_topology import NumaNode


class CpuChoice(NamedTuple):
    """A set of CPUs, after the costs by which choices are compared. Lower is better."""

    # How many of the pod's preferences for cores had to be given up.
    concessions: int
    l3_groups: int
    cpus: int


def choose_cpus(
    span: Sequence[NumaNode], free: int, avoided: int, demand: CpuDemand, weights: Sequence[int] | None
) -> CpuChoice | None:
    """Some of every NUMA node in the span: in proportion to the weights, or else in the fewest L3 groups."""
    cores = [core for numa in span for core in numa.cores]
    groups = [group for numa in span for group in numa.l3_groups]
    for concessions, (pool, is_whole) in enumerate(_pools(cores, free, avoided, demand)):
        if pool.bit_count() < demand.count:
            continue
        cpus = 0 if weights else _packed(span, pool, demand.count)
        if not all(numa.cpus & cpus for numa in span):
            unit = max(core.bit_count() for core in cores) if is_whole else 1
            rooms = [(numa.cpus & pool).bit_count() for numa in span]
            counts = _shared_out(demand.count, unit, rooms, weights or [1] * len(span))
            cpus = sum(_packed([numa], pool, count) for numa, count in zip(span, counts, strict=False))
        if cpus and not (is_whole and any(core & cpus not in (0, core) for core in cores)):
            return CpuChoice(concessions, sum(group & cpus != 0 for group in groups), cpus)
    return None


def whole_l3_group(numa: NumaNode, free: int, count: int) -> int:
    """The smallest that is all free and large enough, where the node reports more than one. Otherwise 0."""
    groups = (group for group in numa.l3_groups if group & free == group and group.bit_count() >= count)
    return min(groups, key=int.bit_count, default=0) if len(numa.l3_groups) > 1 else 0


def _pools(cores: list[int], free: int, avoided: int, demand: CpuDemand) -> Iterator[tuple[int, bool]]:
    """The CPUs to choose among, the preferred first, and whether the choice must be of whole cores."""
    for allowed in (free & ~avoided, free):
        idle = [core for core in cores if core & allowed == core]
        if demand.cores is Cores.WHOLE:
            yield sum(idle), True
        else:
            yield sum(map(_lowest, idle)), False
            yield sum(_lowest(core & allowed) for core in cores), False
        if not demand.insists_on_cores:
            yield sum(cores) & allowed, False


def _packed(span: Sequence[NumaNode], pool: int, count: int) -> int:
    *full, (last, rest) = _fewest([group & pool for numa in span for group in numa.l3_groups], count)
    *whole, (core, rest) = _fewest([core & last for numa in span for core in numa.cores], rest)
    cpus = sum(part for part, _ in (*full, *whole))
    for _ in range(rest):
        cpus |= _lowest(core & ~cpus)
    return cpus


def _fewest(parts: list[int], count: int) -> list[tuple[int, int]]:
    """Each part with how many to take of it: the largest whole, until the tightest one can give the rest."""
    parts, taken = sorted(parts, key=lambda part: -part.bit_count()), []
    while parts[0].bit_count() < count:
        taken.append((parts[0], parts[0].bit_count()))
        count -= parts.pop(0).bit_count()
    return [*taken, (min((part for part in parts if part.bit_count() >= count), key=int.bit_count), count)]


def _shared_out(count: int, unit: int, rooms: list[int], weights: Sequence[int]) -> list[int]:
    """Empty unless each gets some."""
    given = [0] * len(rooms)
    for _ in range(count // unit):
        open_places = [place for place, room in enumerate(rooms) if given[place] + unit <= room]
        if not open_places:
            return []
        given[min(open_places, key=lambda place: given[place] / weights[place])] += unit
    return given if all(given) and sum(given) == count else []


def _lowest(cpus: int) -> int:
    return cpus & -cpus
