"""The member that settles a gang's shared claim may tie the rest to its node, so it looks for room."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from cranesched.kernels.arrays import Floats, Rows
from cranesched.model.gang import GangKey
from cranesched.model.quantity import is_allocatable
from cranesched.model.shape import Shape
from cranesched.plugins.base import Rank
from cranesched.state.cluster import Cluster


def room_for_sharers(
    cluster: Cluster,
    gang: GangKey,
    unsettled: Callable[[], set[str]],
    uses: Callable[[Shape, set[str]], bool],
) -> Rank:
    """`unsettled` names the pod's claims that no member has settled yet."""
    resources = cluster.resources

    def shortfalls(rows: Rows) -> Floats:
        """The largest part of what the sharers request that a node lacks."""
        lacking, names = np.zeros(len(rows)), unsettled()
        demand: Counter[str] = Counter()
        for member in cluster.gangs.members(gang).active.values() if names else ():
            if uses(member.shape, names):
                demand.update(member.footprint)
        for resource in filter(is_allocatable, +demand):
            column = resources.column(resource)
            free = resources.free(column, rows)
            lacking = np.maximum(lacking, 1 - free / float(demand[resource]))
        return lacking

    return Rank(shortfalls)
