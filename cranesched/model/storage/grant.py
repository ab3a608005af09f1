"""The volumes chosen for a pod's unbound claims."""

from typing import NamedTuple

from cranesched.model.grant import Grant
from cranesched.model.storage.claim import ClaimKey


class Pick(NamedTuple):
    claim: ClaimKey
    class_name: str
    # Empty if a volume is to be made for the pod's node.
    volume_name: str
    # If not, the pod shares the claim with one that chose before it, and that one writes the choice.
    is_first: bool


class VolumeGrant(Grant):
    picks: tuple[Pick, ...]
