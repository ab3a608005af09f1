"""The figures by which a replay is judged."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from cranesched.api.quantity import CPU, MEMORY
from cranesched.simulate.jobs import GPU, JobOutcome

_Key = TypeVar("_Key", str, int)
# A shorter run counts as this long, so that trivial jobs do not decide the slowdown.
SHORT_RUN_S = 10.0
# Each resource that a job may ask for, the scarcest first, with its unit's name and size.
UNITS = {GPU: ("GPUs", 1), CPU: ("CPUs", 1000), MEMORY: ("GiB", 2**30)}


class Spread(NamedTuple):
    """Summarises some durations, in seconds."""

    mean: float
    median: float
    p95: float
    longest: float


class Figures(NamedTuple):
    """How some jobs fared. Waits and slowdown are those of the jobs that finished, and None if none did."""

    jobs: int
    finished: int
    wait: Spread | None
    bounded_slowdown: float | None
    # Their finished runs' part of the cluster's main resource, from the first arrival to the last end.
    utilisation: float
    evictions: int


class Estimates(NamedTuple):
    """How jobs' starts differed from the first that were reserved for them."""

    reserved: int
    late: int
    # Early or late alike.
    error: Spread | None
    latest_by_s: float


@dataclass(frozen=True, slots=True)
class Summary:
    """The figures of one replay."""

    # The first of `UNITS` that any job asks for. Sizes and utilisation are measured in it.
    resource: str
    capacity: int
    first_s: float
    last_s: float
    overall: Figures
    by_team: dict[str, Figures]
    by_size: dict[str, Figures]
    utilisation_by_resource: dict[str, float]
    # The part of the main resource that went on runs which were evicted.
    lost: float
    estimates: Estimates


def summarise(outcomes: Sequence[JobOutcome], capacity: Mapping[str, int]) -> Summary:
    asked = {name for outcome in outcomes for name, _ in outcome.job.requests}
    resources = [name for name in UNITS if name in asked] or [CPU]
    main, first_s = resources[0], min(outcome.job.submit_s for outcome in outcomes)
    last_s = max(
        max(one.job.submit_s if one.end_s is None else one.end_s, *(end for _, end in one.lost_runs), 0)
        for one in outcomes
    )

    def part(resource: str, runs: Iterable[tuple[JobOutcome, float]]) -> float:
        whole = capacity.get(resource, 0) * (last_s - first_s)
        return sum(one.job.total(resource) * time_s for one, time_s in runs) / whole if whole else 0.0

    def utilisation(resource: str, some: Sequence[JobOutcome]) -> float:
        return part(resource, ((one, one.job.runtime_s) for one in some if one.end_s is not None))

    def figures(some: Sequence[JobOutcome]) -> Figures:
        done = [
            (one.start_s - one.job.submit_s, one.job.runtime_s) for one in some if one.start_s is not None
        ]
        slowdowns = [max(1.0, (wait_s + run_s) / max(run_s, SHORT_RUN_S)) for wait_s, run_s in done]
        return Figures(
            len(some),
            len(done),
            _spread([max(wait_s, 0.0) for wait_s, _ in done]),
            sum(slowdowns) / len(done) if done else None,
            utilisation(main, some),
            sum(one.evictions for one in some),
        )

    by_team = _grouped(outcomes, lambda one: one.team)
    by_size = _grouped(outcomes, lambda one: _size_class(one.job.total(main) / UNITS[main][1]))
    return Summary(
        main,
        capacity.get(main, 0),
        first_s,
        last_s,
        figures(outcomes),
        {team: figures(by_team[team]) for team in sorted(by_team, key=_by_number)},
        {_size_name(top): figures(by_size[top]) for top in sorted(by_size)},
        {resource: utilisation(resource, outcomes) for resource in resources},
        part(main, ((one, end - start) for one in outcomes for start, end in one.lost_runs)),
        _estimates(outcomes),
    )


def _grouped(
    outcomes: Iterable[JobOutcome], key: Callable[[JobOutcome], _Key]
) -> dict[_Key, list[JobOutcome]]:
    groups: dict[_Key, list[JobOutcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return groups


def _by_number(name: str) -> str:
    """Sorts team-2 before team-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


def _size_class(size: float) -> int:
    """The next power of two, or 0."""
    return 1 << (math.ceil(size) - 1).bit_length() if size else 0


def _size_name(top: int) -> str:
    return str(top) if top <= 2 else f"{top // 2 + 1}-{top}"


def _spread(times_s: Sequence[float]) -> Spread | None:
    if not times_s:
        return None
    median, p95 = np.percentile(times_s, (50, 95)).tolist()
    return Spread(sum(times_s) / len(times_s), median, p95, max(times_s))


def _estimates(outcomes: Sequence[JobOutcome]) -> Estimates:
    delays_s = [
        round(one.start_s - one.reserved_start_s, 3)
        for one in outcomes
        if one.start_s is not None and one.reserved_start_s is not None
    ]
    late = sum(delay_s > 0 for delay_s in delays_s)
    return Estimates(len(delays_s), late, _spread([*map(abs, delays_s)]), max([0.0, *delays_s]))
