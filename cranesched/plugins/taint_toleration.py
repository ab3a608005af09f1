"""Taints keep a pod off a node, or make the node a worse choice, unless the pod tolerates them."""

import numpy as np

from cranesched.api import wire
from cranesched.api.constraints import tolerates
from cranesched.api.shape import Shape
from cranesched.framework.plugin import (
    SCORING,
    ExtensionPoint,
    Filter,
    NoArgs,
    Plugin,
    Reason,
    Scorer,
    Uniform,
)
from cranesched.kernels import selection
from cranesched.plugins.hardware.api.gpu_demand import COUNTED_GPUS

_TAINTED = Reason("node(s) had untolerated taint(s)", code="UntoleratedTaint")


class TaintToleration(Plugin[NoArgs]):
    name = "TaintToleration"
    points = SCORING | {ExtensionPoint.FILTER}
    default_weight = 3

    def filter(self, shape: Shape) -> Filter | None:
        nodes, tolerations = self.cluster.nodes, shape.spec.tolerations
        return nodes.derived(
            (self.name, ExtensionPoint.FILTER, tolerations),
            lambda: self.only(nodes.tolerated(tolerations), _TAINTED),
        )

    def is_preference(self, shape: Shape) -> bool:
        """So that packing GPUs does not overrule a PreferNoSchedule taint."""
        return not shape.requests.keys().isdisjoint(COUNTED_GPUS)

    def score(self, shape: Shape) -> Scorer:
        tolerations = shape.spec.tolerations
        return self.cluster.nodes.derived(
            (self.name, ExtensionPoint.SCORE, tolerations), lambda: self._scorer(tolerations)
        )

    def _scorer(self, tolerations: tuple[wire.Toleration, ...]) -> Scorer:
        column = self.cluster.nodes.taints()
        objections = [
            sum(taint.effect == "PreferNoSchedule" and not tolerates(tolerations, taint) for taint in taints)
            for taints in column.id_of
        ]
        if not any(objections):
            return Uniform(100)
        raw = np.array([0, *objections], np.int64).take(column.ids)
        return lambda rows, weight, totals: selection.add_share_of_highest(raw, True, rows, weight, totals)
