"""The specific devices or volumes that a pod was given."""

from cranesched.api.selectors import Value


class Allocation(Value):
    """The GPUs, CPUs, volumes or devices that a pod holds.

    It is stored on the pod, so a rollback needs no special case.
    """
