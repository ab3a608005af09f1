"""The volumes chosen for a pod's unbound claims."""

from typing import NamedTuple

from cranesched.api.allocation import Allocation
from cranesched.api.storage.claim import ClaimKey


class VolumeChoice(NamedTuple):
    """The volume chosen for one claim, or the choice to provision one."""

    claim: ClaimKey
    class_name: str
    # Empty if a volume is to be made for the pod's node.
    volume_name: str
    # If not, the pod shares the claim with one that chose before it, and that one writes the choice.
    is_first: bool


class VolumeAllocation(Allocation):
    """The choices for all of a pod's unbound claims."""

    picks: tuple[VolumeChoice, ...]
