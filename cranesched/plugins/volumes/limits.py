"""A node attaches no more disks than its CSINode allows for each driver."""

from functools import reduce

import numpy as np

from cranesched.api.scheme import Inputs
from cranesched.api.shape import Shape
from cranesched.api.storage.disks import Disk
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import FILTERING, NoArgs, Plugin
from cranesched.framework.rules import Filter
from cranesched.kernels.arrays import Mask, Rows
from cranesched.plugins.volumes import kernels as volumes
from cranesched.plugins.volumes.state.attachments import Attachments

_TOO_MANY = Reason("node(s) exceed max volume count", resolvable=True, code="VolumeLimit")


class NodeVolumeLimits(Plugin[NoArgs]):
    """Rejects nodes on which the pod's disks would exceed a CSI driver's attach limit."""

    name = "NodeVolumeLimits"
    points = FILTERING
    inputs = Inputs(kinds=Attachments.reads)

    def filter(self, shape: Shape) -> Filter | None:
        if not shape.spec.volumes:
            return None
        tracker = self.cluster.tracker(Attachments)
        by_driver: dict[str, list[Disk]] = {}
        for disk in tracker.disks_of(shape):
            if tracker.limited[disk.driver]:
                by_driver.setdefault(disk.driver, []).append(disk)
        if not by_driver:
            return None

        def check(rows: Rows) -> Mask:
            return reduce(np.bitwise_or, (_over_limit(tracker, disks, rows) for disks in by_driver.values()))

        return Filter((_TOO_MANY,), check, lambda other: bool(other.spec.volumes))


def _over_limit(tracker: Attachments, disks: list[Disk], rows: Rows) -> Mask:
    """The disks are of one driver."""
    room = tracker.room(disks[0].driver)
    there = [tracker.mounts.array(disk).take(rows) > 0 for disk in disks if disk in tracker.mounts]
    if not there:
        return volumes.mask_short(room, len(disks), rows)
    # A pod that adds no disk may join a node that is already past its limit.
    mask: Mask = (len(disks) - np.sum(there, axis=0) > room.take(rows).clip(0)).astype(np.uint32)
    return mask
