"""Load and amplification among a set of files, where no source is polled and no webhook runs."""

import math
from collections.abc import Iterable

import msgspec

from cranesched.api.node import Node
from cranesched.config.load_source import LoadSource
from cranesched.plugins.load.api.amplification import intended_amounts
from cranesched.plugins.load.api.annotations import EXPANSION, annotated_load
from cranesched.plugins.load.api.node_resource_policy import NodePolicy, newest_first, policy_of
from cranesched.plugins.load.api.report import METRICS, Reading, Report


def load_among(reports: list[Report], nodes: list[Node], source: LoadSource, now_s: float) -> Report:
    """Its readings never expire. Those that were stale beside the newest are left out."""
    merged = Report()
    for report in reports:
        merged.merge(report)
    if not merged.nodes:
        return annotated_load(((node.name, node.annotations) for node in nodes), METRICS, source.zone)
    oldest_s = merged.newest_s() - source.expiry
    merged.nodes = {
        metric: {
            name: Reading(value, now_s - 1 if math.isnan(at_s) else at_s)
            for name, (value, at_s) in readings.items()
            if not at_s < oldest_s
        }
        for metric, readings in merged.nodes.items()
    }
    return merged


def as_report(shares: dict[str, dict[str, float]], at_s: float) -> Report:
    nodes = {
        metric: {name: Reading(share, at_s) for name, share in by_node.items() if 0 <= share < math.inf}
        for metric, by_node in shares.items()
    }
    return Report(are_shares=True, nodes=nodes)


def as_amplified(nodes: list[Node], policies: Iterable[NodePolicy]) -> dict[str, Node]:
    """The nodes that a new policy's static ratios would change. They show a stored one's effect already."""
    ordered, changed = newest_first(policies), {}
    for node in nodes:
        policy = policy_of(ordered, node.labels)
        if policy and not policy.uid and not policy.spec.is_dynamic:
            ratios = {EXPANSION + resource: str(ratio) for resource, ratio in policy.spec.ratios.items()}
            allocatable = node.allocatable | intended_amounts(node.shown, node.annotations | ratios)
            if allocatable != node.allocatable:
                changed[node.name] = msgspec.structs.replace(node, allocatable=allocatable)
    return changed
