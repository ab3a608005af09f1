"""Finds the running pods whose deletion cost has gone out of date."""

from collections import defaultdict
from collections.abc import Iterator

from cranesched.api.pod import Pod
from cranesched.framework.protocols import CostRole
from cranesched.plugins.pools.state import PoolTracker
from cranesched.scheduler.engine import Engine


class DeletionCostController:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tracker = engine.cluster.tracker(PoolTracker)
        self._plugins = {name: profile.costs for name, profile in engine.profiles.items() if profile.costs}

    def workloads(self) -> Iterator[tuple[list[str], dict[str, int | None]]]:
        """For each workload that changed: its pods' UIDs, and the costs to write or, with None, to remove.

        The state may change between one and the next.
        """
        self._engine.orders.refresh()
        self._note_repacked_nodes()
        changed, cluster = self._tracker.changed_workloads, self._engine.cluster
        for workload in list(changed):
            self._engine.orders.refresh()
            uids = list(self._tracker.uids_of(workload))
            # Bindings in flight carry costs that have yet to be seen.
            if any(map(self._engine.is_assumed, uids)) or changed.pop(workload, True):
                continue
            by_plugin: dict[CostRole, list[Pod]] = defaultdict(list)
            for pod in map(cluster.pods.__getitem__, uids):
                plugin = self._plugins.get(pod.shape.spec.scheduler_name)
                if plugin and not pod.terminating:
                    by_plugin[plugin].append(pod)
            costs = {
                pod.uid: cost for plugin, pods in by_plugin.items() for pod, cost in plugin.corrections(pods)
            }
            yield uids, costs

    def _note_repacked_nodes(self) -> None:
        cluster, rows = self._engine.cluster, self._tracker.changed_rows
        for plugin in self._plugins.values() if rows else ():
            for row in plugin.repacked(row for row in cluster.nodes.row_of.values() if row in rows):
                for pod in cluster.pods_on(cluster.nodes[row].name):
                    self._tracker.changed_workloads[pod.shape.workload] = None
        rows.clear()
