"""A PersistentVolume."""

from functools import lru_cache

import msgspec

from cranesched.api.errors import InputError
from cranesched.api.storage import disk_types, wire
from cranesched.api.storage.candidate import (
    EVERYWHERE,
    STORAGE,
    Reach,
    VolumeCandidate,
    VolumeModes,
    overlap,
    reach_of,
    to_bytes,
)
from cranesched.api.storage.claim import CLASS_ANNOTATION, Claim
from cranesched.api.storage.disk_types import DiskTypes
from cranesched.api.storage.disks import Disk, in_tree_disk

# Thousands of volumes have the same few zones, and so share one compiled value.
_shared_reach = lru_cache(maxsize=256)(reach_of)


class Volume(msgspec.Struct, frozen=True, gc=False):
    """What scheduling reads from a PersistentVolume."""

    name: str
    # Empty once a claim has it for certain. We no longer write to it then.
    resource_version: str
    # Its reach is where both the affinity and the disk types allow.
    candidate: VolumeCandidate
    affinity: Reach = EVERYWHERE
    disk_types: DiskTypes | None = None
    disk: Disk | None = None
    is_csi: bool = False
    claim_ref: wire.ClaimRef | None = None
    is_available: bool = False
    terminating: bool = False
    fault: str | None = None

    @property
    def is_free(self) -> bool:
        return self.is_available and self.claim_ref is None and not self.terminating

    def names(self, claim: Claim) -> bool:
        ref = self.claim_ref
        return ref is not None and (ref.namespace, ref.name) == claim.key and ref.uid in ("", claim.uid)

    def is_set_aside_for(self, claim: Claim) -> bool:
        """Whether it is pre-bound to the claim. The claim's selector and access modes are ignored."""
        return (
            self.names(claim)
            and not self.terminating
            and self.candidate.size_bytes >= claim.size_bytes
            and claim.requirements.is_same_sort(self.candidate)
        )


def volume_from_wire(volume: wire.Volume) -> Volume:
    metadata, spec = volume.metadata, volume.spec
    affinity, types, fault = EVERYWHERE, None, None
    try:
        if spec.node_affinity.required is not None:
            affinity = _shared_reach(spec.node_affinity.required, path="spec.nodeAffinity.required")
        types = disk_types.of_volume(metadata)
    except InputError as error:
        affinity, fault = (), str(error)
    return Volume(
        name=metadata.name,
        resource_version="" if spec.claim_ref and spec.claim_ref.uid else metadata.resource_version,
        candidate=VolumeCandidate(
            class_name=metadata.annotations.get(CLASS_ANNOTATION, spec.storage_class_name),
            size_bytes=to_bytes(spec.capacity.get(STORAGE, "0")),
            reach=overlap(affinity, types.reach) if types else affinity,
            modes=VolumeModes(
                frozenset(spec.access_modes), spec.volume_mode, spec.volume_attributes_class_name
            ),
            labels=metadata.labels,
        ),
        affinity=affinity,
        disk_types=types,
        disk=Disk(spec.csi.driver, spec.csi.volume_handle) if spec.csi else in_tree_disk(spec),
        is_csi=spec.csi is not None,
        claim_ref=spec.claim_ref,
        is_available=volume.status.phase == "Available",
        terminating=metadata.deletion_timestamp is not None,
        fault=fault,
    )
