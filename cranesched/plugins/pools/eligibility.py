"""The pools that one pod may try just now, in order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cranesched.api.node_set import NodeSet
from cranesched.api.pod import Pod
from cranesched.api.quantity import PODS
from cranesched.cache.cluster import Cluster
from cranesched.cache.nodes import NodeTable
from cranesched.cache.reservations import Nominations
from cranesched.framework.plugin import Rank
from cranesched.kernels.arrays import Rows
from cranesched.plugins.pools.policy import FallbackPolicy, Pool, PoolPolicy
from cranesched.plugins.pools.state import PoolTracker
from cranesched.scheduler.compiled_plugins import CompiledPlugins


class Tier(NamedTuple):
    """Nodes that are tried together."""

    rows: Rows
    pools: tuple[tuple[Pool, Rows], ...] = ()
    # Those of the attempt.
    ranks: tuple[Rank, ...] = ()


class PoolExclusion(NamedTuple):
    """Why a pod is kept off some nodes."""

    why: str
    code: str
    # The pool's place in the order, and the resource of which it is full.
    pool: int | None = None
    resource: str = ""


@dataclass(slots=True)
class EligiblePools:
    tiers: list[Tier] = field(default_factory=list)
    order: PoolPolicy | None = None
    # The pools that are full or barred, each with why.
    closed: list[tuple[Rows, PoolExclusion]] = field(default_factory=list)
    # Why the pod does not go on past the last tier, if there is anywhere to go on to.
    waiting: str = ""
    retry_at_s: float | None = None

    def objections(self, nodes: NodeTable, tiers_tried: int) -> Counter[str]:
        """A reason for each node that was not tried."""
        reasons: Counter[str] = Counter()
        for rows, closure in self.untried(nodes, tiers_tried):
            reasons[closure.why] += len(rows)
        return +reasons

    def untried(self, nodes: NodeTable, tiers_tried: int) -> Iterator[tuple[Rows, PoolExclusion]]:
        """Each node comes once, and `why` is worded for the pod's message."""
        if self.order is None:
            return
        is_left = np.zeros(nodes.capacity, np.bool_)
        is_left[nodes.rows] = True
        for tier in self.tiers[:tiers_tried]:
            is_left[tier.rows] = False
        rest = "preempting in an earlier pool" if tiers_tried < len(self.tiers) else self.waiting
        beyond = (
            PoolExclusion(rest, code="WaitingForPool")
            if rest
            else PoolExclusion("outside its pools", code="OutsidePools")
        )
        for rows, closure in (*self.closed, (nodes.rows, beyond)):
            yield rows[is_left[rows]], closure._replace(why=f"node(s) {self.order.objection} ({closure.why})")
            is_left[rows] = False


class Router:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tracker = cluster.tracker(PoolTracker)

    def route(self, pod: Pod, plan: CompiledPlugins, nominations: Nominations, now_s: float) -> EligiblePools:
        nodes, order = self._cluster.nodes, plan.order
        if order is None:
            return EligiblePools([Tier(nodes.rows)])
        route = EligiblePools(order=order)
        promised = self._promised(pod, order, nominations)
        tried: list[NodeSet] = []
        # Once victims have been evicted for it in a later pool, a pod no longer waits for an earlier one.
        bound_for = nodes.row_of.get(nominations.node_of(pod.uid))
        for _, group in groupby(enumerate(order.pools), key=lambda entry: entry[1].rank):
            open_pools = []
            for index, pool in group:
                rivals = order.rivals_of(index, pod.shape.labels)
                rows = nodes.rows_within(pool.nodes, tuple(dict.fromkeys(rivals + tried)))
                if barred := plan.barred_pools.get(index):
                    why: PoolExclusion | None = PoolExclusion(barred, code="PoolBarred", pool=index)
                else:
                    why = self._why_full(pod, order, index, promised)
                if why:
                    route.closed.append((rows, why))
                else:
                    open_pools.append((pool, rows))
                    tried.append(pool.nodes)
                bound_for = None if bound_for is None or bound_for in rows else bound_for
                if index < len(order.pools) - 1 and bound_for is None:
                    self._consider_waiting(route, pod, index, is_full=bool(why), now_s=now_s)
            if open_pools:
                parts = [rows for _, rows in open_pools]
                route.tiers.append(
                    Tier(parts[0] if len(parts) == 1 else np.concatenate(parts), tuple(open_pools))
                )
            if route.waiting:
                return route
        if order.allows_outside:
            route.tiers.append(Tier(nodes.rows_within(NodeSet(), tuple(pool.nodes for pool in order.pools))))
        return route

    def _consider_waiting(
        self, route: EligiblePools, pod: Pod, index: int, *, is_full: bool, now_s: float
    ) -> None:
        assert route.order
        pool, until_s = route.order.pools[index], pod.created_at_s + route.order.timeout_s
        if (
            pool.patience is FallbackPolicy.WHILE_PODS_TERMINATE
            and self._tracker.terminating[route.order, index]
        ):
            route.waiting = f"waiting for the terminating pods of {pool.name}"
        elif pool.patience is FallbackPolicy.UNTIL_FULL and not is_full:
            route.waiting = f"waiting for room in {pool.name}"
        elif pool.patience is FallbackPolicy.UNTIL_FULL_OR_TIMEOUT and not is_full and now_s < until_s:
            route.waiting = f"waiting up to {route.order.timeout_s:g}s for room in {pool.name}"
            route.retry_at_s = until_s

    def _why_full(
        self, pod: Pod, order: PoolPolicy, index: int, promised: Counter[tuple[int, str]]
    ) -> PoolExclusion | None:
        pool, key = order.pools[index], order.limit_key(pod.shape)

        def exceeds(resource: str, limit: int) -> bool:
            used = self._tracker.used[order, index, key, resource] + promised[index, resource]
            return resource in pod.requests and used + pod.requests[resource] > limit

        limit = pool.max_pods
        if pool.max_percent is not None:
            limit = -(-pool.max_percent * self._replicas(pod) // 100)
        if limit is not None and exceeds(PODS, limit):
            return PoolExclusion(f"{pool.name} is at its max of {limit}", code="PoolFull", pool=index)
        for resource, amount in pool.max_resources.items():
            if exceeds(resource, amount):
                return PoolExclusion(
                    f"{pool.name} is at its max of {resource}", code="PoolFull", pool=index, resource=resource
                )
        return None

    def _replicas(self, pod: Pod) -> int:
        """Pods can be seen before the update of their controller, and some controllers are not watched."""
        workload = pod.shape.workload
        controller = self._cluster.store.controller_of(pod.shape)
        return max(
            self._tracker.by_workload[workload] + max(self._cluster.pending.unseated(workload), 1),
            controller.replicas if controller else 0,
        )

    def _promised(self, pod: Pod, order: PoolPolicy, nominations: Nominations) -> Counter[tuple[int, str]]:
        """What nominees will take of each pool's limits, or a pod could evict and then find no place."""
        promised: Counter[tuple[int, str]] = Counter()
        key = order.limit_key(pod.shape)
        for nominee in nominations.nominees:
            if not nominations.must_respect(pod, nominee):
                continue
            node = self._cluster.nodes.get(nominee.node_name)
            if (
                node
                and order.limit_key(nominee.shape) == key
                and self._tracker.order_for(nominee.shape) is order
            ):
                index = order.index_of(nominee, node)
                promised.update({(index, resource): amount for resource, amount in nominee.requests.items()})
        return promised
