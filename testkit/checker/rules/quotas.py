"""The ElasticQuotaTree."""

from collections import Counter
from collections.abc import Iterable

from testkit.checker.context import Rule, RuleContext
from testkit.checker.pods import Json, Pod, amount, total

TREE = "ElasticQuotaTree"


def path_of(pod: Pod, context: RuleContext) -> list[Json]:
    """The pod's quotas, from its leaf to the root."""

    def search(quota: Json) -> list[Json]:
        below = next(filter(None, map(search, quota.get("children", ()))), [])
        return [*below, quota] if below or pod.namespace in quota.get("namespaces", ()) else []

    return next((search(tree["spec"]["root"]) for tree in context.objects[TREE].values()), [])


def used(quota: Json, pods: Iterable[Pod]) -> Counter[str]:
    namespaces = _namespaces(quota)
    return total(pod for pod in pods if pod.namespace in namespaces)


def stands_above_min(victim: Pod, claimant: Pod, victims: Iterable[Pod], context: RuleContext) -> bool:
    """Whether it keeps a quota of the claimant's above its min, which would bar reclaim from outside it."""
    outside = {pod.namespace for pod in victims if path_of(pod, context)}
    return any(
        victim.namespace in _namespaces(quota)
        and not outside <= _namespaces(quota)
        and any(
            used(quota, context.pods)[resource] > amount(floor)
            for resource, floor in quota["min"].items()
            if resource in claimant.requests and resource in victim.requests
        )
        for quota in path_of(claimant, context)
    )


def _namespaces(quota: Json) -> set[str]:
    return set(quota.get("namespaces", ())).union(*map(_namespaces, quota.get("children", ())))


def _objection(pod: Pod, context: RuleContext) -> str | None:
    for quota in path_of(pod, context):
        after = used(quota, (pod, *context.pods))
        for resource, ceiling in quota.get("max", {}).items():
            held = context.withheld.get((quota["name"], resource), 0)
            if resource in pod.requests and after[resource] + held > amount(ceiling):
                return f"quota {quota['name']} is over its max of {resource}"
    return None


RULE = Rule("quota", (TREE,), _objection)
