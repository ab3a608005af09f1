"""The ResourceClaims that the controller would make from a new pod's templates."""

from cranesched.model import wire
from cranesched.model.kind import Kind
from cranesched.model.manifests.inventory import Inventory


class DeviceClaims:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory

    def for_pod(self, pod: wire.Pod) -> tuple[wire.Pod, list[tuple[Kind, wire.Object]]]:
        """The pod with its claims named in its status, and those claims."""
        return pod, []
