"""The queue's order, and two plugins that exist only because configurations list them."""

from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin
from cranesched.framework.unit import SchedulingUnit


class PrioritySort(Plugin[NoArgs]):
    """Orders the queue by priority, highest first."""

    name = "PrioritySort"

    def unit_key(self, unit: SchedulingUnit) -> tuple[float, ...]:
        return (-unit.priority,)


class DefaultBinder(Plugin[NoArgs]):
    """A name for configurations to list. The scheduler itself binds pods."""

    name = "DefaultBinder"
    points = frozenset({ExtensionPoint.BIND})


class NodeName(Plugin[NoArgs]):
    """A name for configurations to list. A pod with `nodeName` is never scheduled."""

    name = "NodeName"
    points = frozenset({ExtensionPoint.FILTER})
