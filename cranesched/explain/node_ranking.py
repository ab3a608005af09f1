"""The nodes that could take a pod, in the order in which the scheduler prefers them."""

import math

import numpy as np

from cranesched.explain.explanation import RankedNode
from cranesched.framework.plugin import ExtensionPoint
from cranesched.kernels.arrays import Rows
from cranesched.plugins.pools.eligibility import EligiblePools
from cranesched.scheduler.compiled_plugins import CompiledPlugins
from cranesched.scheduler.engine import Engine
from cranesched.scheduler.ranking import Ranker

_SHOWN = 10


def node_ranking(
    engine: Engine, plan: CompiledPlugins, route: EligiblePools, fitting: Rows, own: str
) -> tuple[RankedNode, ...]:
    """The best few, and the node named `own` wherever it comes."""
    nodes, ranker, table, place = engine.cluster.nodes, Ranker(engine.cluster), [], 0
    ranks = {
        one.name: rank for one in plan.profile.at[ExtensionPoint.SCORE] if (rank := one.rank(plan.shape))
    }
    for tier in route.tiers if len(fitting) else ():
        rows = tier.rows[np.isin(tier.rows, fitting)]
        if not len(rows):
            continue
        # Scores are relative to the other nodes of the tier.
        scores, index_of = plan.scores(rows), {row: index for index, row in enumerate(rows.tolist())}
        figures = {name: found for name, rank in ranks.items() if (found := rank.figures(rows)) is not None}
        ordered = np.concatenate(list(ranker.batches(plan, tier, rows))).tolist()
        # Only `best` breaks ties.
        for row in dict.fromkeys((ranker.best(plan, tier, rows), *ordered)):
            place += 1
            if place <= _SHOWN or nodes[row].name == own:
                index = index_of[row]
                weighted = {name: int(column[index]) for name, column in scores.items()}
                table.append(
                    RankedNode(
                        nodes[row].name,
                        place,
                        next((pool.name for pool, inside in tier.pools if row in inside), None),
                        {
                            name: float(one[index])
                            for name, one in figures.items()
                            if math.isfinite(one[index])
                        },
                        weighted,
                        sum(weighted.values()),
                    )
                )
    return tuple(table)
