"""The switch for ClusterNodeResourcePolicy, which the leader writes onto the nodes."""

from cranesched.model.kinds import NODE_RESOURCE_POLICY
from cranesched.plugins.base import NoArgs, Plugin, Point


class NodeResourcePolicy(Plugin[NoArgs]):
    name = "ClusterNodeResourcePolicy"
    points = frozenset({Point.PRE_FILTER})
    reads = (NODE_RESOURCE_POLICY,)
