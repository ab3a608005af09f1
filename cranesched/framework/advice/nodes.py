"""Advice on what a node is: its cordon, taints, labels and operating system."""

from collections.abc import Iterator

from cranesched.api import wire
from cranesched.api.constraints import is_barred
from cranesched.api.node import CORDON, is_passing
from cranesched.api.patches import expect, put, remove
from cranesched.api.selectors import Requirement
from cranesched.framework.advice import labels
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix
from cranesched.framework.advice.changes import as_json, patch_node, patch_pod
from cranesched.plugins.node_affinity import NodeAffinity
from cranesched.plugins.node_os import NodeOS
from cranesched.plugins.node_unschedulable import NodeUnschedulable
from cranesched.plugins.taint_toleration import TaintToleration

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class CordonAdvisor(Advisor[NodeUnschedulable]):
    def detail(self, case: AdviceContext) -> str:
        return "the node is cordoned"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        patch = [remove("spec", "unschedulable")]
        if CORDON in case.node.taints:  # The node controller would take it off a moment later.
            index = case.node.taints.index(CORDON)
            patch += [expect(CORDON.key, "spec", "taints", index, "key"), remove("spec", "taints", index)]
        yield patch_node(case.node, f"Uncordon node {case.node.name}", patch)


class TaintAdvisor(Advisor[TaintToleration]):
    def detail(self, case: AdviceContext) -> str:
        return f"the pod does not tolerate {_names(self._barring(case))}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        taints, node = self._barring(case), case.node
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

    def _barring(self, case: AdviceContext) -> dict[int, wire.Taint]:
        tolerations = case.shape.spec.tolerations
        return {index: one for index, one in enumerate(case.node.taints) if is_barred(tolerations, [one])}


class NodeAffinityAdvisor(Advisor[NodeAffinity]):
    def detail(self, case: AdviceContext) -> str:
        return "" if case.row is None else labels.describe(self._unmet(case), case.node)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        pod, spec = case.pod, case.pod.shape.spec
        if case.failure.code not in ("NodeAffinityMismatch", "EnforcedNodeAffinity"):
            return
        unmet = self._unmet(case)
        yield from labels.relabel(unmet, case.node)
        if case.failure.code == "EnforcedNodeAffinity" or pod.shape.is_daemon:
            return
        keys = [key for key, value in spec.node_selector.items() if case.node.labels.get(key) != value]
        patch = [remove("spec", "nodeSelector", key) for key in keys]
        parts = [
            f"{' and '.join(f'{key}={spec.node_selector[key]}' for key in keys)} from the pod's nodeSelector"
        ] * bool(keys)
        if len(unmet) > len(keys) and spec.affinity.node_affinity.required:
            patch.append(remove("spec", "affinity", "nodeAffinity", wire.REQUIRED))
            parts.append("the pod's required node affinity")
        if patch:
            yield patch_pod(pod, f"Remove {', and '.join(parts)}", patch, cost=2.5)

    def _unmet(self, case: AdviceContext) -> list[Requirement]:
        is_enforced = case.failure.code == "EnforcedNodeAffinity"
        affinity = self.plugin.args.added if is_enforced else case.shape.node_affinity
        return labels.unmet(affinity.required or (), case.node)


class NodeOSAdvisor(Advisor[NodeOS]):
    def detail(self, case: AdviceContext) -> str:
        assert case.shape.spec.os
        return f"the pod is for {case.shape.spec.os.name}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        text = "Remove the pod's spec.os, if its images run on other systems too"
        yield patch_pod(case.pod, text, [remove("spec", "os")], cost=4)


def _names(taints: dict[int, wire.Taint]) -> str:
    return " and ".join(map(str, taints.values()))
