"""Each team's use and queue length over the time of a replay."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cranesched.simulate.jobs import JobOutcome
from cranesched.simulate.replay import MAX_EVICTIONS
from cranesched.simulate.replay_figures import UNITS

Series = NDArray[np.float64]
# A time, and what is added to a level then.
_Change = tuple[float, float]


class Timeline(NamedTuple):
    """One team's means over equal intervals."""

    # In the resource's unit. Runs that were evicted count.
    use: Series
    waiting: Series


def timelines(outcomes: Iterable[JobOutcome], resource: str, edges_s: Series) -> dict[str, Timeline]:
    """By team, with one value between each edge and the next."""
    use: dict[str, list[_Change]] = defaultdict(list)
    waiting: dict[str, list[_Change]] = defaultdict(list)
    for one in outcomes:
        size = one.job.total(resource) / UNITS[resource][1]
        waiting[one.team].append((one.job.submit_s, 1))
        for start_s, end_s in one.lost_runs:
            use[one.team] += (start_s, size), (end_s, -size)
            waiting[one.team] += (start_s, -1), (end_s, 1)
        if one.start_s is not None and one.end_s is not None:
            use[one.team] += (one.start_s, size), (one.end_s, -size)
            waiting[one.team].append((one.start_s, -1))
        elif one.evictions >= MAX_EVICTIONS and one.lost_runs:
            waiting[one.team].pop()
    return {team: Timeline(_means(use[team], edges_s), _means(waiting[team], edges_s)) for team in waiting}


def _means(changes: Sequence[_Change], edges_s: Series) -> Series:
    last_s = float(edges_s[-1])
    times_s, steps = np.array([(edges_s[0], 0), *sorted(changes), (math.inf, 0)]).T
    times_s = np.minimum(times_s, last_s)
    areas = np.concatenate(([0], np.cumsum(np.cumsum(steps)[:-1] * np.diff(times_s))))
    return np.maximum(np.diff(np.interp(edges_s, times_s, areas)) / np.diff(edges_s), 0)
