"""Disks that two pods on a node cannot share, and claims that only one pod may use."""

from collections.abc import Iterator

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.scheme import Inputs
from cranesched.api.shape import Shape
from cranesched.api.storage import kinds
from cranesched.api.storage.claim import ClaimKey, named_claims
from cranesched.cache.nodes import NodeTable
from cranesched.cache.sparse_counts import SparseCounts
from cranesched.cache.tracker import Tracker
from cranesched.framework.diagnosis import Diagnosis, Reason
from cranesched.framework.plugin import NoArgs, Plugin
from cranesched.framework.rules import Filter
from cranesched.kernels.arrays import Mask, Rows
from cranesched.plugins.volumes.lookup import find_claim, no_such_claim

_REASONS = (
    Reason("node(s) had no available disk", resolvable=True, code="DiskInUse"),
    Reason(
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use"
        " by another pod",
        resolvable=True,
        code="VolumeClaimInUse",
    ),
)
_DISK_TAKEN, _CLAIM_TAKEN = 1, 2

# What identifies an inline disk, and whether it is mounted in a way that can be shared.
_Mount = tuple[tuple[str, ...], bool]


class VolumeUseTracker(Tracker):
    """Counts the pods that use each inline disk and each claim, by node."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.mounts: SparseCounts[_Mount] = SparseCounts(nodes)
        self.claims: SparseCounts[ClaimKey] = SparseCounts(nodes)

    def add(self, pod: Pod, row: int) -> None:
        self._change(pod.shape, row, 1)

    def remove(self, pod: Pod, row: int) -> None:
        self._change(pod.shape, row, -1)

    def grow(self) -> None:
        self.mounts.grow()
        self.claims.grow()

    def _change(self, shape: Shape, row: int, delta: int) -> None:
        if shape.spec.volumes:
            for mount in _mounts(shape):
                self.mounts.change(mount, row, delta)
            for key in named_claims(shape):
                self.claims.change(key, row, delta)


class VolumeRestrictions(Plugin[NoArgs]):
    """Rejects nodes where an inline disk conflicts, and all if a ReadWriteOncePod claim is in use."""

    name = "VolumeRestrictions"
    inputs = Inputs(kinds=(kinds.CLAIM,))

    def pre_filter(self, shape: Shape) -> Diagnosis | None:
        for key in named_claims(shape) if shape.spec.volumes else ():
            if find_claim(self.cluster, key) is None:
                return no_such_claim(self.cluster, key)
        return None

    def filter(self, shape: Shape) -> Filter | None:
        if not shape.spec.volumes:
            return None
        conflicts = {(disk, other) for disk, shares in _mounts(shape) for other in (False, not shares)}
        exclusive = {
            key
            for key in named_claims(shape)
            if (claim := find_claim(self.cluster, key))
            and "ReadWriteOncePod" in claim.requirements.modes.access_modes
        }
        if not conflicts and not exclusive:
            return None
        tracker = self.cluster.tracker(VolumeUseTracker)

        def check(rows: Rows) -> Mask:
            is_in_use = any(key in tracker.claims for key in exclusive)
            mask = np.full(len(rows), _CLAIM_TAKEN * is_in_use, np.uint32)
            for mount in conflicts:
                if mount in tracker.mounts:
                    mask[tracker.mounts.array(mount).take(rows) > 0] = _DISK_TAKEN
            return mask

        def concerns(other: Shape) -> bool:
            return not (conflicts.isdisjoint(_mounts(other)) and exclusive.isdisjoint(named_claims(other)))

        return Filter(_REASONS, check, concerns)


def _mounts(shape: Shape) -> Iterator[_Mount]:
    for volume in shape.spec.volumes:
        if disk := volume.aws_elastic_block_store:
            yield ("ebs", disk.volume_id), False
        elif disk := volume.gce_persistent_disk:
            yield ("gce", disk.pd_name), disk.read_only
        elif disk := volume.iscsi:
            yield ("iscsi", disk.iqn), disk.read_only
        elif disk := volume.rbd:
            for monitor in disk.monitors:
                yield ("rbd", monitor, disk.pool or "rbd", disk.image), disk.read_only
