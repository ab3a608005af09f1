"""Prefers nodes with room for all members of a group that share an unbound volume or device claim."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from cranesched.api.quantity import is_allocatable
from cranesched.api.shape import GroupKey, Shape
from cranesched.cache.cluster import Cluster
from cranesched.framework.rules import Rank
from cranesched.kernels.arrays import Floats, Rows


def shared_claim_rank(
    cluster: Cluster,
    group: GroupKey,
    unsettled: Callable[[], set[str]],
    uses: Callable[[Shape, set[str]], bool],
) -> Rank:
    """`unsettled` names the pod's claims that no member has settled yet."""
    resources, groups = cluster.resources, cluster.groups

    def shortfalls(rows: Rows) -> Floats:
        """The largest part of what the sharers request that a node lacks."""
        lacking, names = np.zeros(len(rows)), unsettled()
        demand: Counter[str] = Counter()
        members = {pod.uid: pod for pod in (*groups.placed(group), *groups.pending(group))} if names else {}
        for member in members.values():
            if uses(member.shape, names):
                demand.update(member.requests)
        for resource in filter(is_allocatable, +demand):
            column = resources.column(resource)
            free = resources.free(column, rows)
            lacking = np.maximum(lacking, 1 - free / float(demand[resource]))
        return lacking

    return Rank(shortfalls)
