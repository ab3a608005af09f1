"""Where a pod's replacement would go, found with the real cycle."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from cranesched.api.node_set import REAL_NODES
from cranesched.api.pod import Pod
from cranesched.cache.relocations import Expected, RelocationTracker
from cranesched.descheduler.moves import Moves
from cranesched.framework.options import CycleOptions, NodeSubset
from cranesched.framework.plugin import Rank
from cranesched.kernels.arrays import Flags
from cranesched.scheduler.cycle import Reserved
from cranesched.scheduler.engine import Engine


class MoveDryRun:
    def __init__(self, engine: Engine, moves: Moves) -> None:
        self._engine, self._cluster, self._moves = engine, engine.cluster, moves
        self._tracker = engine.cluster.tracker(RelocationTracker)
        # Rises with each pod that is tried, for callers to bound their work by.
        self.tries = 0

    @contextmanager
    def begun(self) -> Iterator[None]:
        """Replacements that have yet to be placed hold their room in it. All is undone at its end."""
        cycle = self._engine.cycle
        observer, cycle.on_stage = cycle.on_stage, lambda point, profile, went_well: None
        try:
            with self._cluster.transaction():
                for move in self._moves:
                    if self._tracker.awaited_on(move.pod.shape.top_workload):
                        self._cluster.add_pod(_replacement(move.pod, 0.0).on_node(move.target))
                yield
        finally:
            cycle.on_stage = observer

    def move(self, pod: Pod, allowed: Flags, now_s: float, ranks: tuple[Rank, ...] = ()) -> str | None:
        """Moves it to one of these nodes, and returns which. With None, nothing has changed."""
        self.tries += 1
        nodes = self._cluster.nodes
        allowed = allowed & nodes.within(REAL_NODES) & ~nodes.named([pod.node_name])
        attempt = CycleOptions(
            now_s,
            subsets=(NodeSubset(allowed, "node(s) could not take a moved pod"),),
            ranks=ranks,
            may_preempt=False,
        )
        with self._cluster.transaction() as transaction:
            seat = self._seat(pod, attempt)
            if seat is None or not self._keeps_its_pool(pod, seat, now_s):
                return None
            transaction.keep()
        return seat.pod.node_name

    def _seat(self, pod: Pod, attempt: CycleOptions) -> Reserved | None:
        """Most controllers replace a pod while it terminates, when it still counts against limits."""
        cluster, profile = self._cluster, self._engine.profile_of(pod)
        assert profile
        replacement, outcome = _replacement(pod, attempt.now_s), None
        if pod.shape.workload[1] != "StatefulSet":
            cluster.add_pod(msgspec.structs.replace(pod, terminating=True))
            outcome = self._engine.cycle.run(replacement, profile, attempt)
        cluster.remove_pod(pod.uid)
        if not isinstance(outcome, Reserved):
            outcome = self._engine.cycle.run(replacement, profile, attempt)
        return outcome if isinstance(outcome, Reserved) else None

    def _keeps_its_pool(self, pod: Pod, seat: Reserved, now_s: float) -> bool:
        cluster, order = self._cluster, self._engine.orders.of(pod.shape)
        if order is None:
            return True
        index = order.index_of(pod, cluster.nodes[cluster.nodes.row_of[pod.node_name]])
        if (seat.pool.rank if seat.pool else order.outside_rank) < (
            order.pools[index].rank if index >= 0 else order.outside_rank
        ):
            return False
        # Pools count before the target, and the real replacement is not fenced off a better pool's nodes.
        anywhere_else = NodeSubset(~cluster.nodes.named([pod.node_name]), "node(s) were the source")
        with cluster.transaction():
            cluster.remove_pod(seat.pod.uid)
            cluster.add_pod(pod)
            with self._expecting(pod, seat.pod.node_name):
                real = self._seat(pod, CycleOptions(now_s, subsets=(anywhere_else,), may_preempt=False))
        return real is not None and real.pod.node_name == seat.pod.node_name

    @contextmanager
    def _expecting(self, pod: Pod, node_name: str) -> Iterator[None]:
        tracker, workload = self._tracker, pod.shape.top_workload
        real = tracker.expected
        tracker.expected = {workload: Expected(node_name, frozenset(tracker.replicas[workload]))}
        try:
            yield
        finally:
            tracker.expected = real


def _replacement(pod: Pod, now_s: float) -> Pod:
    return Pod(
        uid=f"replacement for {pod.uid}",
        name=pod.name,
        shape=pod.shape,
        requests=pod.shape.requests,
        created_at_s=now_s,
    )
