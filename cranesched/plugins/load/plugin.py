"""The switch for ClusterNodeResourcePolicy, which the leader writes onto the nodes."""

from cranesched.api.kinds import NODE_RESOURCE_POLICY
from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin


class NodeResourcePolicy(Plugin[NoArgs]):
    name = "ClusterNodeResourcePolicy"
    points = frozenset({ExtensionPoint.PRE_FILTER})
    reads = (NODE_RESOURCE_POLICY,)
