"""Finds the running pods whose deletion cost has gone out of date."""

from collections import defaultdict
from collections.abc import Iterator

from cranesched.engine.engine import Engine
from cranesched.model.pod import Pod
from cranesched.plugins.base import Point
from cranesched.plugins.scale_in_order import PACKING_SLACK, ScaleInOrder
from cranesched.state.pools import PoolLedger


class CostUpkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ledger = engine.cluster.ledger(PoolLedger)
        self._plugins = {
            name: plugin
            for name, profile in engine.profiles.items()
            for plugin in profile.at[Point.RESERVE]
            if isinstance(plugin, ScaleInOrder)
        }
        self._by_packing = next(
            (p for p in self._plugins.values() if p.args.within_pool == "LightlyPackedFirst"), None
        )
        # By row, as it was when the node's pods were last looked at.
        self._packing: dict[int, int] = {}

    def workloads(self) -> Iterator[tuple[list[str], dict[str, int | None]]]:
        """For each workload that changed: its pods' UIDs, and the costs to write or, with None, to remove.

        The state may change between one and the next.
        """
        self._engine.orders.refresh()
        self._note_repacked_nodes()
        changed, cluster = self._ledger.changed_workloads, self._engine.cluster
        for workload in list(changed):
            self._engine.orders.refresh()
            uids = list(self._ledger.uids_of(workload))
            # Bindings in flight carry costs that have yet to be seen.
            if any(map(self._engine.is_assumed, uids)) or changed.pop(workload, True):
                continue
            by_plugin: dict[ScaleInOrder, list[Pod]] = defaultdict(list)
            for pod in map(cluster.pods.__getitem__, uids):
                plugin = self._plugins.get(pod.shape.spec.scheduler_name)
                if plugin and not pod.terminating:
                    by_plugin[plugin].append(pod)
            costs = {
                pod.uid: cost for plugin, pods in by_plugin.items() for pod, cost in plugin.corrections(pods)
            }
            yield uids, costs

    def _note_repacked_nodes(self) -> None:
        cluster, rows = self._engine.cluster, self._ledger.changed_rows
        for row in rows.intersection(cluster.nodes.row_of.values()) if self._by_packing and rows else ():
            assert self._by_packing
            packing = self._by_packing.packing(row)
            if abs(packing - self._packing.get(row, -PACKING_SLACK)) >= PACKING_SLACK / 2:
                self._packing[row] = packing
                for pod in cluster.pods_on(cluster.nodes[row].name):
                    self._ledger.changed_workloads[pod.shape.workload] = None
        rows.clear()
