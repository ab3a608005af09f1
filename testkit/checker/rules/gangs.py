"""A gang starts whole, and within one domain if it asks to."""

import json
from collections.abc import Iterable

from testkit.checker.context import Rule, RuleContext
from testkit.checker.pods import GANG, POD_GROUP, Pod, amount

TOPOLOGY = "alibabacloud.com/topology-aware-constraint"


def minimum_of(pod: Pod, context: RuleContext) -> int | None:
    """None while its PodGroup is missing."""
    if POD_GROUP not in pod.labels:
        return int(pod.labels[f"{GANG}min-available"])
    group = context.get("PodGroup", pod.gang, pod.namespace)
    return group and int(group["spec"]["minMember"])


def members(pod: Pod, pods: Iterable[Pod]) -> list[Pod]:
    return [o for o in pods if is_of_gang(o, pod) and not (o.is_terminating or o.is_placeholder)]


def is_of_gang(pod: Pod, member: Pod) -> bool:
    return (pod.namespace, pod.gang) == (member.namespace, member.gang)


def min_resources_of(pod: Pod, context: RuleContext) -> dict[str, int]:
    group = context.get("PodGroup", pod.gang, pod.namespace) if POD_GROUP in pod.labels else None
    return {
        name: amount(text) for name, text in (group["spec"].get("minResources", {}) if group else {}).items()
    }


def is_once_satisfied(pod: Pod) -> bool:
    return POD_GROUP not in pod.labels and f"{GANG}match-policy" not in pod.labels


def _too_few(pod: Pod, context: RuleContext) -> str | None:
    if (minimum := minimum_of(pod, context)) is None:
        return "its PodGroup does not exist"
    count = len({member.uid for member in members(pod, (pod, *context.possible)) if member.node})
    return f"only {count} of its gang's {minimum} pods have a node" if count < minimum else None


def _scattered(pod: Pod, context: RuleContext) -> str | None:
    if TOPOLOGY not in pod.annotations:
        return None
    key = json.loads(pod.annotations[TOPOLOGY])["required"]["topologies"][0]["key"]
    domains = {context.label(member.node, key) for member in members(pod, context.pods)}
    is_astray = domains and context.label(pod.node, key) not in domains
    return f"the rest of its gang has another {key}" if is_astray else None


QUORUM = Rule("gang", ("PodGroup",), _too_few)
DOMAIN = Rule("gang's domain", (), _scattered)
