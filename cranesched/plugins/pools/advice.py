"""Advice on pool policies: their limits, their waits and the nodes outside them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from cranesched.api.kinds import Ref
from cranesched.api.patches import put
from cranesched.api.quantity import format_amount
from cranesched.framework.advice import labels
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, RangeFix
from cranesched.framework.advice.changes import patch_pod, patch_resource, unmark_pod
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.pools.api.placement_policy import NodeGroup
from cranesched.plugins.pools.policy import BURST, FORCE, Pool

# Bounds the search for a limit, as a multiple of what one pod takes.
_MOST_PODS = 10_000


class PlacementPolicyAdvisor(Advisor[AnyPlugin]):
    """Suggests raising a node group's max, allowing other nodes, or labelling a node."""

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        failure, (policy, index) = case.failure, case.failure.figures or (None, None)
        if not (policy and (ref := policy.source)):
            return
        groups: tuple[NodeGroup, ...] = _spec(case, ref).node_groups
        if failure.code == "PoolFull" and index is not None:
            pool = policy.pools[index]
            index = [group.name for group in groups].index(pool.name)
            limit, unit, highest = (
                (pool.max_pods or 0, "", 1000) if pool.max_percent is None else (pool.max_percent, "%", 100)
            )

            def change(new: int) -> Change:
                patch = [put(f"{new}%" if unit else new, "spec", "nodeGroups", index, "max")]
                text = f"Raise the max of {pool.name} in {_name(ref)} from {limit}{unit} to {new}{unit}"
                return patch_resource(ref, text, patch)

            yield RangeFix(change, limit + 1, highest)
        elif failure.code == "OutsidePools":
            patch = [
                put("ScheduleAnyway", "spec", "nodeGroups", index, "whenUnsatisfiable")
                for index, group in enumerate(groups)
                if group.when_unsatisfiable != "ScheduleAnyway"
            ]
            yield patch_resource(
                ref, f"Let {_name(ref)} use other nodes too (ScheduleAnyway)", patch, cost=2.5
            )
            yield from _join_a_pool(case)


class ResourcePolicyAdvisor(Advisor[AnyPlugin]):
    """Suggests raising a unit's limit, not waiting for it, or adding a missing label."""

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        failure, (policy, index) = case.failure, case.failure.figures or (None, None)
        if failure.code == "PolicyLabelMissing":
            patch = {"metadata": {"labels": {failure.subject: "default"}}}
            text = f"Give the pod the label {failure.subject}, with a value such as default"
            yield patch_pod(case.pod, text, patch, in_place=True)
        if not (policy and (ref := policy.source)):
            return
        if failure.code == "PoolFull" and index is not None:
            change = partial(_raise_unit, ref, index, policy.pools[index], failure.subject)
            yield RangeFix(change, 1, _MOST_PODS * case.pod.requests.get(failure.subject, 1))
        elif failure.code == "WaitingForPool":
            text = f"Have {_name(ref)} go on to the next unit at once (LackResourceOrExceedMax)"
            yield patch_resource(
                ref, text, {"spec": {"whenTryNextUnits": {"policy": "LackResourceOrExceedMax"}}}
            )
        elif failure.code == "OutsidePools":
            yield from _join_a_pool(case)


class VirtualNodesAdvisor(Advisor[AnyPlugin]):
    """Suggests removing the pod's request for virtual nodes."""

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        yield from unmark_pod(case.pod, BURST, FORCE, effect="so that it may use other nodes")


def _raise_unit(ref: Ref, index: int, pool: Pool, resource: str, more: int) -> Change:
    where = f"unit {pool.name} in {_name(ref)}"
    if not resource:
        new = (pool.max_pods or 0) + more
        text = f"Raise the max of {where} from {pool.max_pods} to {new}"
        return patch_resource(ref, text, [put(new, "spec", "units", index, "max")])
    old, amount = (format_amount(resource, pool.max_resources[resource] + added) for added in (0, more))
    text = f"Raise the maxResources of {where} from {old} to {amount} {resource}"
    return patch_resource(ref, text, [put(amount, "spec", "units", index, "maxResources", resource)])


def _join_a_pool(case: AdviceContext) -> Iterator[Change]:
    for pool in case.failure.figures[0].pools[:4]:
        unmet = [one for terms in pool.nodes.all_of for one in labels.unmet(terms, case.node)]
        yield from labels.relabel(unmet, case.node, f", which puts it in {pool.name}")


def _spec(case: AdviceContext, ref: Ref) -> Any:
    return case.cluster.store.objects(ref.kind)[ref.namespace, ref.name].spec


def _name(ref: Ref) -> str:
    return f"{ref.kind.name} {ref.name}"
