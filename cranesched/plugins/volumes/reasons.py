"""Why VolumeBinding rejects a node. Evicting pods resolves none of them."""

from cranesched.api.storage.disk_types import DiskTypes
from cranesched.framework.diagnosis import Reason

OUT_OF_REACH, NO_VOLUME, NO_ROOM, VOLUME_GONE = 1, 2, 4, 8
_FIXED = (
    Reason("node(s) didn't match PersistentVolume's node affinity", code="VolumeNodeAffinity"),
    Reason("node(s) didn't find available persistent volumes to bind", code="NoVolumeToBind"),
    Reason("node(s) did not have enough free storage", code="InsufficientStorage"),
    Reason("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)", code="VolumeMissing"),
)
_UNNAMED_TYPE = Reason("node(s) didn't support the volume's disk type", code="DiskTypeUnsupported")
_MASK_BITS = 32


class Reasons:
    """One pod's reasons, with a bit of the mask for each list of disk types."""

    def __init__(self) -> None:
        self.listed = list(_FIXED)

    def bit_for(self, types: DiskTypes) -> int:
        reason = Reason(
            f"node(s) didn't support disk type {' or '.join(types.names)}", code="DiskTypeUnsupported"
        )
        if reason not in self.listed and (not types.names or len(self.listed) >= _MASK_BITS - 1):
            reason = _UNNAMED_TYPE
        if reason not in self.listed:
            self.listed.append(reason)
        return 1 << self.listed.index(reason)
