"""The member that settles a gang's shared claim may tie the rest to its node, so it looks for room."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from cranesched.api.quantity import is_allocatable
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.framework.plugin import Rank
from cranesched.kernels.arrays import Floats, Rows
from cranesched.plugins.gang.api import GroupKey


def shared_claim_rank(
    cluster: Cluster,
    gang: GroupKey,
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
                demand.update(member.requests)
        for resource in filter(is_allocatable, +demand):
            column = resources.column(resource)
            free = resources.free(column, rows)
            lacking = np.maximum(lacking, 1 - free / float(demand[resource]))
        return lacking

    return Rank(shortfalls)
