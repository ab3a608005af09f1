"""Advice on what holds a pod back before any node is looked at: gates, its gang and its quota."""

from collections.abc import Iterator

from cranesched.model import gang, kinds
from cranesched.model.crds.quota_tree import QuotaSpec
from cranesched.model.kinds import Ref
from cranesched.model.patches import put, remove
from cranesched.model.quantity import format_amount
from cranesched.model.quota import QUOTA_LABELS
from cranesched.plugins.advice.base import Advisor, Case, Change, Dial, Remedy, Shortage
from cranesched.plugins.advice.changes import patch_pod, patch_resource, unmark_pod
from cranesched.plugins.advice.requests import request_less
from cranesched.plugins.coscheduling import Coscheduling
from cranesched.plugins.elastic_quota import ElasticQuota
from cranesched.plugins.scheduling_gates import SchedulingGates
from cranesched.plugins.unsupported import NETWORK_TOPOLOGY, UnsupportedFeatures


class GateAdvisor(Advisor[SchedulingGates]):
    def detail(self, case: Case) -> str:
        return f"it has {self._gates(case)}"

    def remedies(self, case: Case) -> Iterator[Remedy]:
        text = f"Remove {self._gates(case)}"
        yield patch_pod(case.pod, text, [remove("spec", "schedulingGates")], in_place=True)

    def _gates(self, case: Case) -> str:
        gates = case.pod.shape.spec.scheduling_gates
        return f"the scheduling gate{'s' * (len(gates) > 1)} {' and '.join(gate.name for gate in gates)}"


class UnsupportedAdvisor(Advisor[UnsupportedFeatures]):
    def remedies(self, case: Case) -> Iterator[Remedy]:
        yield from unmark_pod(case.pod, NETWORK_TOPOLOGY, effect="and do without that feature")


class GangAdvisor(Advisor[Coscheduling]):
    def remedies(self, case: Case) -> Iterator[Remedy]:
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

        if case.obstacle.code == "GangMinResources" and ref:
            yield patch_resource(
                ref, f"Remove the minResources of PodGroup {key[1]}", [remove("spec", "minResources")]
            )
        elif case.obstacle.code in ("GangTooFewPods", "GangDoesNotFit"):
            yield Dial(change, 1, settings.minimum - 1)


class QuotaAdvisor(Advisor[ElasticQuota]):
    def shortage(self, case: Case) -> Shortage | None:
        if case.obstacle.facts is None:
            return None
        _, resource, wanted, left = case.obstacle.facts
        return Shortage(resource, wanted, left)

    def remedies(self, case: Case) -> Iterator[Remedy]:
        if (shortage := self.shortage(case)) is None:
            yield from unmark_pod(case.pod, *QUOTA_LABELS, effect="so that its namespace chooses its quota")
            return
        quota, resource, tree = case.obstacle.facts[0], shortage.resource, self.plugin.in_force()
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
