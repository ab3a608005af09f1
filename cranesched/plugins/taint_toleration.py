"""Taints keep a pod off a node, or make the node a worse choice, unless the pod tolerates them."""

from collections.abc import Iterator

import numpy as np

from cranesched.api import wire
from cranesched.api.constraints import is_barred, tolerates
from cranesched.api.node import is_passing
from cranesched.api.patches import expect, put, remove
from cranesched.api.quantity import is_extended
from cranesched.api.shape import Shape
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix
from cranesched.framework.advice.changes import as_json, patch_node, patch_pod
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import SCORING, ExtensionPoint, NoArgs, Plugin
from cranesched.framework.rules import Filter, Preference, Scorer, Uniform
from cranesched.kernels import selection

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


_TAINTED = Reason("node(s) had untolerated taint(s)", code="UntoleratedTaint")


class TaintAdvisor(Advisor["TaintToleration"]):
    """Suggests tolerating the node's taints, or removing them."""

    def detail(self, case: AdviceContext) -> str:
        return f"the pod does not tolerate {_names(self._untolerated(case))}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        taints, node = self._untolerated(case), case.node
        if any(is_passing(taint) or taint.key in _CONTROL_PLANE for taint in taints.values()):
            return
        what = f"the taint{'s' * (len(taints) > 1)} {_names(taints)}"
        added = [
            as_json(
                wire.Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
            )
            for taint in taints.values()
        ]
        patch = [put(one, "spec", "tolerations", "-") for one in added]
        if not case.pod.shape.spec.tolerations:
            patch = [put(added, "spec", "tolerations")]
        yield patch_pod(case.pod, f"Tolerate {what}", patch, in_place=True)
        patch = [
            operation
            for index, taint in reversed(taints.items())
            for operation in (
                expect(taint.key, "spec", "taints", index, "key"),
                remove("spec", "taints", index),
            )
        ]
        yield patch_node(node, f"Remove {what} from node {node.name}", patch, cost=3.5)

    def _untolerated(self, case: AdviceContext) -> dict[int, wire.Taint]:
        tolerations = case.shape.spec.tolerations
        return {index: one for index, one in enumerate(case.node.taints) if is_barred(tolerations, [one])}


class TaintToleration(Plugin[NoArgs]):
    """Filters and scores nodes by the taints that the pod does not tolerate."""

    name = "TaintToleration"
    advisor = TaintAdvisor
    points = SCORING | {ExtensionPoint.FILTER}
    default_weight = 3

    def filter(self, shape: Shape) -> Filter | None:
        nodes, tolerations = self.cluster.nodes, shape.spec.tolerations
        return nodes.derived(
            (self.name, ExtensionPoint.FILTER, tolerations),
            lambda: self.only(nodes.tolerated(tolerations), _TAINTED),
        )

    def score(self, shape: Shape) -> Scorer:
        tolerations = shape.spec.tolerations
        scorer = self.cluster.nodes.derived(
            (self.name, ExtensionPoint.SCORE, tolerations), lambda: self._scorer(tolerations)
        )
        # So that packing devices, which is a rank, does not overrule a PreferNoSchedule taint.
        return (
            Preference(scorer)
            if not isinstance(scorer, Uniform) and any(map(is_extended, shape.requests))
            else scorer
        )

    def _scorer(self, tolerations: tuple[wire.Toleration, ...]) -> Scorer:
        column = self.cluster.nodes.taints()
        untolerated = [
            sum(taint.effect == "PreferNoSchedule" and not tolerates(tolerations, taint) for taint in taints)
            for taints in column.id_of
        ]
        if not any(untolerated):
            return Uniform(100)
        raw = np.array([0, *untolerated], np.int64).take(column.ids)
        return lambda rows, weight, totals: selection.add_share_of_highest(raw, True, rows, weight, totals)


def _names(taints: dict[int, wire.Taint]) -> str:
    return " and ".join(map(str, taints.values()))
