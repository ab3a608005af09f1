"""The ElasticQuotaTree, with its flavors and its limits on running jobs."""

from collections import Counter
from collections.abc import Iterable

from testkit.checker.context import Rule, RuleContext, selects
from testkit.checker.pods import Json, Pod, amount, total
from testkit.checker.rules import devices

TREE, FLAVOR = "ElasticQuotaTree", "ResourceFlavor"
WEIGHT, MAX_JOBS = "cranesched.io/weight", "cranesched.io/max-running-jobs"
MIN_RUNTIME, FLAVORS = "cranesched.io/reclaim-min-runtime", "resourceflavors"
# Both are counted as resources are.
DEVICES, JOBS = "device.deviceclass.resource.k8s.io/devices", "running jobs"


def path_of(pod: Pod, context: RuleContext) -> list[Json]:
    """The pod's quotas, from its leaf to the root."""

    def search(quota: Json) -> list[Json]:
        below = next(filter(None, map(search, quota.get("children", ()))), [])
        return [*below, quota] if below or pod.namespace in quota.get("namespaces", ()) else []

    return next((search(tree["spec"]["root"]) for tree in context.objects[TREE].values()), [])


def attribute(quota: Json, key: str) -> str | None:
    text: str | None = quota.get("attributes", {}).get(key)
    return text


def inherited(pod: Pod, key: str, context: RuleContext) -> str | None:
    return next(filter(None, (attribute(quota, key) for quota in path_of(pod, context))), None)


def duration_s(text: str) -> float:
    """Generated durations are in seconds."""
    return float(text.removesuffix("s"))


def floor_of(quota: Json, resource: str) -> int:
    return amount(quota.get("min", {}).get(resource, 0))


def charge(pods: Iterable[Pod], context: RuleContext) -> Counter[str]:
    """What they count for. A claim or a gang counts once."""
    pods = list(pods)
    names = {(name, pod.namespace) for pod in pods for name in devices.claim_names(pod)}
    claims = filter(None, (context.get(devices.CLAIM, *name) for name in names))
    items = {DEVICES: 1000 * sum(map(devices.count_of, claims)), JOBS: 1000 * len({pod.job for pod in pods})}
    return total(pods) + Counter(items)


def used(quota: Json, pods: Iterable[Pod], context: RuleContext) -> Counter[str]:
    namespaces = _namespaces(quota)
    return charge((pod for pod in pods if pod.namespace in namespaces), context)


def stands_above_min(victim: Pod, claimant: Pod, victims: Iterable[Pod], context: RuleContext) -> bool:
    """Whether it keeps a quota of the claimant's above its min, which would bar reclaim from outside it."""
    outside = {pod.namespace for pod in victims if path_of(pod, context)}
    shared = charge([claimant], context) & charge([victim], context)
    return any(
        victim.namespace in _namespaces(quota)
        and not outside <= _namespaces(quota)
        and any(
            used(quota, context.pods, context)[resource] > amount(floor)
            for resource, floor in quota["min"].items()
            if resource in shared
        )
        for quota in path_of(claimant, context)
    )


def flavors_of(pod: Pod, context: RuleContext) -> list[list[Json | None]]:
    """Those of each level that has a list. None stands for one that does not exist."""
    lists = filter(None, (attribute(quota, FLAVORS) for quota in path_of(pod, context)))
    return [[context.get(FLAVOR, name) for name in text.split(",")] for text in lists]


def is_of_its_flavors(pod: Pod, node: Json, context: RuleContext) -> bool:
    labels = node["metadata"]["labels"]
    return all(
        all(level) and any(one and selects(one["spec"]["nodeLabels"], labels) for one in level)
        for level in flavors_of(pod, context)
    )


def _namespaces(quota: Json) -> set[str]:
    return set(quota.get("namespaces", ())).union(*map(_namespaces, quota.get("children", ())))


def _over_max(pod: Pod, context: RuleContext) -> str | None:
    for quota in path_of(pod, context):
        before, after = (used(quota, pods, context) for pods in (context.pods, (pod, *context.pods)))
        for resource, ceiling in (quota.get("max", {}) | {JOBS: attribute(quota, MAX_JOBS)}).items():
            held = context.withheld.get((quota["name"], resource), 0)
            if ceiling and after[resource] > before[resource] and after[resource] + held > amount(ceiling):
                return f"quota {quota['name']} is over its max of {resource}"
    return None


def _off_its_flavors(pod: Pod, context: RuleContext) -> str | None:
    is_right = is_of_its_flavors(pod, context.node_of(pod), context)
    return None if is_right else "the node is not of its quota's flavors"


RULE = Rule("quota", (TREE, devices.CLAIM), _over_max)
FLAVOR_RULE = Rule("flavors", (TREE, FLAVOR), _off_its_flavors)
