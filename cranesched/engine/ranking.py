"""Picks the best of the feasible nodes: by the pool's own fit strategy if it has one, and then by scores."""

import numpy as np

from cranesched.engine.plan import Plan
from cranesched.engine.pools.route import Tier
from cranesched.kernels import resources, selection
from cranesched.kernels.arrays import Rows
from cranesched.model.node_set import REAL_NODES
from cranesched.model.pools import Fit
from cranesched.plugins.allocation import padded_terms
from cranesched.state.cluster import Cluster

# kube-scheduler scores at least this many nodes, whatever the percentage.
_MIN_NODES_TO_SCORE = 100


class Ranker:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._samples_taken = 0

    def best(self, plan: Plan, tier: Tier, feasible: Rows) -> int:
        rows = feasible
        if any(pool.fit for pool, _ in tier.pools):
            parts = [
                self._fittest(
                    plan, pool.fit, feasible if len(tier.pools) == 1 else feasible[np.isin(feasible, own)]
                )
                for pool, own in tier.pools
            ]
            rows = np.concatenate(parts)
            preferences = plan.totals(rows, only_preferences=True)
            rows = rows[preferences == preferences.max()]
        rows = self._sample(rows, plan.profile.percentage_of_nodes_to_score)
        return selection.best(plan.totals(rows), self._cluster.resources.pod_counts, plan.profile.packs, rows)

    def _fittest(self, plan: Plan, fit: Fit | None, rows: Rows) -> Rows:
        if fit is None or not len(rows):
            return rows
        ledger = self._cluster.resources
        terms = padded_terms(ledger, plan.shape, fit.weights)
        is_real = self._cluster.nodes.within(REAL_NODES)
        return resources.fittest(ledger.allocatable, ledger.requested, terms, fit.packs, is_real, rows)

    def _sample(self, rows: Rows, percentage: int) -> Rows:
        wanted = max(_MIN_NODES_TO_SCORE, len(self._cluster.nodes) * percentage // 100)
        if not percentage or wanted >= len(rows):
            return rows
        # Evenly spaced, since neighbours by name tend to share a zone and a pool.
        self._samples_taken += 1
        return rows.take(np.arange(wanted) * len(rows) // wanted + self._samples_taken, mode="wrap")
