"""The nodes that could take a pod, in the order in which the scheduler prefers them."""

import math

import numpy as np

from cranesched.api.pod import Pod
from cranesched.explain.explanation import RankedNode
from cranesched.framework.tiers import EligibleNodes
from cranesched.kernels.arrays import Rows
from cranesched.scheduler.compiled_plugins import CompiledPlugins
from cranesched.scheduler.propose import Proposer
from cranesched.scheduler.ranking import Ranker

_SHOWN = 10


def node_ranking(
    engine: Proposer, pod: Pod, compiled: CompiledPlugins, eligible: EligibleNodes, fitting: Rows, own: str
) -> tuple[RankedNode, ...]:
    """The best few, and the node named `own` wherever it comes."""
    nodes, ranker, table, place = engine.cluster.nodes, Ranker(engine.cluster), [], 0
    ranks = compiled.ranks_by_plugin
    for number, tier in enumerate(eligible.tiers if len(fitting) else ()):
        rows = tier.rows[np.isin(tier.rows, fitting)]
        if not len(rows):
            continue
        # Scores are relative to the other nodes of the tier.
        scores, index_of = compiled.scores(rows), {row: index for index, row in enumerate(rows.tolist())}
        figures = {name: found for name, rank in ranks.items() if (found := rank.figures(rows)) is not None}
        ordered = np.concatenate(list(ranker.batches(compiled, tier, rows))).tolist()
        # Only `best` breaks ties.
        for row in dict.fromkeys((ranker.best(compiled, tier, rows), *ordered)):
            place += 1
            if place <= _SHOWN or nodes[row].name == own:
                index = index_of[row]
                weighted = {name: int(column[index]) for name, column in scores.items()}
                table.append(
                    RankedNode(
                        nodes[row].name,
                        place,
                        eligible.assign(pod, row, number).pool_name or None,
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
