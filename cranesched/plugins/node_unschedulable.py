"""A cordoned node takes only pods that tolerate that."""

from cranesched.api.constraints import tolerates
from cranesched.api.node import CORDON
from cranesched.api.shape import Shape
from cranesched.framework.plugin import ExtensionPoint, Filter, NoArgs, Plugin, Reason

_CORDONED = Reason("node(s) were unschedulable", code="NodeCordoned")


class NodeUnschedulable(Plugin[NoArgs]):
    name = "NodeUnschedulable"
    points = frozenset({ExtensionPoint.FILTER})

    def filter(self, shape: Shape) -> Filter | None:
        if tolerates(shape.spec.tolerations, CORDON):
            return None
        nodes = self.cluster.nodes
        return nodes.derived(
            self.name, lambda: self.only(nodes.flags(lambda node: not node.unschedulable), _CORDONED)
        )
