"""A particular part of a node that a pod holds."""

from cranesched.api.selectors import Value


class Allocation(Value):
    """Cards, CPUs, volumes or devices.

    It travels with the pod, so trials and undoing need no special case.
    """
