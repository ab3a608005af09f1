"""A pod that states its operating system goes only to a node that runs it."""

from cranesched.api.shape import Shape
from cranesched.framework.plugin import ExtensionPoint, Filter, NoArgs, Plugin, Reason

_OTHER_OS = Reason("node(s) didn't match the pod's operating system", code="OperatingSystemMismatch")


class NodeOS(Plugin[NoArgs]):
    name = "NodeOS"
    points = frozenset({ExtensionPoint.FILTER})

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
