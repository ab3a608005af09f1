"""Takes pods out of an inventory, along with their hold on claims."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cranesched.model.dra import kinds as dra
from cranesched.model.dra.schema import ClaimStatus
from cranesched.model.manifests.inventory import Inventory, Manifest
from cranesched.model.storage import kinds as storage

Cause = Literal["drained", "scaled down", "rolled out"]


class Removal(NamedTuple):
    pod: Manifest
    cause: Cause


def remove_pods(inventory: Inventory, removals: Sequence[Removal]) -> None:
    if not removals:
        return
    gone = {(pod.namespace, pod.name) for pod, _ in removals}
    for pod, _ in removals:
        inventory.remove(pod)
    for claim in inventory.of_kind(storage.CLAIM.name) + inventory.of_kind(dra.CLAIM.name):
        owners = claim.body.metadata.owner_references
        if any(owner.kind == "Pod" and (claim.namespace, owner.name) in gone for owner in owners):
            inventory.remove(claim)
        elif claim.kind == dra.CLAIM.name:
            users = claim.body.status.reserved_for
            left = tuple(u for u in users if u.resource != "pods" or (claim.namespace, u.name) not in gone)
            if left != users:
                status = replace(claim.body.status, reserved_for=left) if left else ClaimStatus()
                inventory.put(claim.edited(replace(claim.body, status=status)))
