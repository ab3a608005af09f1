"""How full each pool of nodes is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cranesched.api.node import ZONE_LABEL, Node
from cranesched.api.node_set import NodeSet, labelled
from cranesched.api.pod import Pod
from cranesched.api.quantity import is_allocatable
from cranesched.api.requests import Amounts
from cranesched.cache.nodes import NodeTable
from cranesched.framework.handle import SchedulerView
from cranesched.framework.protocols import NodeTiersPlugin
from cranesched.framework.tiers import NodeGroup

# What managed services call a node pool. The first that any node has is the one that counts.
_POOL_LABELS = (
    "alibabacloud.com/nodepool-id",
    "tke.cloud.tencent.com/nodepool-id",
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
)


class PoolUsage(NamedTuple):
    """A pool's node count, and its total requested and allocatable resources."""

    nodes: int
    requested: Counter[str]
    allocatable: Counter[str]


def node_groups(engine: SchedulerView, nodes: Sequence[Node], label: str | None) -> list[NodeGroup]:
    """Each policy's pools, the nodes by a label, and all nodes. With no pools, a common label is used."""
    groups = list(dict.fromkeys(policy_pools(engine)))
    if not (groups or label):
        label = usual_pool_label(nodes) or ZONE_LABEL
    if label:
        for value in sorted({node.labels[label] for node in nodes if label in node.labels}):
            groups.append(NodeGroup("", f"{label}={value}", NodeSet((labelled({label: value}),))))
    return [*groups, NodeGroup("", "all", NodeSet())]


def usual_pool_label(nodes: Sequence[Node]) -> str:
    return next((key for key in _POOL_LABELS if any(key in node.labels for node in nodes)), "")


def policy_pools(engine: SchedulerView) -> Iterator[NodeGroup]:
    for profile in engine.profiles.values():
        for plugin in profile.having(NodeTiersPlugin):
            yield from plugin.node_groups()


def usage_of(groups: Iterable[NodeGroup], nodes: Iterable[Node], pods: Iterable[Pod]) -> list[PoolUsage]:
    """Every pod on a group's nodes counts, whatever its policy, unless it is terminating."""
    table = NodeTable()
    for node in nodes:
        table.put(node)
    requested: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in pods:
        if not pod.terminating:
            requested[pod.node_name].update(pod.requests)
    # A thousand policies may well name the same few pools.
    known: dict[tuple[NodeSet, tuple[NodeSet, ...]], PoolUsage] = {}

    def allocation(group: NodeGroup) -> PoolUsage:
        key = group.nodes, group.but_not
        if key not in known:
            members = [table[row] for row in table.rows_within(*key).tolist()]
            known[key] = PoolUsage(
                len(members),
                _total(requested[node.name] for node in members),
                _total(node.allocatable for node in members),
            )
        return known[key]

    return [allocation(group) for group in groups]


def _total(parts: Iterable[Amounts]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return Counter({name: amount for name, amount in total.items() if is_allocatable(name)})
