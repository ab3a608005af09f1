"""The queue's order, and two names that kube-scheduler's configurations list."""

from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin
from cranesched.framework.unit import SchedulingUnit


class PrioritySort(Plugin[NoArgs]):
    name = "PrioritySort"

    def unit_key(self, unit: SchedulingUnit) -> tuple[float, ...]:
        return (-unit.priority,)


class DefaultBinder(Plugin[NoArgs]):
    name = "DefaultBinder"
    points = frozenset({ExtensionPoint.BIND})


class NodeName(Plugin[NoArgs]):
    """A pod that names its node is already on it, so it never comes up for a decision."""

    name = "NodeName"
    points = frozenset({ExtensionPoint.FILTER})
