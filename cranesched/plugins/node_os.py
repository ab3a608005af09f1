"""A pod that states its operating system goes only to a node that runs it."""

from cranesched.model.shape import Shape
from cranesched.plugins.base import Filter, NoArgs, Plugin, Point, Reason

_OTHER_OS = Reason("node(s) didn't match the pod's operating system", code="OperatingSystemMismatch")


class NodeOS(Plugin[NoArgs]):
    name = "NodeOS"
    points = frozenset({Point.FILTER})

    def filter(self, shape: Shape) -> Filter | None:
        if shape.spec.os is None:
            return None
        nodes, wanted = self.cluster.nodes, shape.spec.os.name
        return nodes.derived(
            (self.name, wanted),
            lambda: self.only(
                nodes.flags(lambda node: node.labels.get("kubernetes.io/os", "linux") == wanted), _OTHER_OS
            ),
        )
