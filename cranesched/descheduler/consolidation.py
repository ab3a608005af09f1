"""Finds lightly packed nodes, and a place for every pod of one."""

import numpy as np

from cranesched.descheduler.moves import Cause, Move
from cranesched.descheduler.strategy import Means, Stay
from cranesched.engine.plan import summed
from cranesched.kernels.arrays import Flags, Floats, Rows
from cranesched.model.hardware.gpu_demand import COUNTED_GPUS
from cranesched.model.load.report import RESOURCES
from cranesched.model.node_set import REAL_NODES, NodeSet, labelled
from cranesched.model.pod import Pod
from cranesched.plugins.base import Rank
from cranesched.state.relocations import Relocations


class Consolidator:
    def __init__(self, means: Means) -> None:
        self._means, self._cluster, self._config = means, means.engine.cluster, means.config.consolidation
        self._ledger = self._cluster.ledger(Relocations)

    def empty_nodes(self) -> list[str]:
        return [self._cluster.nodes[row].name for row in self._covered() if not self._ledger.tenants[row]]

    def candidates(self) -> list[str]:
        """The emptiest last."""
        rates, is_light = self._rates()
        rows = [row for row in self._covered() if is_light[row] and self._ledger.tenants[row]]
        return [self._cluster.nodes[row].name for row in sorted(rows, key=lambda row: -rates[row])]

    def tenants(self, node_name: str) -> list[Pod]:
        """Those that have yet to be evicted."""
        evicted = {move.pod.uid for move in self._means.moves}
        pods = self._cluster.pods_on(node_name)
        return [pod for pod in pods if not (pod.shape.is_daemon or pod.terminating or pod.uid in evicted)]

    def plan(self, node_name: str, now_s: float, *, is_under_way: bool = False) -> list[Move] | Stay:
        """All or nothing. Once it is under way, a workload that has to wait does not call it off."""
        means, row, pods = self._means, self._cluster.nodes.row_of[node_name], self.tenants(node_name)
        for pod in pods:
            if why := means.mobility.obstacle(pod, now_s) or (
                not is_under_way and means.mobility.delay(pod, now_s)
            ):
                return Stay(node_name, f"{pod.key} {why}")
        rates, is_light = self._rates()
        if not (is_under_way or is_light[row]):
            return Stay(node_name, "it has filled up")
        why, moves = f"its node is being emptied, being {100 * rates[row]:.0f}% full", []
        allowed, gauges = self._in_use(), means.heat.gauges(now_s)
        with means.rehearsal.begun():
            for pod in sorted(pods, key=lambda pod: (-self._size(pod, row), pod.key)):
                usage = means.heat.usage_or_requests(pod)
                takers = allowed & gauges.takers(usage) if means.heat.is_measured else allowed
                liking = self._liking(pod)
                takers = takers & (liking >= liking[row])
                if not (target := means.rehearsal.move(pod, takers, now_s, self._ranks(pod, liking))):
                    why = "fits on no other node that is in use and that it likes as much"
                    return Stay(node_name, f"{pod.key} {why}")
                gauges.add(usage, self._cluster.nodes.row_of[target])
                moves.append(Move(pod, target, Cause.CONSOLIDATION, why))
        return moves

    def _covered(self) -> list[int]:
        nodes, selector = self._cluster.nodes, self._config.node_selector
        rows = nodes.rows_within(REAL_NODES & NodeSet((labelled(selector),) if selector else ()), ())
        return [row for row in rows.tolist() if not nodes[row].unschedulable]

    def _in_use(self) -> Flags:
        flags = np.zeros(self._cluster.nodes.capacity, np.bool_)
        flags[[row for row, count in self._ledger.tenants.items() if count]] = True
        return flags & ~self._cluster.nodes.named(self._ledger.emptied)

    def _share(self, resource: str) -> Floats:
        """NaN where a node has none."""
        ledger = self._cluster.resources
        total = ledger.allocatable[column := ledger.column(resource)]
        shares: Floats = ledger.requested[column] / np.where(total > 0, total, np.nan)
        return shares

    def _rates(self) -> tuple[Floats, Flags]:
        """How full each node is, and whether that is light. GPUs decide where there are any."""
        thresholds = self._config.thresholds
        gpus = np.fmax.reduce([self._share(name) for name in COUNTED_GPUS])
        marks = {name: mark / 100 for name in RESOURCES if (mark := getattr(thresholds, name))}
        shares = {name: self._share(name) for name in marks or RESOURCES}
        is_light = np.all([shares[name] < mark for name, mark in marks.items()], axis=0) if marks else False
        has_none = np.isnan(gpus)
        rates: Floats = np.where(has_none, np.array(list(shares.values())).max(axis=0), gpus)
        return rates, np.where(has_none, is_light, gpus < thresholds.gpu / 100)

    def _size(self, pod: Pod, row: int) -> float:
        allocatable = self._cluster.nodes[row].allocatable
        return max(
            (
                pod.footprint.get(name, 0) / allocatable[name]
                for name in (*RESOURCES, *COUNTED_GPUS)
                if allocatable.get(name)
            ),
            default=0.0,
        )

    def _liking(self, pod: Pod) -> Floats:
        """By row: how its own preferences would rate each node for its replacement."""
        cluster, engine = self._cluster, self._means.engine
        profile, rows = engine.profile_of(pod), cluster.nodes.rows
        assert profile
        liking = np.zeros(cluster.nodes.capacity)
        with cluster.trial():
            cluster.remove_pod(pod.uid)
            liking[rows] = summed(engine.cycle.plan(pod.shape, profile).preferences, rows)
        return liking

    def _ranks(self, pod: Pod, liking: Floats) -> tuple[Rank, ...]:
        """The pod's own preferences, then a node with no other replica, then the fullest."""
        cluster = self._cluster

        def dislike(rows: Rows) -> Floats:
            return -liking.take(rows)

        def has_replica(rows: Rows) -> Floats:
            peers = self._ledger.replicas.get(pod.shape.top_workload, ())
            return (
                cluster.nodes.named({cluster.pods[uid].node_name for uid in peers})
                .take(rows)
                .astype(np.float64)
            )

        def room(rows: Rows) -> Floats:
            return -np.nan_to_num(self._rates()[0]).take(rows)

        return Rank(dislike), Rank(has_replica), Rank(room)
