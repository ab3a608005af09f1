"""A node attaches no more disks than its CSINode allows for each driver."""

from functools import reduce

import numpy as np

from cranesched.kernels import volumes
from cranesched.kernels.arrays import Mask, Rows
from cranesched.model.shape import Shape
from cranesched.model.storage.disks import Disk
from cranesched.plugins.base import FILTERING, Filter, NoArgs, Plugin, Reason
from cranesched.state.volumes.attachments import Attachments

_TOO_MANY = Reason("node(s) exceed max volume count", resolvable=True, code="VolumeLimit")


class NodeVolumeLimits(Plugin[NoArgs]):
    name = "NodeVolumeLimits"
    points = FILTERING
    reads = Attachments.reads

    def filter(self, shape: Shape) -> Filter | None:
        if not shape.spec.volumes:
            return None
        ledger = self.cluster.ledger(Attachments)
        by_driver: dict[str, list[Disk]] = {}
        for disk in ledger.disks_of(shape):
            if ledger.limited[disk.driver]:
                by_driver.setdefault(disk.driver, []).append(disk)
        if not by_driver:
            return None

        def check(rows: Rows) -> Mask:
            return reduce(np.bitwise_or, (_over_limit(ledger, disks, rows) for disks in by_driver.values()))

        return Filter((_TOO_MANY,), check, lambda other: bool(other.spec.volumes))


def _over_limit(ledger: Attachments, disks: list[Disk], rows: Rows) -> Mask:
    """The disks are of one driver."""
    room = ledger.room(disks[0].driver)
    there = [ledger.mounts.array(disk).take(rows) > 0 for disk in disks if disk in ledger.mounts]
    if not there:
        return volumes.mask_short(room, len(disks), rows)
    # A pod that adds no disk may join a node that is already past its limit.
    mask: Mask = (len(disks) - np.sum(there, axis=0) > room.take(rows).clip(0)).astype(np.uint32)
    return mask
