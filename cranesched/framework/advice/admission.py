"""Advice on what holds a pod back before any node is looked at: gates, its gang and its quota."""

from collections.abc import Iterator

from cranesched.api import kinds
from cranesched.api.kinds import Ref
from cranesched.api.patches import put, remove
from cranesched.api.quantity import format_amount
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, RangeFix, Shortage
from cranesched.framework.advice.changes import patch_pod, patch_resource, unmark_pod
from cranesched.framework.advice.requests import request_less
from cranesched.plugins.gang import api as gang
from cranesched.plugins.gang.plugin import Coscheduling
from cranesched.plugins.quota.api import QuotaSpec
from cranesched.plugins.quota.plugin import ElasticQuota
from cranesched.plugins.quota.tree import QUOTA_LABELS
from cranesched.plugins.scheduling_gates import SchedulingGates
from cranesched.plugins.unsupported import NETWORK_TOPOLOGY, UnsupportedFeatures


class GateAdvisor(Advisor[SchedulingGates]):
    def detail(self, case: AdviceContext) -> str:
        return f"it has {self._gates(case)}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        text = f"Remove {self._gates(case)}"
        yield patch_pod(case.pod, text, [remove("spec", "schedulingGates")], in_place=True)

    def _gates(self, case: AdviceContext) -> str:
        gates = case.pod.shape.spec.scheduling_gates
        return f"the scheduling gate{'s' * (len(gates) > 1)} {' and '.join(gate.name for gate in gates)}"


class UnsupportedAdvisor(Advisor[UnsupportedFeatures]):
    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        yield from unmark_pod(case.pod, NETWORK_TOPOLOGY, effect="and do without that feature")


class GangAdvisor(Advisor[Coscheduling]):
    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        pod, roster = case.pod, case.cluster.gangs
        assert pod.shape.gang
        key = pod.shape.gang.key
        if (settings := roster.settings(key)) is None:
            return
        group = roster.pod_group(key)
        ref = group and Ref(group[0], *key, group[1].uid)

        def change(fewer: int) -> Change:
            minimum = settings.minimum - fewer
            text, cost = f"Lower the minimum of gang {key[1]} to {minimum}", 2 + fewer / settings.minimum
            if ref:
                return patch_resource(ref, text, {"spec": {"minMember": minimum}}, cost=cost)
            # This label comes before every other way to give the minimum.
            patch = {"metadata": {"labels": {f"{gang.ACK}min-available": str(minimum)}}}
            return patch_pod(pod, text, patch, cost=cost, in_place=True)

        if case.failure.code == "GangMinResources" and ref:
            yield patch_resource(
                ref, f"Remove the minResources of PodGroup {key[1]}", [remove("spec", "minResources")]
            )
        elif case.failure.code in ("GangTooFewPods", "GangDoesNotFit"):
            yield RangeFix(change, 1, settings.minimum - 1)


class QuotaAdvisor(Advisor[ElasticQuota]):
    def shortage(self, case: AdviceContext) -> Shortage | None:
        if case.failure.facts is None:
            return None
        _, resource, wanted, left = case.failure.facts
        return Shortage(resource, wanted, left)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        if (shortage := self.shortage(case)) is None:
            yield from unmark_pod(case.pod, *QUOTA_LABELS, effect="so that its namespace chooses its quota")
            return
        quota, resource, tree = case.failure.facts[0], shortage.resource, self.plugin.in_force()
        assert tree
        ref = Ref(kinds.QUOTA_TREE, tree.namespace, tree.name, tree.uid)
        path = next(path for path, one in _walk(tree.spec.root, ("spec", "root")) if one.name == quota.name)

        def change(more: int) -> Change:
            added, new = (format_amount(resource, amount) for amount in (more, quota.max[resource] + more))
            text = f"Raise the max of quota {quota.name} by {added} {resource}, to {new}"
            return patch_resource(ref, text, [put(new, *path, "max", resource)])

        missing = shortage.wanted - shortage.available
        yield change(missing)
        yield from request_less(case, resource, missing)


def _walk(quota: QuotaSpec, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], QuotaSpec]]:
    yield path, quota
    for index, child in enumerate(quota.children):
        yield from _walk(child, (*path, "children", index))
