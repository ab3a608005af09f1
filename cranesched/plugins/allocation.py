"""What the scores by resource allocation share."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from cranesched.kernels import resources
from cranesched.kernels.arrays import Ints, Rows, Table
from cranesched.model.node_set import REAL_NODES
from cranesched.model.quantity import CPU, MEMORY, is_accounted, is_scalar
from cranesched.model.requests import PADDED, Amounts, scoring_footprint
from cranesched.model.settings import Settings
from cranesched.model.shape import Shape
from cranesched.plugins.base import ByRequests, Scorer
from cranesched.state.nodes import NodeTable
from cranesched.state.resources import ResourceLedger


class ResourceWeight(Settings):
    name: str
    # As in kube-scheduler, 0 means 1.
    weight: int = Field(default=1, ge=0, le=100)


def weights_of(listed: Iterable[ResourceWeight]) -> list[tuple[str, int]]:
    return [(resource.name, resource.weight or 1) for resource in listed] or [(CPU, 1), (MEMORY, 1)]


def score_terms(
    ledger: ResourceLedger, footprint: Amounts, weights: Iterable[tuple[str, int]], *, padded: bool
) -> Table:
    """The kernels' table of terms. A scalar resource counts only for a pod that requests it."""
    lines = []
    for resource, weight in weights:
        if is_accounted(resource) and (resource in footprint or not is_scalar(resource)):
            counted = PADDED.get(resource, resource) if padded else resource
            lines.append((ledger.column(resource), ledger.column(counted), footprint.get(counted, 0), weight))
    return np.array(lines, np.int64).reshape(-1, 4)


def padded_terms(ledger: ResourceLedger, shape: Shape, weights: Iterable[tuple[str, int]]) -> Table:
    footprint = scoring_footprint(shape.spec) if shape.spec.resources.requests else shape.footprint
    return score_terms(ledger, footprint, weights, padded=True)


def allocation_scorer(
    ledger: ResourceLedger, shape: Shape, weights: Iterable[tuple[str, int]], *, most: bool
) -> Scorer:
    terms = padded_terms(ledger, shape, weights)

    def add(rows: Rows, weight: int, totals: Ints) -> None:
        resources.add_allocation(ledger.allocatable, ledger.requested, terms, most, rows, weight, totals)

    return ByRequests(on_real_nodes(ledger.nodes, add))


def on_real_nodes(nodes: NodeTable, scorer: Scorer) -> Scorer:
    """A virtual node scores 0. Its endless room would otherwise beat a pod's preference for real nodes."""
    is_real = nodes.within(REAL_NODES)
    if nodes.derived("all real", lambda: nodes.all_of(is_real)):
        return scorer

    def add(rows: Rows, weight: int, totals: Ints) -> None:
        scores = np.zeros_like(totals)
        scorer(rows, weight, scores)
        totals += scores * is_real.take(rows)

    return add
