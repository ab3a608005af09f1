"""The volumes chosen for a pod's unbound claims."""

from typing import NamedTuple

from cranesched.api.allocation import Allocation
from cranesched.api.storage.claim import ClaimKey


class VolumeChoice(NamedTuple):
    claim: ClaimKey
    class_name: str
    # Empty if a volume is to be made for the pod's node.
    volume_name: str
    # If not, the pod shares the claim with one that chose before it, and that one writes the choice.
    is_first: bool


class VolumeAllocation(Allocation):
    picks: tuple[VolumeChoice, ...]
