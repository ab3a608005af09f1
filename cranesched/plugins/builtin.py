"""Stages that the engine carries out itself, under the names that configurations know them by."""

from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin


class PrioritySort(Plugin[NoArgs]):
    name = "PrioritySort"
    points = frozenset({ExtensionPoint.QUEUE_SORT})


class DefaultBinder(Plugin[NoArgs]):
    name = "DefaultBinder"
    points = frozenset({ExtensionPoint.BIND})


class NodeName(Plugin[NoArgs]):
    """A pod that names its node is already on it, so it never comes up for a decision."""

    name = "NodeName"
    points = frozenset({ExtensionPoint.FILTER})
