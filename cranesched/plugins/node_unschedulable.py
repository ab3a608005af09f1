"""A cordoned node takes only pods that tolerate that."""

from cranesched.model.constraints import tolerates
from cranesched.model.node import CORDON
from cranesched.model.shape import Shape
from cranesched.plugins.base import Filter, NoArgs, Plugin, Point, Reason

_CORDONED = Reason("node(s) were unschedulable", code="NodeCordoned")


class NodeUnschedulable(Plugin[NoArgs]):
    name = "NodeUnschedulable"
    points = frozenset({Point.FILTER})

    def filter(self, shape: Shape) -> Filter | None:
        if tolerates(shape.spec.tolerations, CORDON):
            return None
        nodes = self.cluster.nodes
        return nodes.derived(
            self.name, lambda: self.only(nodes.flags(lambda node: not node.unschedulable), _CORDONED)
        )
