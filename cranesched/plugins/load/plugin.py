"""The plugins that use measured load."""

import msgspec

from cranesched.api.node import Node
from cranesched.api.scheme import Inputs
from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin
from cranesched.plugins.load.api.amplification import intended_amounts
from cranesched.plugins.load.api.annotations import AMPLIFIED, MEASUREMENTS, PREFIXES
from cranesched.plugins.load.api.node_resource_policy import NODE_RESOURCE_POLICY
from cranesched.plugins.load.api.objects import REPORTING_KINDS
from cranesched.plugins.load.load_aware import Dynamic, LoadAware


def _without_lapsed_amplification(node: Node) -> Node:
    """While a ratio steps down, the node's status shows more than new pods may have."""
    if AMPLIFIED not in node.annotations:
        return node
    intended = intended_amounts(node.shown, node.annotations)
    lower = {name: min(amount, node.shown[name]) for name, amount in intended.items()}
    return msgspec.structs.replace(node, allocatable=node.allocatable | lower)


class NodeResourcePolicy(Plugin[NoArgs]):
    """Enables ClusterNodeResourcePolicy, whose settings the leader writes onto the nodes."""

    name = "ClusterNodeResourcePolicy"
    points = frozenset({ExtensionPoint.PRE_FILTER})
    inputs = Inputs(
        kinds=(NODE_RESOURCE_POLICY,),
        node_annotations=PREFIXES,
        offline_kinds=REPORTING_KINDS,
        transient_annotations=MEASUREMENTS,
        node_readers=(_without_lapsed_amplification,),
    )


PLUGINS = (NodeResourcePolicy, LoadAware, Dynamic)
